/* top_k.h: selects the k highest-scoring ids of a stream. Ties go to the smaller id, so the result does not
 * depend on the order of the stream. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double score;
    uint32_t id;
} ScoredId;

/* A min-heap. The caller owns `entries`, an array of `capacity` elements; `capacity` is at least 1. */
typedef struct {
    ScoredId *entries;
    uint32_t count, capacity;
} TopK;

void top_k_insert(TopK *top_k, ScoredId entry);

static inline void top_k_add_candidate(TopK *top_k, double score, uint32_t id)
{
    if (top_k->count < top_k->capacity || score >= top_k->entries[0].score)
        top_k_insert(top_k, (ScoredId){score, id});
}

/* Returns the `k`th greatest of `scores`, or minus infinity if `count` <= `k`. `buffer` has 2 * `count`
 * elements. */
double top_k_find_min_score(const double *scores, uint32_t count, uint32_t k, double *buffer);
/* Equals top_k_add_candidate() of each, but uses that function to reject most. */
void top_k_add_candidates(TopK *top_k, const double *scores, const uint32_t *ids, uint32_t count,
                          double *buffer);

/* Selects the scores above `min_score`, and the first `tie_count` scores equal to it. */
typedef struct {
    double min_score;
    uint32_t tie_count;
} TopKThreshold;

/* Finds the threshold of the top `k` of `count` scores, for 0 < `k` <= `count`. Overwrites `scores`, and
 * `buffer`, which is as long. */
TopKThreshold top_k_find_threshold(double *scores, double *buffer, uint32_t count, uint32_t k);

/* Sorts `entries` by descending score. No candidate may be added afterwards. */
void top_k_sort(TopK *top_k);
