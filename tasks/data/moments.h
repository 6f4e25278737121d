/* moments.h: numerically stable count, mean and variance, with incremental update and merge. */
#pragma once

#include <math.h>

typedef struct {
    double count, mean;
    double squared_deviation_sum; /* deviations are from `mean` */
} Moments;

/* Chan, Golub and LeVeque, 1983. */
static inline Moments moments_merge(Moments a, Moments b)
{
    double count = a.count + b.count, delta = b.mean - a.mean, fraction = count > 0 ? b.count / count : 0;
    return (Moments){count, a.mean + delta * fraction,
                     a.squared_deviation_sum + b.squared_deviation_sum + delta * delta * a.count * fraction};
}

static inline void moments_add_value(Moments *moments, double value)
{
    *moments = moments_merge(*moments, (Moments){1, value, 0});
}

/* Both are 0 for fewer than two values. */
static inline double moments_compute_population_sd(Moments moments)
{
    return moments.count > 1 ? sqrt(moments.squared_deviation_sum / moments.count) : 0;
}

static inline double moments_compute_sample_sd(Moments moments)
{
    return moments.count > 1 ? sqrt(moments.squared_deviation_sum / (moments.count - 1)) : 0;
}
