/* significance.h: two-sided tests between samples, and multiple-comparison corrections. */
#pragma once

#include "tasks/core/settings.h"
#include "tasks/stats/sample.h"

typedef enum { WILCOXON_AUTO, WILCOXON_EXACT, WILCOXON_NORMAL } WilcoxonMethod;
enum { WILCOXON_MAX_EXACT = 500 };

typedef struct {
    double alpha; /* intervals are at 1 - alpha */
    WilcoxonMethod wilcoxon;
    bool rank_zeros; /* Pratt's method */
    bool continuity;
} TestOptions;

/* The result of one test. Fields that the test does not define remain NaN. */
typedef struct {
    size_t a, b; /* the two samples, for a test of pairs */
    size_t n;    /* the number of units used */
    double mean_a, mean_b, difference, low, high;
    double statistic, df, df2, p, effect;
    int effect_sign; /* 1 if a tends to be greater, -1 if b does, else 0 */
} TestResult;

TestResult test_result_new(size_t a, size_t b);

typedef struct {
    const Sample *samples;
    size_t count;
    const TestOptions *options;
    double *mean_ranks; /* for each sample, from a test that ranks; may be NULL */
} TestInput;

/* A row of significance_tests. It has one of the three functions. */
typedef struct {
    Variant variant;
    const char *effect_name;
    /* Tests a - b, over at least two common units. May reorder `differences`. */
    void (*test_differences)(double *differences, size_t count, const TestOptions *options,
                             TestResult *result);
    /* Tests the pair of each of `results`; the p-values are already adjusted for all pairs. */
    void (*test_pairs)(const TestInput *test_input, TestResult *results, size_t count);
    void (*test_all_samples)(const TestInput *test_input, TestResult *result);
} SignificanceTest;

extern const SignificanceTest test_paired_t, test_wilcoxon, test_anova, test_tukey, test_friedman;
extern const Variant *const significance_tests[];

/* Fills `results`, whose pairs are already set. A test of all samples fills one result. */
void significance_run_test(const SignificanceTest *test, const TestInput *test_input, TestResult *results,
                           size_t count);

/* Metrics such as precision have few distinct values, whose sums and differences are equal only up to
 * rounding. Values within this relative tolerance are tied. */
#define TIE_TOLERANCE 1e-12

typedef enum { CORRECTION_HOLM, CORRECTION_BONFERRONI, CORRECTION_BH, CORRECTION_NONE } Correction;
void correct_p_values(Correction correction, double *p, size_t count);
