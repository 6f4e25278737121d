/* languages.h: the languages whose text can be analysed. */
#pragma once

#include "tasks/core/settings.h"

/* The variant name is also the libstemmer algorithm name. Stop words are space-separated, in the analyser's
 * normalized form. */
typedef struct {
    Variant variant;
    const char *core_stop_words; /* articles, and a few prepositions and conjunctions */
    const char *other_stop_words;
} Language;

/* English first; ends in NULL. */
extern const Variant *const languages[];
