/* The optimised fitness against a reference: double precision, and a full stable sort of each user's rows. */
#include "tests/support/test.h"

#include "support/rng.h"
#include "tasks/hybrid/fitness.h"
#include "tasks/hybrid/ridge.h"

#include <omp.h>

#define THRESHOLD 0.75

typedef double FeatureGenerator(Rng *rng, size_t feature, uint32_t user, double preference);

static double generate_noisy_feature(Rng *rng, size_t feature G_GNUC_UNUSED, uint32_t user G_GNUC_UNUSED,
                                     double preference)
{
    return preference + 0.1 * rng_next_normal(rng);
}

static double generate_tied_feature(Rng *rng, size_t feature, uint32_t user, double preference G_GNUC_UNUSED)
{
    return feature == 1 ? user : (double)rng_next_bounded(rng, 3);
}

/* Single precision alone cannot order these sums. */
static double generate_nearly_equal_feature(Rng *rng, size_t feature, uint32_t user G_GNUC_UNUSED,
                                            double preference)
{
    return feature == 0 ? -4000 + (double)rng_next_bounded(rng, 2)
                        : 1e-5 * (preference + rng_next_uniform(rng));
}

static FeatureTable *create_random_table(Rng *rng, size_t width, uint32_t users, FeatureGenerator *generate)
{
    FeatureTable *table = register_cleanup(feature_table_new(), (GDestroyNotify)feature_table_free);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < width; i++)
        g_ptr_array_add(names, (gpointer)test_format_string("f%zu", i));
    feature_table_set_names(table, names);
    for (uint32_t user = 0; user < users; user++) {
        const char *name = test_format_string("u%u", user);
        ids_intern(table->users, name, strlen(name));
        for (size_t row = 0, rows = user == 3 ? 200 : 1 + rng_next_bounded(rng, 25); row < rows; row++) {
            name = test_format_string("%zu", row);
            double rating = (double)rng_next_bounded(rng, 5) / 4;
            float *features = feature_table_append_row(
                table, user, ids_intern(table->items, name, strlen(name)), rating, rng_next_uniform(rng));
            bool unranked = user == 5 || rng_next_bounded(rng, 20) == 0;
            for (size_t i = 0; i < width; i++)
                features[i] = unranked ? NAN : (float)generate(rng, i, user, rating);
        }
    }
    feature_table_sort_rows(table);
    return table;
}

static Population *create_random_weights(Rng *rng, size_t count, size_t width, size_t objectives)
{
    Population *batch =
        register_cleanup(population_new(count, width, objectives), (GDestroyNotify)population_free);
    batch->count = count;
    for (size_t i = width; i < count * width; i++)
        batch->genes[i] = rng_next_bounded(rng, 4) ? rng_next_uniform(rng) : (double)rng_next_bounded(rng, 2);
    return batch;
}

static int compare_keys_descending(const void *a, const void *b, void *keys)
{
    size_t i = *(const size_t *)a, j = *(const size_t *)b;
    const double *key = keys;
    return key[i] != key[j] ? (key[i] < key[j]) - (key[i] > key[j]) : (i > j) - (i < j);
}

static void accumulate_reference_metrics(const FeatureTable *table, uint32_t group, const double *weights,
                                         size_t top_n, double *sums)
{
    size_t first = table->start[group], rows = table->start[group + 1] - first,
           ranked = table->ranked_count[group];
    size_t list[200], ideal[200];
    double score[200] = {0}, rating[200] = {0}, gain = 0, ideal_gain = 0, novelty = 0, discounts = 0;
    for (size_t row = 0; row < rows; row++) {
        list[row] = ideal[row] = row;
        rating[row] = table->rating[first + row];
        for (size_t i = 0; i < table->feature_count; i++)
            score[row] += weights[i] * feature_table_get_row(table, first + row)[i];
    }
    qsort_r(list, ranked, sizeof *list, compare_keys_descending, score);
    qsort_r(ideal, rows, sizeof *ideal, compare_keys_descending, rating);
    for (size_t rank = 0; rank < MIN(top_n, rows); rank++) {
        ideal_gain += rating[ideal[rank]] / log2((double)rank + 2);
        if (rank >= ranked)
            continue;
        gain += rating[list[rank]] / log2((double)rank + 2);
        novelty +=
            (rating[list[rank]] >= THRESHOLD) * table->novelty[first + list[rank]] / ((double)rank + 1);
        discounts += 1 / ((double)rank + 1);
    }
    sums[0] += ideal_gain > 0 ? gain / ideal_gain / table->group_count : 0;
    sums[1] += discounts > 0 ? novelty / discounts / table->group_count : 0;
}

