/* aggregation.h: the similarity-weighted sum of the ratings of the k most similar raters. Ties go to the
 * lower index. The scalar and batch functions return bit-identical results. */
#pragma once

#include "tasks/models/model.h"
#include "tasks/models/neighbours/similarity.h"

typedef struct {
    double weighted_sum, weight_sum;
} AggregateSum;

/* One thread's working memory. */
typedef struct Aggregator Aggregator;

/* `ratings` has a column for each subject and a row for each rated entity. */
Aggregator *aggregator_new(const Sparse *ratings, uint32_t neighbour_count);
void aggregator_free(Aggregator *aggregator);

AggregateSum aggregator_sum_row(Aggregator *aggregator, const SimilarityRow *similarity_row, uint32_t row);

/* The batch form, which is faster for many rows: load each subject's similarities into a `slot`, then sum a
 * row for all slots at once. */
void aggregator_load_similarities(Aggregator *aggregator, uint32_t slot, const SimilarityRow *similarity_row);
void aggregator_sum_batch_row(Aggregator *aggregator, uint32_t row, AggregateSum sums[QUERY_BATCH_SIZE]);
