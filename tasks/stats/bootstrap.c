/* Bootstrap intervals of a mean: percentile, and bias-corrected and accelerated (Efron, 1987).
 * A resample is a count for each value. Samples of one size share their counts, so the drawing is done once
 * and the rest is a matrix product. */
#include "support/rng.h"
#include "tasks/numeric/simd.h"
#include "tasks/numeric/sorting.h"
#include "tasks/stats/distributions.h"
#include "tasks/stats/sample.h"

#include <string.h>

enum { SAMPLE_BLOCK_SIZE = 4, MAX_BATCH_BYTES = 64 << 20 };

static void draw_resample_counts(double (*counts)[SIMD_LANE_COUNT], uint32_t *histogram, size_t size,
                                 uint64_t seed, size_t first)
{
    for (size_t lane = 0; lane < SIMD_LANE_COUNT; lane++) {
        Rng rng = rng_from_seed(seed, first + lane);
        memset(histogram, 0, size * sizeof *histogram);
        for (size_t i = 0; i < size; i++)
            histogram[rng_next_bounded(&rng, size)]++;
        for (size_t i = 0; i < size; i++)
            counts[i][lane] = histogram[i];
    }
}

/* No target clone may use fused multiply-add, so that all are bit-identical. */
SIMD_CLONED static void compute_weighted_sums(const double *counts, size_t size, const double *const *values,
                                              double *sums)
{
    double sum[SAMPLE_BLOCK_SIZE][SIMD_LANE_COUNT] = {{0}};
    for (size_t i = 0; i < size; i++) {
#pragma GCC unroll 4
        for (size_t s = 0; s < SAMPLE_BLOCK_SIZE; s++) {
#pragma GCC unroll 8
            for (size_t lane = 0; lane < SIMD_LANE_COUNT; lane++)
                sum[s][lane] += counts[i * SIMD_LANE_COUNT + lane] * values[s][i];
        }
    }
    memcpy(sums, sum, sizeof sum);
}

/* Writes a row of resampled means to `means` for each of `samples`, which must have equal sizes. */
static void compute_resampled_means(const Sample *const *samples, size_t count,
                                    const BootstrapOptions *options, double *means)
{
    size_t size = samples[0]->count, resamples = options->resample_count;
#pragma omp parallel
    {
        g_autofree double *counts = g_new(double, size *SIMD_LANE_COUNT);
        g_autofree uint32_t *histogram = g_new(uint32_t, size);
#pragma omp for schedule(dynamic, 4)
        for (size_t first = 0; first < resamples; first += SIMD_LANE_COUNT) {
            draw_resample_counts((double(*)[SIMD_LANE_COUNT])counts, histogram, size, options->seed, first);
            for (size_t from = 0; from < count; from += SAMPLE_BLOCK_SIZE) {
                const double *values[SAMPLE_BLOCK_SIZE];
                double sums[SAMPLE_BLOCK_SIZE][SIMD_LANE_COUNT];
                for (size_t s = 0; s < SAMPLE_BLOCK_SIZE; s++)
                    values[s] = samples[MIN(from + s, count - 1)]->value;
                compute_weighted_sums(counts, size, values, &sums[0][0]);
                for (size_t s = 0; s < MIN(SAMPLE_BLOCK_SIZE, count - from); s++)
                    for (size_t lane = 0; lane < MIN(SIMD_LANE_COUNT, resamples - first); lane++)
                        means[(from + s) * resamples + first + lane] = sums[s][lane] / (double)size;
            }
        }
    }
}

/* For a mean, the jackknife estimate is skewness / (6 * sqrt(n)). */
static double compute_acceleration(const Sample *sample, double mean)
{
    double squares = 0, cubes = 0;
    for (size_t i = 0; i < sample->count; i++) {
        double deviation = sample->value[i] - mean;
        squares += deviation * deviation;
        cubes += deviation * deviation * deviation;
    }
    return cubes / (6 * pow(squares, 1.5));
}

static double compute_bias_correction(const double *means, size_t count, const Interval *interval)
{
    double below_count = 0, tolerance = 1e-9 * interval->sd;
    for (size_t i = 0; i < count; i++)
        below_count += fabs(means[i] - interval->mean) <= tolerance ? 0.5 : means[i] < interval->mean;
    return qnorm(CLAMP(below_count, 0.5, (double)count - 0.5) / (double)count, 0, 1, LOWER_TAIL, false);
}

static Interval compute_bootstrap_interval(const Sample *sample, double *means,
                                           const BootstrapOptions *options)
{
    Interval interval = interval_compute_moments(sample->value, sample->count);
    if (sample->count < 2)
        return interval;
    interval.low = interval.high = interval.mean;
    if (interval.sd == 0)
        return interval;
    sort_doubles(means, options->resample_count);
    double shift =
        options->is_percentile ? 0 : compute_bias_correction(means, options->resample_count, &interval);
    double skew = options->is_percentile ? 0 : compute_acceleration(sample, interval.mean);
    double z = qnorm((1 - options->level) / 2, 0, 1, UPPER_TAIL, false);
    for (int side = -1; side <= 1; side += 2) {
        double shifted_z = shift + side * z;
        double probability = pnorm(shift + shifted_z / (1 - skew * shifted_z), 0, 1, LOWER_TAIL, false);
        *(side < 0 ? &interval.low : &interval.high) =
            interpolate_quantile(means, options->resample_count, probability);
    }
    return interval;
}

void intervals_compute_bootstrap(const Sample *samples, size_t count, const BootstrapOptions *options,
                                 Interval *intervals)
{
    size_t max_batch_size = MIN(count, MAX(1, MAX_BATCH_BYTES / (options->resample_count * sizeof(double))));
    g_autofree bool *is_done = g_new0(bool, count);
    g_autofree const Sample **batch = g_new(const Sample *, max_batch_size);
    g_autofree double *means = g_new(double, max_batch_size * options->resample_count);
    for (size_t first = 0; first < count; first++) {
        if (is_done[first])
            continue;
        size_t size = 0;
        batch[size++] = &samples[first];
        for (size_t i = first + 1; i < count && size < max_batch_size; i++) {
            if (!is_done[i] && samples[i].count == samples[first].count) {
                batch[size++] = &samples[i];
                is_done[i] = true;
            }
        }
        compute_resampled_means(batch, size, options, means);
#pragma omp parallel for schedule(dynamic)
        for (size_t i = 0; i < size; i++)
            intervals[batch[i] - samples] =
                compute_bootstrap_interval(batch[i], means + i * options->resample_count, options);
    }
}
