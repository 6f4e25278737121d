/* The double integral of Hartley (1942), "The range in random samples", written for the upper tail so that a
 * small probability keeps its digits. Both integrands are smooth and decay quickly, so the trapezoidal rule
 * converges geometrically. */
#include "tasks/stats/studentized_range.h"

#include <math.h>

#define MAXIMUM_STEP 0.125  /* of the sample's maximum */
#define LOG_SCALE_STEP 0.05 /* of the standard deviation's logarithm, for few degrees of freedom */
#define NORMAL_BOUND 8.5    /* the normal density is below 1e-16 beyond this */
#define MAX_RANGE 55.0      /* a larger range has a probability below 1e-300 */
#define TOLERANCE 1e-14

static double compute_normal_cdf(double z)
{
    return erfc(-z * M_SQRT1_2) / 2;
}

/* Given that the maximum is z, the range exceeds `range` unless all other values are above z - range. */
static double compute_range_tail(double range, double group_count)
{
    if (range > MAX_RANGE)
        return 0;
    double sum = 0;
    for (int i = 0; i * MAXIMUM_STEP < 2 * NORMAL_BOUND; i++) {
        double z = range / 2 - NORMAL_BOUND + i * MAXIMUM_STEP, below = compute_normal_cdf(z);
        double log_all_within = (group_count - 1) * log1p(-fmin(compute_normal_cdf(z - range) / below, 1));
        sum -= exp((group_count - 1) * log(below) - z * z / 2) * expm1(log_all_within);
    }
    return sum * group_count * MAXIMUM_STEP / sqrt(2 * M_PI);
}

double studentized_range_compute_upper_tail(double statistic, double group_count, double df)
{
    if (isnan(statistic) || !(group_count >= 2 && df > 0))
        return NAN;
    if (statistic <= 0 || isinf(statistic))
        return statistic <= 0;
    double step = fmin(LOG_SCALE_STEP, 0.5 / sqrt(2 * df)), tail = 0, total_weight = 0;
    for (int direction = -1; direction <= 1; direction += 2) {
        double weight = 1;
        for (int i = direction < 0 ? 0 : 1; weight > TOLERANCE * (direction < 0 ? tail : 1); i++) {
            double log_scale = direction * i * step;
            weight = exp(df * (log_scale - expm1(2 * log_scale) / 2));
            total_weight += weight;
            tail += weight * compute_range_tail(statistic * exp(log_scale), group_count);
        }
    }
    return fmin(tail / total_weight, 1);
}
