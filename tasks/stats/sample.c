#include "tasks/stats/sample.h"

#include "tasks/stats/distributions.h"

void sample_clear(Sample *sample)
{
    g_free(sample->value);
    g_free(sample->unit);
}

GArray *samples_new(void)
{
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    g_array_set_clear_func(samples, (GDestroyNotify)sample_clear);
    return samples;
}

Interval interval_compute_moments(const double *values, size_t count)
{
    Interval interval = {.n = count, .mean = NAN, .sd = NAN, .low = NAN, .high = NAN};
    if (count == 0)
        return interval;
    /* Summed relative to the first value, so that equal values have exactly that mean and zero variance. */
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] - values[0];
    interval.mean = values[0] + sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - interval.mean) * (values[i] - interval.mean);
    interval.sd = count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
    return interval;
}

Interval interval_compute_student_t(const double *values, size_t count, double level)
{
    Interval interval = interval_compute_moments(values, count);
    if (count < 2)
        return interval;
    double half_width =
        qt((1 - level) / 2, (double)count - 1, UPPER_TAIL, false) * interval.sd / sqrt((double)count);
    interval.low = interval.mean - half_width;
    interval.high = interval.mean + half_width;
    return interval;
}
