/* ranker.h: every user's top rows under many weightings at once. This is the search's hot loop. Scores are
 * computed in single precision, one weighting per SIMD lane. If two scores of a list differ by less than the
 * rounding bound, that list is reranked with feature_table_score_row(), so the lists equal those of a
 * double-precision implementation on any processor. */
#pragma once

#include "tasks/hybrid/dominance_pruning.h"

enum { RANKER_BATCH_SIZE = 128 }; /* the most weightings in one pass over the table */

/* One user's lists for the weightings from `first` to `first + count`. */
typedef struct {
    uint32_t group;
    size_t first, count;
    size_t length;
    /* rows[rank * stride + k] is at `rank` for weighting `first + k`; 0 is the user's first retained row. */
    const int32_t *rows;
    size_t stride;
} RankedLists;

/* The partitions of the users depend only on the table. One thread processes a partition in user order, so
 * per-partition sums are independent of the thread count. */
enum { RANKER_PARTITION_COUNT = 64 };
typedef void RankedListsCallback(const RankedLists *lists, size_t partition, void *data);

/* The widest instructions to use, of those that the processor has. */
typedef enum { SIMD_LEVEL_ANY, SIMD_LEVEL_AVX2, SIMD_LEVEL_PORTABLE } SimdLevel;

typedef struct {
    size_t top_n;
    SimdLevel vectors;
    bool signed_weights; /* a weight may be negative, so no row can be pruned */
} RankerOptions;

typedef struct Ranker Ranker;

/* Borrows the table. */
Ranker *ranker_new(const FeatureTable *table, const RankerOptions *options);
void ranker_free(Ranker *ranker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ranker, ranker_free)

const PrunedRows *ranker_get_pruned_rows(const Ranker *ranker);
/* `weights` has `count` rows, at most RANKER_BATCH_SIZE, of a weight for each feature. */
void ranker_rank_batch(const Ranker *ranker, const double *weights, size_t count,
                       RankedListsCallback *callback, void *data);
