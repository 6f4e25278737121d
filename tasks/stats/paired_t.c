/* Student's t test of paired differences. */
#include "tasks/stats/distributions.h"
#include "tasks/stats/significance.h"

static void run_paired_t_test(double *differences, size_t count, const TestOptions *options,
                              TestResult *result)
{
    Interval interval = interval_compute_student_t(differences, count, 1 - options->alpha);
    result->low = interval.low;
    result->high = interval.high;
    result->df = (double)count - 1;
    result->effect_sign = (interval.mean > 0) - (interval.mean < 0);
    result->effect = interval.mean == 0 ? 0 : interval.mean / interval.sd;
    result->statistic = result->effect * sqrt((double)count);
    result->p = 2 * pt(fabs(result->statistic), result->df, UPPER_TAIL, false);
}

const SignificanceTest test_paired_t = {
    .variant = {.name = "paired-t", .help = "whether the mean difference of two groups is 0"},
    .effect_name = "cohen-dz",
    .test_differences = run_paired_t_test,
};