static void evaluate_batch(const FeatureTable *table, const Population *batch, uint32_t top_n,
                           SimdLevel vectors)
{
    Objective objectives[3];
    CHECK(objective_parse("ndcg", &objectives[0], NULL) && objective_parse("epc", &objectives[1], NULL));
    objectives[2] = (Objective){objectives[0].metric_spec, OBJECTIVE_GENERIC};
    g_autoptr(Fitness) fitness =
        fitness_new(table, &(FitnessOptions){objectives, batch->objective_count, top_n, THRESHOLD,
                                             .vectors = vectors, .stores_lists = true});
    CHECK(fitness_evaluate_batch(fitness, batch, NULL));
}

static void check_against_reference(FeatureGenerator *generate)
{
    const struct {
        size_t width, count;
        uint32_t top_n;
    } cases[] = {{3, 140, 5}, {13, 33, 5}, {59, 17, 10}, {1, 2, 1}, {4, 9, 3}, {2, 25, 1000}};
    for (size_t c = 0; c < G_N_ELEMENTS(cases); c++) {
        Rng rng = rng_from_seed(c, 0);
        const FeatureTable *table = create_random_table(&rng, cases[c].width, 40, generate);
        const Population *batch = create_random_weights(&rng, cases[c].count, cases[c].width, 2);
        evaluate_batch(table, batch, cases[c].top_n, SIMD_LEVEL_ANY);
        for (size_t i = 0; i < batch->count; i++) {
            double expected[2] = {0};
            for (uint32_t group = 0; group < table->group_count; group++)
                accumulate_reference_metrics(table, group, population_get_genes(batch, i), cases[c].top_n,
                                             expected);
            CHECK_NEAR(population_get_values(batch, i)[0], expected[0], 1e-12);
            CHECK_NEAR(population_get_values(batch, i)[1], expected[1], 1e-12);
        }
    }
}

TEST(fitness_equals_the_reference_implementation)
{
    check_against_reference(generate_noisy_feature);
}

TEST(fitness_breaks_ties_like_the_reference_implementation)
{
    check_against_reference(generate_tied_feature);
}

TEST(fitness_orders_scores_that_single_precision_cannot)
{
    check_against_reference(generate_nearly_equal_feature);
}

TEST(fitness_is_bit_identical_for_any_thread_count_and_simd_level)
{
    Rng rng = rng_from_seed(7, 0);
    int threads = omp_get_max_threads();
    FeatureGenerator *const generators[] = {generate_noisy_feature, generate_tied_feature,
                                            generate_nearly_equal_feature};
    for (size_t count = 5; count < 100; count += 14) {
        const FeatureTable *table = create_random_table(&rng, 9, 150, generators[count % 3]);
        const Population *batch = create_random_weights(&rng, count, 9, 2);
        omp_set_num_threads(1);
        evaluate_batch(table, batch, 5, SIMD_LEVEL_ANY);
        g_autofree double *first = g_memdup2(batch->values, 2 * count * sizeof *first);
        omp_set_num_threads(3);
        for (SimdLevel vectors = SIMD_LEVEL_AVX2; vectors <= SIMD_LEVEL_PORTABLE; vectors++) {
            evaluate_batch(table, batch, 5, vectors);
            for (size_t i = 0; i < 2 * count; i++)
                CHECK(first[i] == batch->values[i]);
        }
    }
    omp_set_num_threads(threads);
}

TEST(the_fast_ndcg_equals_that_of_evaluate)
{
    Rng rng = rng_from_seed(8, 0);
    const FeatureTable *table = create_random_table(&rng, 5, 50, generate_noisy_feature);
    const Population *batch = create_random_weights(&rng, 131, 5, 3);
    evaluate_batch(table, batch, 5, SIMD_LEVEL_ANY);
    for (size_t i = 0; i < batch->count; i++)
        CHECK_NEAR(population_get_values(batch, i)[2], population_get_values(batch, i)[0], 1e-12);
}

