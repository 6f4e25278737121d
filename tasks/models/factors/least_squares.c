#include "tasks/models/factors/least_squares.h"

#include "tasks/numeric/dense.h"

#include <math.h>
#include <string.h>

enum { MAX_STEP_COUNT = 3 };
/* A preconditioned step has length 1 if the preconditioner is exact. After one at least this long, further
 * steps gain less than the next epoch does. */
#define MIN_FINAL_STEP_LENGTH 0.5F

/* The system matrix of a row is a base, plus a term for each entry. */
typedef struct {
    const Sparse *entries;
    const Embedding *fixed;
    const float *targets; /* NULL for implicit feedback */
    float l2_per_entry, alpha;
    const Embedding *base, *inverse_base; /* for implicit feedback; the inverse is the preconditioner */
} LeastSquares;

typedef struct {
    SimdVector *gradient, *preconditioned, *direction, *base_product, *product;
    SimdVector *dots, *scales; /* a float for each entry of a row, padded with zeros */
} Workspace;

SIMD_INLINE void multiply_symmetric(const Embedding *matrix, const SimdVector *vector, SimdVector *product)
{
    simd_clear(product, matrix->width);
    for (uint32_t k = 0; k < matrix->row_count; k += SIMD_LANE_COUNT) {
        SimdRows group = embedding_get_row_group(matrix, k); /* the padding of `vector` is 0 */
        simd_add_scaled_rows(product, (const float *)vector + k, &group, matrix->width);
    }
}

/* Sets `dots` to the dot product of `vector` with each entry's vector, and `scales` to that times its weight.
 */
SIMD_INLINE void project_on_entries(const LeastSquares *problem, uint32_t row, const SimdVector *vector,
                                    const Workspace *buffers)
{
    size_t first = problem->entries->start[row], count = sparse_get_row_length(problem->entries, row),
           width = problem->fixed->width;
    for (size_t n = 0; n < count; n += SIMD_LANE_COUNT) {
        SimdRows group =
            simd_select_rows(problem->fixed->data, width, problem->entries->column + first + n, count - n);
        simd_compute_dots(&buffers->dots[n / SIMD_LANE_COUNT], vector, &group, width);
    }
    float *scales = (float *)buffers->scales, alpha = problem->alpha;
    const float *dots = (const float *)buffers->dots;
    const double *values = problem->entries->value + first;
    buffers->scales[count / SIMD_LANE_COUNT] = (SimdVector){0};
    if (!problem->base)
        memcpy(scales, dots, count * sizeof *scales);
    else
        for (size_t n = 0; n < count; n++)
            scales[n] = alpha * (float)values[n] * dots[n];
}

SIMD_INLINE void add_scaled_entries(const LeastSquares *problem, uint32_t row, const SimdVector *scales,
                                    SimdVector *sum)
{
    size_t first = problem->entries->start[row], count = sparse_get_row_length(problem->entries, row),
           width = problem->fixed->width;
    for (size_t n = 0; n < count; n += SIMD_LANE_COUNT) {
        SimdRows group =
            simd_select_rows(problem->fixed->data, width, problem->entries->column + first + n, count - n);
        simd_add_scaled_rows(sum, (const float *)scales + n, &group, width);
    }
}

SIMD_INLINE void compute_gradient(const LeastSquares *problem, uint32_t row, const SimdVector *solution,
                                  const Workspace *buffers)
{
    size_t first = problem->entries->start[row], count = sparse_get_row_length(problem->entries, row);
    float *scales = (float *)buffers->scales, alpha = problem->alpha;
    project_on_entries(problem, row, solution, buffers);
    if (!problem->base) {
        for (size_t n = 0; n < count; n++)
            scales[n] -= problem->targets[first + n];
        for (size_t k = 0; k < problem->fixed->width; k++)
            buffers->gradient[k] = problem->l2_per_entry * (float)count * solution[k];
    } else {
        for (size_t n = 0; n < count; n++)
            scales[n] -= 1 + alpha * (float)problem->entries->value[first + n];
        multiply_symmetric(problem->base, solution, buffers->gradient);
    }
    add_scaled_entries(problem, row, buffers->scales, buffers->gradient);
}

