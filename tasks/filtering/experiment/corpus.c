#include "tasks/filtering/experiment/corpus.h"

#include "support/files.h"
#include "support/rng.h"
#include "tasks/core/task.h"
#include "tasks/core/text_decoder.h"
#include "tasks/filtering/agents/vocabulary.h"
#include "tasks/filtering/documents/local.h"

const ParamSpec corpus_params[] = {
    {.name = "sources",
     .type = PARAM_INT,
     .default_value = "10",
     .min = 1,
     .max = 1000,
     .help = "number of sources to which the documents are assigned"},
    {.name = "source_focus",
     .type = PARAM_REAL,
     .default_value = "0",
     .max = 1,
     .help = "probability that a document is assigned to its topic's source; only discovery agents use this "
             "signal"},
    {.include = vocabulary_params},
    PARAM_ENCODING,
    {0},
};

void corpus_free(Corpus *corpus)
{
    if (!corpus)
        return;
    document_index_free(corpus->document_index);
    g_ptr_array_unref(corpus->topic_names);
    g_array_unref(corpus->document_topics);
    g_free(corpus);
}

static bool read_topics(Corpus *corpus, const char *directory, FetchResult *fetch_result, GError **err)
{
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    if (!names)
        return fail_input_errno(
            err, "cannot read the corpus %s, a directory with a subdirectory for each topic", directory);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guint duplicate_count = 0;
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *path = g_build_filename(directory, name, NULL);
        if (*name == '.' || !g_file_test(path, G_FILE_TEST_IS_DIR))
            continue;
        g_auto(FetchResult) topic_result = fetch_result_new();
        local_read_path(path, &topic_result);
        if (topic_result.errors->len > 0)
            return fail(err, "%s", (char *)topic_result.errors->pdata[0]);
        duplicate_count += fetch_result_merge_unseen(fetch_result, &topic_result, seen);
        if (corpus->document_topics->len == fetch_result->documents->len)
            return fail(err, "the topic %s has no unique documents", path);
        while (corpus->document_topics->len < fetch_result->documents->len)
            g_array_append_val(corpus->document_topics, corpus->topic_names->len);
        g_ptr_array_add(corpus->topic_names, g_utf8_make_valid(name, -1));
    }
    if (corpus->topic_names->len < 2)
        return fail(err, "the corpus %s needs a subdirectory of documents for each topic, and at least two",
                    directory);
    task_log_message("%u documents in %u topics; %u duplicates were dropped", fetch_result->documents->len,
                     corpus->topic_names->len, duplicate_count);
    return true;
}

static void assign_sources(const Corpus *corpus, const GPtrArray *documents, const Settings *settings)
{
    Rng rng = rng_from_seed((uint64_t)settings_get_int(settings, "seed"), 0);
    uint64_t source_count = (uint64_t)settings_get_int(settings, "sources");
    double focus = settings_get_double(settings, "source_focus");
    for (guint i = 0; i < documents->len; i++) {
        Document *document = documents->pdata[i];
        uint64_t source = rng_next_uniform(&rng) < focus ? corpus_get_topic(corpus, i) % source_count
                                                         : rng_next_bounded(&rng, source_count);
        g_free(document->source);
        document->source = g_strdup_printf("%u", (unsigned)source);
    }
}

Corpus *corpus_read(const char *directory, const Settings *settings, GError **err)
{
    g_autoptr(Corpus) corpus = g_new0(Corpus, 1);
    corpus->topic_names = g_ptr_array_new_with_free_func(g_free);
    corpus->document_topics = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_auto(FetchResult) fetch_result = fetch_result_new();
    if (!read_topics(corpus, directory, &fetch_result, err))
        return NULL;
    assign_sources(corpus, fetch_result.documents, settings);
    g_autoptr(Vocabulary) vocabulary = vocabulary_new(settings);
    corpus->document_index = document_index_new(
        fetch_result.documents, vocabulary_compute_tf_idf(vocabulary, fetch_result.documents));
    return g_steal_pointer(&corpus);
}
