#include "support/rng.h"
#include "tasks/numeric/sorting.h"
#include "tasks/stats/significance.h"
#include "tests/support/test.h"

TEST(corrections_adjust_p_values_in_sorted_order)
{
    static const double expected[][4] = {{0.03, 0.06, 0.06, 0.02},
                                         {0.04, 0.16, 0.12, 0.02},
                                         {0.02, 0.04, 0.04, 0.02},
                                         {0.01, 0.04, 0.03, 0.005}};
    for (Correction correction = 0; correction <= CORRECTION_NONE; correction++) {
        double p[] = {0.01, 0.04, 0.03, 0.005};
        correct_p_values(correction, p, 4);
        for (size_t i = 0; i < 4; i++)
            CHECK_NEAR(p[i], expected[correction][i], 1e-15);
    }
}

TEST(sorting_preserves_the_values_and_orders_them)
{
    Rng rng = rng_from_seed(1, 0);
    for (size_t count = 1; count < 5000; count = count * 3 + 1) {
        g_autofree double *values = g_new(double, count);
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += values[i] = ldexp(round(20 * rng_next_normal(&rng)), (int)rng_next_bounded(&rng, 20));
        sort_doubles(values, count);
        for (size_t i = 0; i < count; i++) {
            CHECK(i == 0 || values[i - 1] <= values[i]);
            sum -= values[i];
        }
        CHECK_NEAR(sum, 0, 0);
    }
}

TEST(differences_within_rounding_error_are_tied)
{
    uint32_t units[] = {0, 1, 2, 3};
    Sample samples[] = {{4, (double[]){0.3, 0.1, 0.1 + 0.2, 0.9}, units, 0},
                        {4, (double[]){0.2, 0.2, 0.3, 0.1}, units, 0}};
    TestResult result = test_result_new(0, 1);
    significance_run_test(&test_wilcoxon, &(TestInput){samples, 2, &(TestOptions){.alpha = 0.05}, NULL},
                          &result, 1);
    CHECK_NEAR(result.statistic, 1.5, 0);
    CHECK_NEAR(result.effect, 0.5, 0);
}

TEST(bootstrap_intervals_have_nominal_coverage_on_skewed_data)
{
    enum { TRIALS = 600, SIZE = 80 };
    g_autofree double *values = g_new(double, (size_t)TRIALS *SIZE);
    Sample samples[TRIALS];
    Interval bca[TRIALS], percentile[TRIALS], single;
    Rng rng = rng_from_seed(5, 0);
    for (size_t i = 0; i < (size_t)TRIALS * SIZE; i++)
        values[i] = -log(1 - rng_next_uniform(&rng));
    for (size_t i = 0; i < TRIALS; i++)
        samples[i] = (Sample){SIZE, values + i * SIZE, NULL, 0};
    BootstrapOptions options = {.level = 0.9, .resample_count = 999, .seed = 1};
    intervals_compute_bootstrap(samples, TRIALS, &options, bca);
    intervals_compute_bootstrap(&samples[7], 1, &options, &single);
    CHECK(single.low == bca[7].low && single.high == bca[7].high);
    options.is_percentile = true;
    intervals_compute_bootstrap(samples, TRIALS, &options, percentile);
    double covered_count = 0, shifted_count = 0;
    for (size_t i = 0; i < TRIALS; i++) {
        covered_count += bca[i].low <= 1 && 1 <= bca[i].high;
        shifted_count += bca[i].high > percentile[i].high;
    }
    CHECK_NEAR(covered_count / TRIALS, 0.9, 0.04);
    CHECK(shifted_count > 0.8 * TRIALS);
}
