#include "support/counting_sort.h"

#include <string.h>

Buckets counting_sort_build_buckets(const uint32_t *keys, size_t count, uint32_t key_count)
{
    /* Counts are stored at key + 2, so that the fill loop advances each offset to its final value. */
    size_t *start = g_new0(size_t, (size_t)key_count + 2);
    uint32_t *indexes = g_new(uint32_t, count + 1);
    for (size_t i = 0; i < count; i++)
        start[keys[i] + 2]++;
    for (size_t key = 0; key < key_count; key++)
        start[key + 2] += start[key + 1];
    for (size_t i = 0; i < count; i++)
        indexes[start[keys[i] + 1]++] = (uint32_t)i;
    return (Buckets){start, indexes};
}

void buckets_clear(Buckets *buckets)
{
    g_free(buckets->start);
    g_free(buckets->indexes);
}

void counting_sort_order_rows(uint32_t *rows, size_t count, const int64_t *keys)
{
    enum { DIGIT_BITS = 16, DIGIT_MASK = (1 << DIGIT_BITS) - 1 };
    uint64_t varying_bits = 0;
    for (size_t i = 0; i < count; i++)
        varying_bits |= (uint64_t)(keys[rows[i]] ^ keys[rows[0]]);
    g_autofree uint32_t *digits = g_new(uint32_t, count + 1);
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!(varying_bits >> shift & DIGIT_MASK))
            continue;
        for (size_t i = 0; i < count; i++)
            digits[i] = ((uint64_t)keys[rows[i]] ^ 1ULL << 63) >> shift & DIGIT_MASK;
        g_auto(Buckets) buckets = counting_sort_build_buckets(digits, count, DIGIT_MASK + 1);
        for (size_t i = 0; i < count; i++)
            digits[i] = rows[buckets.indexes[i]];
        memcpy(rows, digits, count * sizeof *rows);
    }
}
