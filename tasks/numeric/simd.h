/* simd.h: float arrays whose length is a multiple of the SIMD lane count. Sums have a fixed order and are
 * never fused, so the result is bit-identical in every clone of a function. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum { SIMD_LANE_COUNT = 8 };
typedef float SimdVector __attribute__((vector_size(SIMD_LANE_COUNT * sizeof(float))));

/* Marks a static function to be compiled for several CPUs, one of which is chosen at load time. */
#if defined(__x86_64__)
#define SIMD_CLONED __attribute__((target_clones("avx2", "default")))
#else
#define SIMD_CLONED
#endif
#define SIMD_INLINE static inline __attribute__((always_inline))

/* Returns the number of SIMD vectors needed for `count` floats. */
static inline size_t simd_count_vectors(size_t count)
{
    return (count + SIMD_LANE_COUNT - 1) / SIMD_LANE_COUNT;
}

/* Zeroed; release with g_aligned_free(). */
static inline SimdVector *simd_array_new(size_t width)
{
    return g_aligned_alloc0(MAX(width, 1), sizeof(SimdVector), 64);
}

SIMD_INLINE float simd_compute_dot(const SimdVector *a, const SimdVector *b, size_t width)
{
    SimdVector sum = {0};
    for (size_t k = 0; k < width; k++)
        sum += a[k] * b[k];
    return ((sum[0] + sum[4]) + (sum[2] + sum[6])) + ((sum[1] + sum[5]) + (sum[3] + sum[7]));
}

/* target += scale * source */
SIMD_INLINE void simd_add_scaled(SimdVector *target, float scale, const SimdVector *source, size_t width)
{
    for (size_t k = 0; k < width; k++)
        target[k] += scale * source[k];
}

SIMD_INLINE void simd_clear(SimdVector *vector, size_t width)
{
    for (size_t k = 0; k < width; k++)
        vector[k] = (SimdVector){0};
}

typedef int32_t SimdMask __attribute__((vector_size(sizeof(SimdVector))));

/* Selects lanes from the concatenation of two vectors. */
#ifdef __clang__
#define SIMD_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SIMD_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (SimdMask){__VA_ARGS__})
#endif

#define SIMD_SELECT(mask, if_true, if_false) \
    ((SimdVector)(((mask) & (SimdMask)(if_true)) | (~(mask) & (SimdMask)(if_false))))
#define SIMD_KEEP_WHERE_POSITIVE(values, tested) ((SimdVector)((SimdMask)(values) & ((tested) > 0)))

/* Replaces each lane x with exp(x), to a relative error below 4e-6. Limits x to [-40, 40], so that products
 * of results are neither subnormal nor infinite. */
SIMD_INLINE void simd_exponentiate(SimdVector *values)
{
    const SimdVector limit = (SimdVector){0} + 40;
    SimdVector x = SIMD_SELECT(*values < -limit, -limit, *values);
    x = SIMD_SELECT(x > limit, limit, x) * (float)(1 / G_LN2);
    SimdVector rounded = x + 0x1.8p23F; /* whose low bits are then the nearest integer */
    SimdVector y = (x - (rounded - 0x1.8p23F)) * (float)G_LN2, square = y * y;
    SimdVector series = (1 + y) + square * ((0.5F + y * (1.0F / 6)) +
                                            square * (1.0F / 24 + y * (1.0F / 120) + square * (1.0F / 720)));
    typedef uint32_t Bits __attribute__((vector_size(sizeof(SimdVector))));
    *values = series * (SimdVector)(((Bits)rounded + 127) << 23);
}

/* Precedes a loop over the lanes, so that its arrays are kept in registers. */
#define SIMD_UNROLL _Pragma("GCC unroll 8")

/* As many arrays as a vector has lanes. Processing them together saves loads, stores and horizontal sums. */
typedef struct {
    const SimdVector *rows[SIMD_LANE_COUNT];
} SimdRows;

/* Selects the first rows of `matrix` that `indexes` lists. If `count` is too small, repeats the last. */
SIMD_INLINE SimdRows simd_select_rows(const SimdVector *matrix, size_t width, const uint32_t *indexes,
                                      size_t count)
{
    SimdRows group;
    if (count >= SIMD_LANE_COUNT) {
        SIMD_UNROLL
        for (size_t n = 0; n < SIMD_LANE_COUNT; n++)
            group.rows[n] = matrix + indexes[n] * width;
    } else {
        SIMD_UNROLL
        for (size_t n = 0; n < SIMD_LANE_COUNT; n++)
            group.rows[n] = matrix + indexes[MIN(n, count - 1)] * width;
    }
    return group;
}

