#include "tasks/stats/significance.h"

#include <math.h>

const Variant *const significance_tests[] = {
    &test_paired_t.variant, &test_wilcoxon.variant, &test_anova.variant,
    &test_tukey.variant,    &test_friedman.variant, NULL,
};

TestResult test_result_new(size_t a, size_t b)
{
    return (TestResult){a, b, 0, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, 0};
}

static void run_paired_test(const SignificanceTest *test, const TestInput *test_input, TestResult *result)
{
    const Sample *a = &test_input->samples[result->a], *b = &test_input->samples[result->b];
    g_autofree double *differences = g_new(double, MIN(a->count, b->count) + 1);
    double sum_a = 0, sum_b = 0;
    size_t count = 0;
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        uint32_t unit_a = a->unit[i], unit_b = b->unit[j];
        if (unit_a == unit_b) {
            double x = a->value[i], y = b->value[j];
            differences[count++] = fabs(x - y) <= TIE_TOLERANCE * fabs(x) ? 0 : x - y;
            sum_a += x;
            sum_b += y;
        }
        i += unit_a <= unit_b;
        j += unit_b <= unit_a;
    }
    result->n = count;
    if (count < 2)
        return;
    result->mean_a = sum_a / (double)count;
    result->mean_b = sum_b / (double)count;
    result->difference = interval_compute_moments(differences, count).mean;
    test->test_differences(differences, count, test_input->options, result);
}

void significance_run_test(const SignificanceTest *test, const TestInput *test_input, TestResult *results,
                           size_t count)
{
    if (test->test_all_samples) {
        test->test_all_samples(test_input, results);
    } else if (test->test_pairs) {
        test->test_pairs(test_input, results, count);
    } else {
#pragma omp parallel for schedule(dynamic)
        for (size_t i = 0; i < count; i++)
            run_paired_test(test, test_input, &results[i]);
    }
}

static gint compare_double_pointers(gconstpointer a, gconstpointer b)
{
    double x = **(double *const *)a, y = **(double *const *)b;
    return (x > y) - (x < y);
}

/* Holm, 1979; Benjamini and Hochberg, 1995. */
void correct_p_values(Correction correction, double *p, size_t count)
{
    g_autoptr(GPtrArray) ascending = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(ascending, &p[i]);
    g_ptr_array_sort(ascending, compare_double_pointers);
    double bound = correction == CORRECTION_BH ? 1 : 0, total_count = (double)count;
    for (size_t i = 0; i < count; i++) {
        double *value = ascending->pdata[correction == CORRECTION_BH ? count - 1 - i : i],
               remaining_count = total_count - (double)i;
        if (correction == CORRECTION_HOLM)
            *value = bound = fmax(bound, fmin(1, *value * remaining_count));
        else if (correction == CORRECTION_BONFERRONI)
            *value = fmin(1, *value * total_count);
        else if (correction == CORRECTION_BH)
            *value = bound = fmin(bound, *value * total_count / remaining_count);
    }
}
