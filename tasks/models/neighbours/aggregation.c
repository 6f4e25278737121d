#include "tasks/models/neighbours/aggregation.h"

#include "tasks/numeric/simd.h"
#include "tasks/numeric/sorting.h"

#include <string.h>

enum { HALF_BATCH_SIZE = QUERY_BATCH_SIZE / 2, SAMPLE_STEP = 16 };
typedef int32_t RankVector __attribute__((vector_size(QUERY_BATCH_SIZE * sizeof(int32_t))));
typedef int64_t Mask __attribute__((vector_size(HALF_BATCH_SIZE * sizeof(int64_t))));
typedef double Weights __attribute__((vector_size(HALF_BATCH_SIZE * sizeof(double))));

struct Aggregator {
    const Sparse *ratings;
    uint32_t neighbour_count;
    double *similarities; /* of one row's raters, followed by a buffer of equal size */
    uint32_t *candidates; /* indexes into that row */
    uint64_t *keys;       /* for sorting a subject's similarities */
    /* For each rater, one lane per loaded subject: the rater's similarity rank, and the similarity. */
    RankVector *ranks;
    Weights (*weights)[2];
    RankVector *row_ranks; /* the ranks of one row's raters */
};

Aggregator *aggregator_new(const Sparse *ratings, uint32_t neighbour_count)
{
    Aggregator *aggregator = g_new(Aggregator, 1);
    *aggregator = (Aggregator){.ratings = ratings,
                               .neighbour_count = neighbour_count,
                               .similarities = g_new(double, 2 * (size_t)ratings->column_count),
                               .candidates = g_new(uint32_t, (size_t)ratings->column_count + 1),
                               .keys = g_new(uint64_t, ratings->column_count)};
    return aggregator;
}

void aggregator_free(Aggregator *aggregator)
{
    g_free(aggregator->similarities);
    g_free(aggregator->candidates);
    g_free(aggregator->keys);
    g_aligned_free(aggregator->ranks);
    g_aligned_free(aggregator->weights);
    g_aligned_free(aggregator->row_ranks);
    g_free(aggregator);
}

/* Estimates, from a sample of `raters`, a similarity that about 2 * `neighbour_count` of them reach. Returns
 * 0 if the sample is too small. */
static double estimate_threshold(const Aggregator *aggregator, const SimilarityRow *similarity_row,
                                 const uint32_t *raters, uint32_t length)
{
    uint32_t sample_count = length / SAMPLE_STEP,
             target_count = 2 * aggregator->neighbour_count / SAMPLE_STEP + 2;
    if (sample_count <= target_count)
        return 0;
    for (size_t n = 0; n < sample_count; n++)
        aggregator->similarities[n] = similarity_row->values[raters[n * SAMPLE_STEP]];
    return top_k_find_threshold(aggregator->similarities, aggregator->similarities + sample_count,
                                sample_count, target_count)
        .min_score;
}

static uint32_t select_candidates(const Aggregator *aggregator, const SimilarityRow *similarity_row,
                                  const uint32_t *raters, uint32_t length, double min_similarity)
{
    uint32_t *candidates = aggregator->candidates, count = 0;
    const double *similarities = similarity_row->values;
    for (uint32_t n = 0; n < length; n++) {
        candidates[count] = n;
        count += similarities[raters[n]] >= min_similarity;
    }
    return count;
}

AggregateSum aggregator_sum_row(Aggregator *aggregator, const SimilarityRow *similarity_row, uint32_t row)
{
    const uint32_t *raters = aggregator->ratings->column + aggregator->ratings->start[row],
                   *candidates = aggregator->candidates;
    const double *ratings = aggregator->ratings->value + aggregator->ratings->start[row];
    uint32_t length = sparse_get_row_length(aggregator->ratings, row);
    uint32_t count = select_candidates(aggregator, similarity_row, raters, length,
                                       estimate_threshold(aggregator, similarity_row, raters, length));
    if (count < MIN(aggregator->neighbour_count, length))
        count = select_candidates(aggregator, similarity_row, raters, length, 0);
    TopKThreshold threshold = {0};
    if (count > aggregator->neighbour_count) {
        for (uint32_t n = 0; n < count; n++)
            aggregator->similarities[n] = similarity_row->values[raters[candidates[n]]];
        threshold = top_k_find_threshold(aggregator->similarities, aggregator->similarities + count, count,
                                         aggregator->neighbour_count);
    }
    AggregateSum sum = {0};
    for (uint32_t n = 0, tie_count = 0; n < count; n++) {
        double weight = similarity_row->values[raters[candidates[n]]];
        tie_count += weight == threshold.min_score;
        weight *= (weight > threshold.min_score) |
                  ((weight == threshold.min_score) & (tie_count <= threshold.tie_count));
        sum.weighted_sum += weight * ratings[candidates[n]];
        sum.weight_sum += weight;
    }
    return sum;
}

/* Returns 32 bits of the similarity, inverted so that the greatest sorts first, followed by `rater`. */
static uint64_t build_sort_key(const SimilarityRow *similarity_row, uint32_t rater, bool is_high_half)
{
    uint64_t bits = 0;
    memcpy(&bits, &similarity_row->values[rater], sizeof bits);
    return (is_high_half ? ~bits >> 32 : ~bits) << 32 | rater;
}

