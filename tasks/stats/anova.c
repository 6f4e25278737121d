/* One-way analysis of variance, and Tukey's honest significant differences with Kramer's unequal sizes. */
#include "tasks/stats/distributions.h"
#include "tasks/stats/significance.h"
#include "tasks/stats/studentized_range.h"

typedef struct {
    size_t n;
    double between, within; /* sums of squares */
    double df_within;
} SumsOfSquares;

static SumsOfSquares compute_sums_of_squares(const TestInput *test_input, double *means)
{
    SumsOfSquares sums = {0};
    double shift = 0;
    for (size_t i = 0; i < test_input->count; i++) {
        Interval group = interval_compute_moments(test_input->samples[i].value, test_input->samples[i].count);
        means[i] = group.mean;
        sums.n += group.n;
        sums.within += group.n > 1 ? group.sd * group.sd * (double)(group.n - 1) : 0;
        shift += (group.mean - means[0]) * (double)group.n;
    }
    double mean = means[0] + shift / (double)sums.n;
    for (size_t i = 0; i < test_input->count; i++)
        sums.between += (means[i] - mean) * (means[i] - mean) * (double)test_input->samples[i].count;
    sums.df_within = (double)(sums.n - test_input->count);
    return sums;
}

/* Returns 0 if `numerator` is 0, even if `denominator` is 0. */
static double compute_ratio(double numerator, double denominator)
{
    return numerator == 0 ? 0 : numerator / denominator;
}

static void run_anova(const TestInput *test_input, TestResult *result)
{
    g_autofree double *means = g_new(double, test_input->count);
    SumsOfSquares sums = compute_sums_of_squares(test_input, means);
    result->n = sums.n;
    if (sums.df_within < 1)
        return;
    result->df = (double)test_input->count - 1;
    result->df2 = sums.df_within;
    result->statistic = compute_ratio(sums.between / result->df, sums.within / result->df2);
    result->effect = compute_ratio(sums.between, sums.between + sums.within);
    result->p = pf(result->statistic, result->df, result->df2, UPPER_TAIL, false);
}

/* By bisection. */
static double compute_critical_range(double alpha, double group_count, double df)
{
    double low = 0, high = 8;
    while (high < 1e9 && studentized_range_compute_upper_tail(high, group_count, df) > alpha)
        high *= 2;
    while (high - low > 1e-11 * high) {
        double middle = (low + high) / 2;
        *(studentized_range_compute_upper_tail(middle, group_count, df) > alpha ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

static void run_tukey_test(const TestInput *test_input, TestResult *results, size_t count)
{
    g_autofree double *means = g_new(double, test_input->count);
    SumsOfSquares sums = compute_sums_of_squares(test_input, means);
    double group_count = (double)test_input->count, df = sums.df_within;
    if (df < 2)
        return;
    double variance = sums.within / df,
           critical = compute_critical_range(test_input->options->alpha, group_count, df);
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < count; i++) {
        TestResult *result = &results[i];
        size_t n_a = test_input->samples[result->a].count, n_b = test_input->samples[result->b].count;
        double standard_error = sqrt(variance / 2 * (1 / (double)n_a + 1 / (double)n_b));
        result->n = n_a + n_b;
        result->mean_a = means[result->a];
        result->mean_b = means[result->b];
        result->difference = result->mean_a - result->mean_b;
        result->low = result->difference - critical * standard_error;
        result->high = result->difference + critical * standard_error;
        result->statistic = compute_ratio(fabs(result->difference), standard_error);
        result->df = df;
        result->effect = compute_ratio(result->difference, sqrt(variance));
        result->effect_sign = (result->difference > 0) - (result->difference < 0);
        result->p = studentized_range_compute_upper_tail(result->statistic, group_count, df);
    }
}

const SignificanceTest test_anova = {
    .variant = {.name = "anova", .help = "whether all groups have equal means, assuming independent groups"},
    .effect_name = "eta-squared",
    .test_all_samples = run_anova,
};

const SignificanceTest test_tukey = {
    .variant = {.name = "tukey", .help = "which pairs differ, after anova"},
    .effect_name = "cohen-d",
    .test_pairs = run_tukey_test,
};