SIMD_CLONED static void refine_row(const LeastSquares *problem, uint32_t row, SimdVector *solution,
                                   const Workspace *buffers)
{
    size_t width = problem->fixed->width, count = sparse_get_row_length(problem->entries, row);
    SimdVector *gradient = buffers->gradient, *direction = buffers->direction,
               *base_product = buffers->base_product;
    SimdVector *preconditioned = problem->base ? buffers->preconditioned : gradient;
    compute_gradient(problem, row, solution, buffers);
    simd_clear(direction, width);
    simd_clear(base_product, width);
    float previous_norm = INFINITY;
    for (int step = 1;; step++) {
        if (problem->base)
            multiply_symmetric(problem->inverse_base, gradient, preconditioned);
        float squared_norm = simd_compute_dot(gradient, preconditioned, width),
              momentum = squared_norm / previous_norm;
        if (squared_norm <= 1e-20F)
            return;
        for (size_t k = 0; k < width; k++) {
            direction[k] = momentum * direction[k] - preconditioned[k];
            base_product[k] = problem->base ? momentum * base_product[k] - gradient[k]
                                            : problem->l2_per_entry * (float)count * direction[k];
        }
        project_on_entries(problem, row, direction, buffers);
        float curvature = simd_compute_dot(direction, base_product, width) +
                          simd_compute_dot(buffers->dots, buffers->scales, simd_count_vectors(count));
        if (curvature <= 0)
            return;
        float step_length = squared_norm / curvature;
        simd_add_scaled(solution, step_length, direction, width);
        if (step == MAX_STEP_COUNT || (problem->base && step_length >= MIN_FINAL_STEP_LENGTH))
            return;
        memcpy(buffers->product, base_product, width * sizeof *base_product);
        add_scaled_entries(problem, row, buffers->scales, buffers->product);
        simd_add_scaled(gradient, step_length, buffers->product, width);
        previous_norm = squared_norm;
    }
}

static void refine_rows(const LeastSquares *problem, Embedding *solved)
{
#pragma omp parallel
    {
        g_auto(Embedding) vectors = embedding_new(5, solved->factor_count);
        g_auto(Embedding) by_entry = embedding_new(2, (size_t)problem->entries->column_count + 1);
        Workspace buffers = {embedding_get_row(&vectors, 0), embedding_get_row(&vectors, 1),
                             embedding_get_row(&vectors, 2), embedding_get_row(&vectors, 3),
                             embedding_get_row(&vectors, 4), embedding_get_row(&by_entry, 0),
                             embedding_get_row(&by_entry, 1)};
#pragma omp for schedule(dynamic, 32)
        for (uint32_t row = 0; row < solved->row_count; row++)
            refine_row(problem, row, embedding_get_row(solved, row), &buffers);
    }
}

void least_squares_refine_explicit(const Sparse *entries, const float *targets, double l2_per_entry,
                                   const Embedding *fixed, Embedding *solved)
{
    refine_rows(
        &(LeastSquares){
            .entries = entries, .fixed = fixed, .targets = targets, .l2_per_entry = (float)l2_per_entry},
        solved);
}

/* Adds the sum of y y' over all the vectors y to one strip of rows of `gram`, up to the diagonal. */
SIMD_CLONED static void add_gram_strip(const Embedding *vectors, uint32_t strip, Embedding *gram)
{
    uint32_t first_factor = strip * SIMD_LANE_COUNT,
             end_factor = MIN(first_factor + SIMD_LANE_COUNT, gram->row_count);
    for (uint32_t first = 0; first < vectors->row_count; first += SIMD_LANE_COUNT) {
        SimdRows group = embedding_get_row_group(vectors, first);
        for (uint32_t factor = first_factor; factor < end_factor; factor++) {
            float scales[SIMD_LANE_COUNT];
            SIMD_UNROLL
            for (uint32_t n = 0; n < SIMD_LANE_COUNT; n++)
                scales[n] = first + n < vectors->row_count ? ((const float *)group.rows[n])[factor] : 0;
            simd_add_scaled_rows(embedding_get_row(gram, factor), scales, &group, strip + 1);
        }
    }
}

static void set_symmetric_element(Embedding *matrix, uint32_t row, uint32_t column, double value)
{
    ((float *)embedding_get_row(matrix, row))[column] = ((float *)embedding_get_row(matrix, column))[row] =
        (float)value;
}

void least_squares_refine_implicit(const Sparse *entries, double alpha, double l2, const Embedding *fixed,
                                   Embedding *solved)
{
    uint32_t size = (uint32_t)fixed->factor_count;
    g_auto(Embedding) base = embedding_new(size, size);
    g_auto(Embedding) inverse_base = embedding_new(size, size);
#pragma omp parallel for schedule(dynamic)
    for (size_t index = 0; index < base.width; index++)
        add_gram_strip(fixed, (uint32_t)(base.width - 1 - index), &base);
    /* A penalty below the rounding error of the base could leave it singular. */
    for (uint32_t row = 0; row < size; row++)
        l2 = MAX(l2, 1e-10 + 1e-5 * ((float *)embedding_get_row(&base, row))[row]);
    g_autofree double *matrix = g_new0(double, (size_t)size *size);
    for (uint32_t row = 0; row < size; row++) {
        for (uint32_t column = 0; column <= row; column++) {
            double value = ((float *)embedding_get_row(&base, row))[column] + (row == column ? l2 : 0);
            set_symmetric_element(&base, row, column, matrix[row * size + column] = value);
        }
    }
    bool is_invertible = dense_invert_symmetric(matrix, size); /* unless the vectors have overflowed */
    for (uint32_t row = 0; row < size; row++)
        for (uint32_t column = 0; column <= row; column++)
            set_symmetric_element(&inverse_base, row, column,
                                  is_invertible ? matrix[row * size + column] : NAN);
    refine_rows(&(LeastSquares){.entries = entries,
                                .fixed = fixed,
                                .alpha = (float)alpha,
                                .base = &base,
                                .inverse_base = &inverse_base},
                solved);
}