static void sort_nearest_first(const SimilarityRow *similarity_row, uint64_t *keys)
{
    for (uint32_t n = 0; n < similarity_row->count; n++)
        keys[n] = build_sort_key(similarity_row, similarity_row->positive_rows[n], true);
    sort_keys(keys, similarity_row->count);
    for (uint32_t first = 0, end = 0; first < similarity_row->count; first = end) {
        bool is_sorted = true;
        for (uint64_t half = keys[first] >> 32; end < similarity_row->count && keys[end] >> 32 == half;
             end++) {
            keys[end] = build_sort_key(similarity_row, (uint32_t)keys[end], false);
            is_sorted &= end == first || keys[end - 1] < keys[end];
        }
        if (!is_sorted)
            sort_keys(keys + first, end - first);
    }
}

void aggregator_load_similarities(Aggregator *aggregator, uint32_t slot, const SimilarityRow *similarity_row)
{
    uint32_t rater_count = aggregator->ratings->column_count;
    if (!aggregator->ranks) {
        aggregator->ranks = g_aligned_alloc0(rater_count, sizeof *aggregator->ranks, 64);
        aggregator->weights = g_aligned_alloc0(rater_count, sizeof *aggregator->weights, 64);
        aggregator->row_ranks = g_aligned_alloc0((size_t)rater_count + 3, sizeof *aggregator->row_ranks, 64);
    }
    for (uint32_t rater = 0; rater < rater_count; rater++) {
        aggregator->ranks[rater][slot] = INT32_MAX;
        aggregator->weights[rater][slot / HALF_BATCH_SIZE][slot % HALF_BATCH_SIZE] =
            similarity_row->values[rater];
    }
    sort_nearest_first(similarity_row, aggregator->keys);
    for (uint32_t rank = 0; rank < similarity_row->count; rank++)
        aggregator->ranks[(uint32_t)aggregator->keys[rank]][slot] = (int32_t)rank;
}

/* Finds, bit by bit, the greatest rank that at most `neighbour_count` of the row's raters precede. */
SIMD_INLINE void find_rank_cutoff(const Aggregator *aggregator, uint32_t length, RankVector *cutoff)
{
    RankVector *ranks = aggregator->row_ranks;
    for (uint32_t n = length; n % 4 != 0; n++)
        ranks[n] = (RankVector){0} + INT32_MAX;
    *cutoff = (RankVector){0};
    for (int32_t bit = 1 << (g_bit_storage(aggregator->ratings->column_count) - 1); bit > 0; bit /= 2) {
        RankVector trial = *cutoff + bit, preceding_count = {0};
        for (size_t n = 0; n < length; n += 4)
            preceding_count -= ((ranks[n] < trial) + (ranks[n + 1] < trial)) +
                               ((ranks[n + 2] < trial) + (ranks[n + 3] < trial));
        *cutoff += bit & (preceding_count <= (int32_t)aggregator->neighbour_count);
    }
}

SIMD_CLONED static void sum_lanes(const Aggregator *aggregator, uint32_t row, AggregateSum *sums)
{
    const uint32_t *raters = aggregator->ratings->column + aggregator->ratings->start[row];
    const double *ratings = aggregator->ratings->value + aggregator->ratings->start[row];
    uint32_t length = sparse_get_row_length(aggregator->ratings, row);
    RankVector *ranks = aggregator->row_ranks, cutoff = (RankVector){0} + INT32_MAX;
    for (uint32_t n = 0; n < length; n++)
        ranks[n] = aggregator->ranks[raters[n]];
    if (length > aggregator->neighbour_count)
        find_rank_cutoff(aggregator, length, &cutoff);
    Weights low_sums = {0}, high_sums = {0}, low_weights = {0}, high_weights = {0};
    for (uint32_t n = 0; n < length; n++) {
        RankVector is_neighbour = ranks[n] < cutoff;
        const Weights *weights = aggregator->weights[raters[n]];
        Weights low = (Weights)((Mask)weights[0] &
                                (Mask)SIMD_SHUFFLE(is_neighbour, is_neighbour, 0, 0, 1, 1, 2, 2, 3, 3));
        Weights high = (Weights)((Mask)weights[1] &
                                 (Mask)SIMD_SHUFFLE(is_neighbour, is_neighbour, 4, 4, 5, 5, 6, 6, 7, 7));
        low_sums += low * ratings[n];
        high_sums += high * ratings[n];
        low_weights += low;
        high_weights += high;
    }
    for (size_t slot = 0; slot < HALF_BATCH_SIZE; slot++) {
        sums[slot] = (AggregateSum){low_sums[slot], low_weights[slot]};
        sums[HALF_BATCH_SIZE + slot] = (AggregateSum){high_sums[slot], high_weights[slot]};
    }
}

void aggregator_sum_batch_row(Aggregator *aggregator, uint32_t row, AggregateSum sums[QUERY_BATCH_SIZE])
{
    sum_lanes(aggregator, row, sums);
}
