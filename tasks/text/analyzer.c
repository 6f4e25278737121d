#include "tasks/text/analyzer.h"

#if __has_include(<libstemmer.h>)
#include <libstemmer.h>
#else /* conda-forge has the library, in PyStemmer, without its header */
typedef unsigned char sb_symbol;
struct sb_stemmer *sb_stemmer_new(const char *algorithm, const char *encoding);
void sb_stemmer_delete(struct sb_stemmer *stemmer);
const sb_symbol *sb_stemmer_stem(struct sb_stemmer *stemmer, const sb_symbol *word, int size);
int sb_stemmer_length(struct sb_stemmer *stemmer);
#endif
#include <string.h>

/* A longer token is a hash or encoded data, and is dropped. */
enum { MAX_WORD_BYTES = 255, RIGHT_QUOTE = 0x2019 };

struct Analyzer {
    struct sb_stemmer *stemmer;
    GHashTable *terms_by_word; /* caches the term of each word; "" for a stop word */
    GStringChunk *pool;
    GPtrArray *terms;
};

const ParamSpec analyzer_params[] = {
    {.name = "language",
     .type = PARAM_CHOICE,
     .variants = languages,
     .default_value = "english",
     .help = "language of the text"},
    {.name = "stop_words",
     .type = PARAM_CHOICE,
     .choices = CHOICES("all", "commonest", "none"),
     .default_value = "all",
     .help = "which of the language's function words to drop"},
    {.name = "stem", .type = PARAM_BOOL, .default_value = "true", .help = "reduce words to their stems"},
    {0},
};

AnalyzerOptions analyzer_options_from_settings(const Settings *settings)
{
    return (AnalyzerOptions){settings_get_variant(settings, "language"),
                             settings_get_choice_index(settings, "stop_words"),
                             !settings_get_bool(settings, "stem")};
}

static void add_stop_words(Analyzer *analyzer, const char *list)
{
    g_auto(GStrv) words = g_strsplit(list, " ", 0);
    for (char **word = words; *word; word++)
        g_hash_table_insert(analyzer->terms_by_word, g_string_chunk_insert(analyzer->pool, *word), "");
}

Analyzer *analyzer_new(const AnalyzerOptions *options)
{
    const Language *language = options->language ? options->language : (const Language *)languages[0];
    Analyzer *analyzer = g_new(Analyzer, 1);
    *analyzer =
        (Analyzer){options->skip_stemming ? NULL : sb_stemmer_new(language->variant.name, NULL),
                   g_hash_table_new(g_str_hash, g_str_equal), g_string_chunk_new(1 << 14), g_ptr_array_new()};
    if (options->stop_words != STOP_WORDS_NONE)
        add_stop_words(analyzer, language->core_stop_words);
    if (options->stop_words == STOP_WORDS_ALL)
        add_stop_words(analyzer, language->other_stop_words);
    return analyzer;
}

void analyzer_free(Analyzer *analyzer)
{
    if (!analyzer)
        return;
    sb_stemmer_delete(analyzer->stemmer);
    g_hash_table_unref(analyzer->terms_by_word);
    g_string_chunk_free(analyzer->pool);
    g_ptr_array_unref(analyzer->terms);
    g_free(analyzer);
}

static void add_word(Analyzer *analyzer, const GString *word)
{
    char *term = g_hash_table_lookup(analyzer->terms_by_word, word->str);
    if (!term) {
        char *key = term = g_string_chunk_insert(analyzer->pool, word->str);
        const sb_symbol *stem =
            analyzer->stemmer ? sb_stemmer_stem(analyzer->stemmer, (sb_symbol *)key, (int)word->len) : NULL;
        if (stem)
            term = g_string_chunk_insert_len(analyzer->pool, (const char *)stem,
                                             sb_stemmer_length(analyzer->stemmer));
        g_hash_table_insert(analyzer->terms_by_word, key, term);
    }
    if (*term)
        g_ptr_array_add(analyzer->terms, term);
}

/* Applies case folding and NFKC, so that precomposed and combining accents compare equal. */
static char *fold_case(const char *text)
{
    if (g_str_is_ascii(text))
        return g_ascii_strdown(text, -1);
    g_autofree char *lower = g_utf8_casefold(text, -1);
    return g_utf8_normalize(lower, -1, G_NORMALIZE_NFKC);
}

const char *const *analyzer_extract_terms(Analyzer *analyzer, const char *text)
{
    g_autofree char *folded = fold_case(text);
    g_autoptr(GString) word = g_string_new(NULL);
    g_ptr_array_set_size(analyzer->terms, 0);
    for (const char *c = folded;; c = g_utf8_next_char(c)) {
        gunichar character = g_utf8_get_char(c);
        if (g_ascii_isalnum(*c)) {
            g_string_append_c(word, *c);
        } else if (character > 0x7f && (g_unichar_isalnum(character) || g_unichar_ismark(character))) {
            g_string_append_unichar(word, character);
        } else if (character != '\'' && character != RIGHT_QUOTE) {
            if (word->len > 0 && word->len <= MAX_WORD_BYTES)
                add_word(analyzer, word);
            g_string_truncate(word, 0);
        }
        if (!character)
            break;
    }
    g_ptr_array_add(analyzer->terms, NULL);
    return (const char *const *)analyzer->terms->pdata;
}