/* Sets each lane of `dots` to simd_compute_dot() of `vector` and a row. */
SIMD_INLINE void simd_compute_dots(SimdVector *dots, const SimdVector *vector, const SimdRows *group,
                                   size_t width)
{
    SimdVector sums[SIMD_LANE_COUNT] = {0};
    for (size_t k = 0; k < width; k++) {
        SIMD_UNROLL
        for (size_t n = 0; n < SIMD_LANE_COUNT; n++)
            sums[n] += vector[k] * group->rows[n][k];
    }
    SIMD_UNROLL
    for (size_t n = 0; n < 4; n++)
        sums[n] = SIMD_SHUFFLE(sums[n], sums[n + 4], 0, 1, 2, 3, 8, 9, 10, 11) +
                  SIMD_SHUFFLE(sums[n], sums[n + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    SIMD_UNROLL
    for (size_t n = 0; n < 4; n += 2)
        sums[n] = SIMD_SHUFFLE(sums[n], sums[n + 1], 0, 1, 8, 9, 4, 5, 12, 13) +
                  SIMD_SHUFFLE(sums[n], sums[n + 1], 2, 3, 10, 11, 6, 7, 14, 15);
    *dots = SIMD_SHUFFLE(sums[0], sums[2], 0, 2, 8, 10, 4, 6, 12, 14) +
            SIMD_SHUFFLE(sums[0], sums[2], 1, 3, 9, 11, 5, 7, 13, 15);
}

/* Equals simd_add_scaled() of each row in turn. */
SIMD_INLINE void simd_add_scaled_rows(SimdVector *restrict target, const float *restrict scales,
                                      const SimdRows *group, size_t width)
{
    for (size_t k = 0; k < width; k++) {
        SimdVector sum = target[k];
        SIMD_UNROLL
        for (size_t n = 0; n < SIMD_LANE_COUNT; n++)
            sum += scales[n] * group->rows[n][k];
        target[k] = sum;
    }
}

/* Writes the transpose of the square block at `source` to `target`. Both have rows `stride` vectors apart. */
SIMD_INLINE void simd_transpose_block(SimdVector *target, const SimdVector *source, size_t stride)
{
    SimdVector a[SIMD_LANE_COUNT], b[SIMD_LANE_COUNT];
    SIMD_UNROLL
    for (size_t n = 0; n < SIMD_LANE_COUNT; n += 2) {
        a[n] = SIMD_SHUFFLE(source[n * stride], source[(n + 1) * stride], 0, 8, 1, 9, 4, 12, 5, 13);
        a[n + 1] = SIMD_SHUFFLE(source[n * stride], source[(n + 1) * stride], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    SIMD_UNROLL
    for (size_t n = 0; n < 4; n++) {
        size_t index = n / 2 * 4 + n % 2;
        b[2 * n] = SIMD_SHUFFLE(a[index], a[index + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        b[2 * n + 1] = SIMD_SHUFFLE(a[index], a[index + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    SIMD_UNROLL
    for (size_t n = 0; n < 4; n++) {
        target[n * stride] = SIMD_SHUFFLE(b[n], b[n + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        target[(n + 4) * stride] = SIMD_SHUFFLE(b[n], b[n + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

/* Adds scaled rows to `target` in groups. Start with {.target, .width}, and end with simd_sum_flush(). */
typedef struct {
    SimdVector *target;
    size_t width, count;
    SimdRows group;
    float scales[SIMD_LANE_COUNT];
} SimdSum;

SIMD_INLINE void simd_sum_add_row(SimdSum *sum, float scale, const SimdVector *row)
{
    sum->scales[sum->count] = scale;
    sum->group.rows[sum->count++] = row;
    if (sum->count == SIMD_LANE_COUNT) {
        simd_add_scaled_rows(sum->target, sum->scales, &sum->group, sum->width);
        sum->count = 0;
    }
}

SIMD_INLINE void simd_sum_flush(SimdSum *sum)
{
    for (size_t n = 0; n < sum->count; n++)
        simd_add_scaled(sum->target, sum->scales[n], sum->group.rows[n], sum->width);
    sum->count = 0;
}
