/* analyzer.h: turns text into terms: words in lower case, without stop words, stemmed. */
#pragma once

#include "tasks/text/languages.h"

typedef enum { STOP_WORDS_ALL, STOP_WORDS_COMMONEST, STOP_WORDS_NONE } StopWords;

/* The zero value selects English, removal of all stop words, and stemming. */
typedef struct {
    const Language *language;
    StopWords stop_words;
    bool skip_stemming;
} AnalyzerOptions;

/* The settings language, stop_words and stem, for a task to include. */
extern const ParamSpec analyzer_params[];
AnalyzerOptions analyzer_options_from_settings(const Settings *settings);

/* Not thread-safe. */
typedef struct Analyzer Analyzer;

Analyzer *analyzer_new(const AnalyzerOptions *options);
void analyzer_free(Analyzer *analyzer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analyzer, analyzer_free)

/* Returns the NULL-terminated terms of the valid UTF-8 `text`, in order. A word is a sequence of letters and
 * digits, with apostrophes removed. The array is valid until the next call, and the strings until `analyzer`
 * is freed. */
const char *const *analyzer_extract_terms(Analyzer *analyzer, const char *text);
