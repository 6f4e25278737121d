#include "tasks/filtering/agents/vocabulary.h"

#include "tasks/io/ids.h"

#include <math.h>
#include <string.h>

/* Exceeds any exported weight, and is small enough that squares cannot overflow. */
#define MAX_WEIGHT 1e6

struct Vocabulary {
    Analyzer *tokenizer, *stemmer;
    Ids *stems;
    GHashTable *terms_by_word; /* keyed by the address of a word in `tokenizer` */
    GPtrArray *words;          /* of each term */
    double title_weight;
};

const ParamSpec vocabulary_params[] = {
    {.include = analyzer_params},
    {.name = "title_weight",
     .type = PARAM_REAL,
     .default_value = "3",
     .min = 1,
     .max = 100,
     .help = "weight of a title word, relative to a body word"},
    {0},
};

Vocabulary *vocabulary_new(const Settings *settings)
{
    AnalyzerOptions stemming = analyzer_options_from_settings(settings), tokenizing = stemming;
    tokenizing.skip_stemming = true;
    Vocabulary *vocabulary = g_new(Vocabulary, 1);
    *vocabulary = (Vocabulary){
        analyzer_new(&tokenizing),    analyzer_new(&stemming), ids_new(),
        g_hash_table_new(NULL, NULL), g_ptr_array_new(),       settings_get_double(settings, "title_weight")};
    return vocabulary;
}

void vocabulary_free(Vocabulary *vocabulary)
{
    if (!vocabulary)
        return;
    analyzer_free(vocabulary->tokenizer);
    analyzer_free(vocabulary->stemmer);
    ids_free(vocabulary->stems);
    g_hash_table_unref(vocabulary->terms_by_word);
    g_ptr_array_unref(vocabulary->words);
    g_free(vocabulary);
}

/* Returns ID_NONE for a number or a single letter, which does not indicate a topic. */
static uint32_t intern_term(Vocabulary *vocabulary, const char *word)
{
    gpointer cached_term = NULL;
    if (g_hash_table_lookup_extended(vocabulary->terms_by_word, word, NULL, &cached_term))
        return GPOINTER_TO_UINT(cached_term);
    const char *stem =
        word[1] && !g_ascii_isdigit(*word) ? analyzer_extract_terms(vocabulary->stemmer, word)[0] : NULL;
    uint32_t term = stem ? ids_intern(vocabulary->stems, stem, strlen(stem)) : ID_NONE;
    if (term == vocabulary->words->len)
        g_ptr_array_add(vocabulary->words, (gpointer)word);
    g_hash_table_insert(vocabulary->terms_by_word, (gpointer)word, GUINT_TO_POINTER(term));
    return term;
}

static void add_entries(Vocabulary *vocabulary, const char *text, uint32_t row, double weight,
                        GArray *entries)
{
    for (const char *const *word = analyzer_extract_terms(vocabulary->tokenizer, text); *word; word++) {
        SparseEntry entry = {row, intern_term(vocabulary, *word), weight};
        if (entry.column != ID_NONE)
            g_array_append_val(entries, entry);
    }
}

Sparse *vocabulary_compute_tf_idf(Vocabulary *vocabulary, const GPtrArray *documents)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(SparseEntry));
    for (guint row = 0; row < documents->len; row++) {
        const Document *document = documents->pdata[row];
        add_entries(vocabulary, document->text, row, 1, entries);
        add_entries(vocabulary, document->title, row, vocabulary->title_weight, entries);
    }
    Sparse *vectors = vectors_from_entries((SparseEntry *)entries->data, entries->len, documents->len,
                                           vocabulary->words->len);
    for (size_t i = 0; i < vectors->start[vectors->row_count]; i++)
        vectors->value[i] = 1 + log(vectors->value[i]);
    g_autofree double *idf = vectors_compute_idf(vectors);
    vectors_scale_columns(vectors, idf);
    vectors_normalize_rows(vectors);
    return vectors;
}

json_t *vocabulary_to_json(const Vocabulary *vocabulary, const Keywords *keywords)
{
    json_t *words = json_object();
    g_autofree ScoredId *terms = g_new(ScoredId, keywords_get_count(keywords) + 1);
    for (uint32_t i = 0,
                  count = keywords_get_top_terms(keywords, MAX(1, keywords_get_count(keywords)), terms);
         i < count; i++)
        json_object_set_new(words, vocabulary->words->pdata[terms[i].id], json_real(terms[i].score));
    return words;
}

static int compare_terms(const void *a, const void *b)
{
    uint32_t left = ((const SparseEntry *)a)->column, right = ((const SparseEntry *)b)->column;
    return (left > right) - (left < right);
}

Keywords *vocabulary_from_json(Vocabulary *vocabulary, json_t *words)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(SparseEntry));
    const char *word = NULL;
    json_t *weight = NULL;
    json_object_foreach(words, word, weight)
        if (json_number_value(weight) > 0)
            add_entries(vocabulary, word, 0, MIN(json_number_value(weight), MAX_WEIGHT), entries);
    g_array_sort(entries, compare_terms);
    Keywords *keywords = keywords_new(entries->len);
    for (guint i = 0; i < entries->len; i++) {
        const SparseEntry *entry = &g_array_index(entries, SparseEntry, i);
        if (i > 0 && entry[-1].column == entry->column)
            keywords->value[keywords_get_count(keywords) - 1] += entry->value;
        else
            keywords_append(keywords, entry->column, entry->value);
    }
    vectors_normalize_rows(keywords);
    return keywords;
}

char *vocabulary_join_top_words(const Vocabulary *vocabulary, const Keywords *keywords, uint32_t limit,
                                const char *separator)
{
    g_autofree ScoredId *terms = g_new(ScoredId, limit);
    GString *phrase = g_string_new(NULL);
    for (uint32_t i = 0, count = keywords_get_top_terms(keywords, limit, terms); i < count; i++)
        g_string_append_printf(phrase, "%s%s", i ? separator : "",
                               (char *)vocabulary->words->pdata[terms[i].id]);
    return g_string_free(phrase, FALSE);
}
