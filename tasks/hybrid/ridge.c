#include "tasks/hybrid/ridge.h"

#include <lapacke.h>
#include <math.h>
#include <string.h>

/* The features and then the targets are the `size` columns. */
struct Ridge {
    size_t width, size;
    double *mean;
    double *covariance; /* size x size */
};

enum { ROW_BLOCK_SIZE = 4, MAX_SWEEPS = 300 };
#define MIN_PENALTY 1e-10

typedef struct {
    const FeatureTable *table;
    const float *const *targets;
    uint32_t stride;
} RidgeData;

static void load_row(const Ridge *ridge, const RidgeData *data, size_t row, double *values)
{
    const float *features = feature_table_get_row(data->table, row);
    for (size_t i = 0; i < ridge->width; i++)
        values[i] = features[i];
    for (size_t i = ridge->width; i < ridge->size; i++)
        values[i] = data->targets[i - ridge->width][row];
}

/* Over the groups from `first` up to `end`; returns the number of rows. */
static size_t compute_mean(const Ridge *ridge, const RidgeData *data, uint32_t first, uint32_t end,
                           double *mean)
{
    g_autofree double *values = g_new0(double, ridge->size);
    size_t rows = 0;
    memset(mean, 0, ridge->size * sizeof *mean);
    for (uint32_t group = first; group < end; group += data->stride) {
        for (uint32_t k = 0; k < data->table->ranked_count[group]; k++, rows++) {
            load_row(ridge, data, data->table->start[group] + k, values);
            for (size_t i = 0; i < ridge->size; i++)
                mean[i] += values[i];
        }
    }
    for (size_t i = 0; rows && i < ridge->size; i++)
        mean[i] /= (double)rows;
    return rows;
}

/* Not BLAS, whose sums depend on the processor and the number of threads. */
static void accumulate_outer_products(size_t size, const double *restrict rows, double *restrict lower)
{
    const double *a = rows, *b = a + size, *c = b + size, *d = c + size;
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++)
            lower[i * size + j] += (a[i] * a[j] + b[i] * b[j]) + (c[i] * c[j] + d[i] * d[j]);
}

static void accumulate_user_rows(Ridge *ridge, const RidgeData *data, uint32_t group, const double *centre,
                                 double *rows)
{
    for (uint32_t k = 0; k < data->table->ranked_count[group];) {
        memset(rows, 0, ROW_BLOCK_SIZE * ridge->size * sizeof *rows);
        for (size_t slot = 0; slot < ROW_BLOCK_SIZE && k < data->table->ranked_count[group]; slot++, k++) {
            double *values = rows + slot * ridge->size;
            load_row(ridge, data, data->table->start[group] + k, values);
            for (size_t i = 0; i < ridge->size; i++)
                values[i] -= centre[i];
        }
        accumulate_outer_products(ridge->size, rows, ridge->covariance);
    }
}

Ridge *ridge_new(const FeatureTable *table, const float *const *targets, size_t count,
                 const RidgeOptions *options)
{
    size_t size = table->feature_count + count;
    Ridge *ridge = g_new(Ridge, 1);
    *ridge = (Ridge){table->feature_count, size, g_new(double, size), g_new0(double, size *size)};
    RidgeData data = {table, targets,
                      options->max_rows ? (uint32_t)MAX(1, table->row_count / options->max_rows) : 1};
    size_t row_count = compute_mean(ridge, &data, 0, table->group_count, ridge->mean);
    g_autofree double *user_mean = g_new(double, size);
    g_autofree double *rows = g_new(double, ROW_BLOCK_SIZE *size);
    for (uint32_t group = 0; group < table->group_count; group += data.stride) {
        if (options->within_users)
            compute_mean(ridge, &data, group, group + 1, user_mean);
        accumulate_user_rows(ridge, &data, group, options->within_users ? user_mean : ridge->mean, rows);
    }
    for (size_t i = 0; row_count && i < size; i++)
        for (size_t j = 0; j <= i; j++)
            ridge->covariance[j * size + i] = ridge->covariance[i * size + j] /= (double)row_count;
    return ridge;
}

void ridge_free(Ridge *ridge)
{
    if (!ridge)
        return;
    g_free(ridge->mean);
    g_free(ridge->covariance);
    g_free(ridge);
}

static double blend_targets(const Ridge *ridge, const double *values, const double *blend)
{
    double sum = 0;
    for (size_t i = ridge->width; i < ridge->size; i++)
        sum += blend[i - ridge->width] * values[i];
    return sum;
}

static double compute_penalised_variance(const Ridge *ridge, size_t feature, double l2)
{
    double variance = ridge->covariance[feature * ridge->size + feature];
    return variance > 0 ? variance * (1 + fmax(l2, MIN_PENALTY)) : 1;
}

static double compute_intercept(const Ridge *ridge, const double *blend, const double *weights)
{
    double intercept = blend_targets(ridge, ridge->mean, blend);
    for (size_t i = 0; i < ridge->width; i++)
        intercept -= weights[i] * ridge->mean[i];
    return intercept;
}

/* The packed Cholesky routine is unblocked, so no threaded sum enters the result. */
double ridge_solve(const Ridge *ridge, const double *blend, double l2, double *weights)
{
    lapack_int width = (lapack_int)ridge->width;
    g_autofree double *packed = g_new(double, ridge->width *(ridge->width + 1) / 2);
    for (size_t i = 0, next = 0; i < ridge->width; i++) {
        const double *row = ridge->covariance + i * ridge->size;
        for (size_t j = 0; j <= i; j++)
            packed[next++] = j == i ? compute_penalised_variance(ridge, i, l2) : row[j];
        weights[i] = blend_targets(ridge, row, blend);
    }
    if (LAPACKE_dppsv(LAPACK_COL_MAJOR, 'U', width, 1, packed, weights, width) > 0)
        return ridge_solve(ridge, blend, 100 * fmax(l2, MIN_PENALTY), weights);
    return compute_intercept(ridge, blend, weights);
}

/* Coordinate descent. `negative_gradient` is the negative gradient. */
double ridge_solve_nonnegative(const Ridge *ridge, const double *blend, double l2, double *weights)
{
    g_autofree double *negative_gradient = g_new(double, ridge->width);
    for (size_t i = 0; i < ridge->width; i++) {
        weights[i] = 0;
        negative_gradient[i] = blend_targets(ridge, ridge->covariance + i * ridge->size, blend);
    }
    double total_improvement = 0, last_improvement = 1;
    for (int sweep = 0; sweep < MAX_SWEEPS && last_improvement > 1e-9 * total_improvement; sweep++) {
        last_improvement = 0;
        for (size_t i = 0; i < ridge->width; i++) {
            const double *row = ridge->covariance + i * ridge->size;
            double curvature = compute_penalised_variance(ridge, i, l2),
                   step = fmax(negative_gradient[i] / curvature, -weights[i]);
            if (step == 0)
                continue;
            weights[i] += step;
            last_improvement += step * step * curvature;
            for (size_t j = 0; j < ridge->width; j++)
                negative_gradient[j] -= step * row[j];
            negative_gradient[i] -= step * (curvature - row[i]);
        }
        total_improvement += last_improvement;
    }
    return compute_intercept(ridge, blend, weights);
}
