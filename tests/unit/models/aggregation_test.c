#include "support/rng.h"
#include "tasks/models/neighbours/aggregation.h"
#include "tests/support/test.h"

enum { RATER_COUNT = 2000, NEIGHBOUR_COUNT = 40 };

/* Returns one row, in which rater n has the rating n. */
static Sparse *create_ratings_row(void)
{
    Sparse *ratings = sparse_new(1, RATER_COUNT, RATER_COUNT);
    for (uint32_t rater = 0; rater < RATER_COUNT; rater++) {
        ratings->column[rater] = rater;
        ratings->value[rater] = rater;
    }
    ratings->start[1] = RATER_COUNT;
    return register_cleanup(ratings, (GDestroyNotify)sparse_free);
}

static AggregateSum compute_reference_sum(const double *similarities)
{
    AggregateSum sum = {0};
    for (uint32_t rater = 0; rater < RATER_COUNT; rater++) {
        uint32_t nearer_count = 0;
        for (uint32_t other = 0; other < RATER_COUNT; other++)
            nearer_count += similarities[other] > similarities[rater] ||
                            (similarities[other] == similarities[rater] && other < rater);
        if (nearer_count < NEIGHBOUR_COUNT)
            sum = (AggregateSum){sum.weighted_sum + similarities[rater] * rater,
                                 sum.weight_sum + similarities[rater]};
    }
    return sum;
}

static void check_scalar_and_batch_sums(double *similarities)
{
    uint32_t positive[RATER_COUNT];
    SimilarityRow similarity_row = {similarities, 0, positive};
    for (uint32_t rater = RATER_COUNT; rater-- > 0;)
        if (similarities[rater] > 0)
            positive[similarity_row.count++] = rater;
    Aggregator *aggregator = register_cleanup(aggregator_new(create_ratings_row(), NEIGHBOUR_COUNT),
                                              (GDestroyNotify)aggregator_free);
    AggregateSum expected = compute_reference_sum(similarities),
                 scalar = aggregator_sum_row(aggregator, &similarity_row, 0), batch[QUERY_BATCH_SIZE];
    aggregator_load_similarities(aggregator, 0, &similarity_row);
    aggregator_sum_batch_row(aggregator, 0, batch);
    CHECK_NEAR(scalar.weighted_sum, expected.weighted_sum, 0);
    CHECK_NEAR(scalar.weight_sum, expected.weight_sum, 0);
    CHECK_NEAR(batch[0].weighted_sum, expected.weighted_sum, 0);
    CHECK_NEAR(batch[0].weight_sum, expected.weight_sum, 0);
}

TEST(nearest_neighbours_are_selected_when_similarities_differ_only_in_low_bits)
{
    Rng rng = rng_from_seed(1, 0);
    double similarities[RATER_COUNT];
    for (uint32_t rater = 0; rater < RATER_COUNT; rater++)
        similarities[rater] = rater % 7 ? 1 + 0x1p-52 * (double)rng_next_bounded(&rng, 100) : 0;
    check_scalar_and_batch_sums(similarities);
}

TEST(nearest_neighbours_are_selected_when_the_strided_sample_contains_them_all)
{
    Rng rng = rng_from_seed(2, 0);
    double similarities[RATER_COUNT];
    for (uint32_t rater = 0; rater < RATER_COUNT; rater++)
        similarities[rater] = rng_next_uniform(&rng) + (rater % 16 == 0);
    check_scalar_and_batch_sums(similarities);
}