/* Symmetric, and undefined for every seventh item. */
static void compute_test_distances(const void *data G_GNUC_UNUSED, uint32_t item, const uint32_t *others,
                                   size_t count, double *distances)
{
    for (size_t n = 0; n < count; n++)
        distances[n] =
            item % 7 == 0 || others[n] % 7 == 0 ? NAN : (double)((item + 1) * (others[n] + 1) % 11) / 10;
}

static const Ratings *create_training_ratings(Rng *rng, const FeatureTable *table)
{
    enum { COUNT = 400 };
    Ratings *train = register_cleanup(g_new(Ratings, 1), (GDestroyNotify)ratings_free);
    *train = (Ratings){COUNT,
                       g_new(uint32_t, COUNT),
                       g_new(uint32_t, COUNT),
                       g_new0(double, COUNT),
                       .user_count = ids_get_count(table->users),
                       .item_count = ids_get_count(table->items),
                       .users = table->users,
                       .items = table->items};
    for (size_t row = 0; row < COUNT; row++) {
        train->user[row] = (uint32_t)rng_next_bounded(rng, train->user_count);
        train->item[row] = (uint32_t)rng_next_bounded(rng, 60);
    }
    return train;
}

#define METRIC(row) extern const Metric row;
#include "tasks/metrics/metrics.def"
#undef METRIC

TEST(every_objective_has_the_value_that_evaluate_gives)
{
    static const Metric *const metrics[] = {
#define METRIC(row) &row,
#include "tasks/metrics/metrics.def"
#undef METRIC
    };
    Rng rng = rng_from_seed(9, 0);
    const FeatureTable *table = create_random_table(&rng, 3, 40, generate_noisy_feature);
    const Population *batch = create_random_weights(&rng, 30, 3, 1);
    FitnessOptions options = {.objective_count = 1,
                              .top_n = 5,
                              .threshold = THRESHOLD,
                              .threshold_gain = true,
                              .train = create_training_ratings(&rng, table),
                              .evaluator_options = {.distances = compute_test_distances}};
    for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++) {
        for (int variant = 0; !metrics[m]->loss && variant < (metrics[m]->supports_weighting ? 4 : 1);
             variant++) {
            options.objectives = &(Objective){{metrics[m], 1, variant & 1, variant >> 1}, OBJECTIVE_GENERIC};
            double expected[30];
            for (int is_reference = 1; is_reference >= 0; is_reference--) {
                options.stores_lists = is_reference;
                g_autoptr(Fitness) fitness = fitness_new(table, &options);
                CHECK(fitness_evaluate_batch(fitness, batch, NULL));
                if (is_reference)
                    memcpy(expected, batch->values, sizeof expected);
            }
            for (size_t i = 0; i < batch->count; i++)
                CHECK_THAT(fabs(batch->values[i] - expected[i]) < 1e-12, "%s, variant %d: %.17g, not %.17g",
                           metrics[m]->name, variant, batch->values[i], expected[i]);
        }
    }
}

static double generate_independent_feature(Rng *rng, size_t feature, uint32_t user G_GNUC_UNUSED,
                                           double preference G_GNUC_UNUSED)
{
    return feature == 3 ? 1 : rng_next_normal(rng);
}

TEST(a_ridge_fit_recovers_a_linear_target)
{
    Rng rng = rng_from_seed(9, 0);
    const FeatureTable *table = create_random_table(&rng, 4, 200, generate_independent_feature);
    g_autofree float *target = g_new(float, table->row_count);
    for (size_t row = 0; row < table->row_count; row++)
        target[row] = (float)(3 + feature_table_score_row(table, row, (double[]){2, -1, 0.5, 0}));
    g_autoptr(Ridge) ridge = ridge_new(table, (const float *[]){target}, 1, &(RidgeOptions){0});
    double weights[4], one = 1;
    CHECK_NEAR(ridge_solve(ridge, &one, 0, weights), 3, 1e-5);
    CHECK_NEAR(weights[1], -1, 1e-5);
    CHECK_NEAR(weights[3], 0, 0);
    ridge_solve_nonnegative(ridge, &one, 1, weights);
    CHECK_NEAR(weights[0], 1, 0.05);
    CHECK_NEAR(weights[1], 0, 0);
}
