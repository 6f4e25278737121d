#include "tasks/models/linear/item_gram.h"

#include "tasks/numeric/dense.h"

#include <math.h>

/* In a packed row, the low halves of the lanes contain the first half of the columns, and the high halves the
 * rest. */
typedef uint32_t PackedVector __attribute__((vector_size(sizeof(SimdVector)), may_alias));

static SimdVector *get_row(const ItemGram *gram, uint32_t item)
{
    return gram->data + item * gram->stride;
}

static void set_element(const ItemGram *gram, uint32_t row, uint32_t column, double value)
{
    if (gram->is_packed)
        ((uint16_t *)get_row(gram, row))[item_gram_get_index(gram, column)] = (uint16_t)value;
    else
        ((float *)get_row(gram, row))[column] = (float)value;
}

static void fill_rows(const TrainingSet *training, const ItemGram *gram)
{
    enum { STRIP_HEIGHT = 32 }; /* so that the transposed writes fill cache lines */
#pragma omp parallel
    {
        g_autofree double *sums = g_new0(double, (size_t)STRIP_HEIGHT * gram->size);
#pragma omp for schedule(dynamic)
        for (uint32_t top = 0; top < gram->size; top += STRIP_HEIGHT) {
            uint32_t bottom = MIN(top + STRIP_HEIGHT, gram->size);
            for (uint32_t row = top; row < bottom; row++) {
                double *row_sums = sums + (size_t)(row - top) * gram->size;
                gram_add_lower_row(training->by_item, training->by_user, row, row_sums);
                for (uint32_t column = 0; column <= row; column++)
                    set_element(gram, row, column, row_sums[column]);
            }
            for (uint32_t other = 0; other < bottom; other++) {
                for (uint32_t item = MAX(top, other); item < bottom; item++) {
                    set_element(gram, other, item, sums[(size_t)(item - top) * gram->size + other]);
                    sums[(size_t)(item - top) * gram->size + other] = 0;
                }
            }
        }
    }
}

ItemGram item_gram_new(const TrainingSet *training)
{
    const Sparse *ratings = training->by_item;
    ItemGram gram = {
        .size = training->item_count, .is_packed = true, .diagonal = g_new(float, training->item_count)};
    for (uint32_t item = 0; item < gram.size; item++) {
        double square_sum = 0;
        for (size_t offset = ratings->start[item]; offset < ratings->start[item + 1]; offset++) {
            double rating = ratings->value[offset];
            square_sum += rating * rating;
            gram.is_packed &= rating >= 0 && rating == floor(rating);
        }
        gram.diagonal[item] = (float)square_sum;
        gram.is_packed &= square_sum <= UINT16_MAX; /* no element exceeds the diagonal's maximum */
    }
    gram.width = (simd_count_vectors(gram.size) + 1) / 2 * 2;
    gram.stride = gram.is_packed ? gram.width / 2 : gram.width;
    gram.data = dense_new(gram.size * gram.stride * sizeof(SimdVector));
    fill_rows(training, &gram);
    return gram;
}

void item_gram_clear(ItemGram *gram)
{
    dense_free(gram->data, gram->size * gram->stride * sizeof(SimdVector));
    g_free(gram->diagonal);
}

SIMD_INLINE void add_packed_rows(SimdVector *restrict sum, const float *restrict scales,
                                 const SimdRows *group, size_t stride)
{
    for (size_t k = 0; k < stride; k++) {
        SimdVector low = sum[k], high = sum[stride + k];
        SIMD_UNROLL
        for (size_t n = 0; n < SIMD_LANE_COUNT; n++) {
            PackedVector packed = ((const PackedVector *)group->rows[n])[k];
            low += scales[n] * __builtin_convertvector((SimdMask)(packed & UINT16_MAX), SimdVector);
            high += scales[n] * __builtin_convertvector((SimdMask)(packed >> 16), SimdVector);
        }
        sum[k] = low;
        sum[stride + k] = high;
    }
}

SIMD_CLONED static void add_rows(const ItemGram *gram, const uint32_t *items, const float *scales,
                                 size_t count, SimdVector *sum)
{
    for (size_t first = 0; first < count; first += SIMD_LANE_COUNT) {
        SimdRows group = simd_select_rows(gram->data, gram->stride, items + first, count - first);
        float group_scales[SIMD_LANE_COUNT];
        for (size_t n = 0; n < SIMD_LANE_COUNT; n++)
            group_scales[n] = first + n < count ? scales[first + n] : 0;
        if (gram->is_packed)
            add_packed_rows(sum, group_scales, &group, gram->stride);
        else
            simd_add_scaled_rows(sum, group_scales, &group, gram->stride);
    }
}

void item_gram_add_rows(const ItemGram *gram, const uint32_t *items, const float *scales, size_t count,
                        SimdVector *sum)
{
    add_rows(gram, items, scales, count, sum);
}

void item_gram_gather_row(const ItemGram *gram, uint32_t item, uint32_t next_item, const uint32_t *indexes,
                          size_t count, float *values)
{
    const void *row = get_row(gram, item), *next_row = get_row(gram, next_item);
    if (gram->is_packed) {
#pragma GCC unroll 4
        for (size_t n = 0; n < count; n++) {
            __builtin_prefetch((const uint16_t *)next_row + indexes[n]);
            values[n] = ((const uint16_t *)row)[indexes[n]];
        }
    } else {
#pragma GCC unroll 4
        for (size_t n = 0; n < count; n++) {
            __builtin_prefetch((const float *)next_row + indexes[n]);
            values[n] = ((const float *)row)[indexes[n]];
        }
    }
}
