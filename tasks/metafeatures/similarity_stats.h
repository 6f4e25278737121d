/* similarity_stats.h: statistics of each document's similarity to all other documents. */
#pragma once

#include "tasks/text/vectors.h"

#include <stdbool.h>

typedef enum { SIMILARITY_COSINE, SIMILARITY_DICE, SIMILARITY_JACCARD, SIMILARITY_COUNT } Similarity;

/* Over all other documents, those at or above the threshold, and those below it; 0 for an empty set. */
typedef enum { MEAN_OF_ALL, MEAN_ABOVE, MEAN_BELOW, SD_ABOVE, SD_BELOW, STATISTIC_COUNT } Statistic;

typedef struct {
    double values[SIMILARITY_COUNT][STATISTIC_COUNT];
} SimilarityStats;

/* Returns an element for each row of `documents`. Only the `count` rows in `entities` are compared, and sums
 * follow their order. */
SimilarityStats *similarity_stats_compute(const Sparse *documents, const uint32_t *entities, size_t count,
                                          double threshold);
