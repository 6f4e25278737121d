/* sample.h: one value for each independent unit, such as a user, and its mean with an interval. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    size_t count;
    double *value;
    uint32_t *unit;       /* ascending; unit ids are shared by all samples */
    size_t missing_count; /* repeats, such as folds or seeds, that have no value */
} Sample;

void sample_clear(Sample *sample);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sample, sample_clear)
/* Returns an array that owns its Sample elements. */
GArray *samples_new(void);

/* With one value, all but `mean` are NaN. */
typedef struct {
    size_t n;
    double mean, sd, low, high;
    size_t missing_count; /* as in Sample */
} Interval;

/* The mean and the sample standard deviation, with no bounds. */
Interval interval_compute_moments(const double *values, size_t count);
Interval interval_compute_student_t(const double *values, size_t count, double level);

typedef struct {
    double level;
    size_t resample_count;
    uint64_t seed;
    bool is_percentile; /* instead of BCa */
} BootstrapOptions;

/* Each interval depends only on its own sample; batching is only an optimisation. */
void intervals_compute_bootstrap(const Sample *samples, size_t count, const BootstrapOptions *options,
                                 Interval *intervals);
