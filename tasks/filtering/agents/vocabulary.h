/* vocabulary.h: assigns indexes to word stems, and converts documents to tf-idf vectors. */
#pragma once

#include "tasks/filtering/agents/keywords.h"
#include "tasks/filtering/documents/document.h"
#include "tasks/text/analyzer.h"

#include <jansson.h>

/* The analyser's settings, and title_weight. */
extern const ParamSpec vocabulary_params[];

typedef struct Vocabulary Vocabulary;

Vocabulary *vocabulary_new(const Settings *settings);
void vocabulary_free(Vocabulary *vocabulary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Vocabulary, vocabulary_free)

/* Returns one unit-length row per Document, with a column for every term interned so far. */
Sparse *vocabulary_compute_tf_idf(Vocabulary *vocabulary, const GPtrArray *documents);

/* Keywords are serialized as unstemmed words: the first word encountered for each stem. */
json_t *vocabulary_to_json(const Vocabulary *vocabulary, const Keywords *keywords);
/* Parses an object of words and weights, and scales to unit length. Ignores values that are not positive
 * numbers. */
Keywords *vocabulary_from_json(Vocabulary *vocabulary, json_t *words);
/* Returns the `limit` highest-weighted words, joined by `separator`. */
char *vocabulary_join_top_words(const Vocabulary *vocabulary, const Keywords *keywords, uint32_t limit,
                                const char *separator);
