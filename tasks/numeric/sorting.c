#include "tasks/numeric/sorting.h"

#include <glib.h>
#include <string.h>

enum { MAX_INSERTION_SORT_COUNT = 32, DIGIT_BITS = 8, RADIX = 1 << DIGIT_BITS };

static void sort_by_insertion(uint64_t *keys, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint64_t key = keys[i];
        size_t position = i;
        for (; position > 0 && keys[position - 1] > key; position--)
            keys[position] = keys[position - 1];
        keys[position] = key;
    }
}

/* MSD radix sort: distributes `keys` into buckets by the highest bits of their range, then recurses. */
static void sort_by_digit(uint64_t *keys, uint64_t *buffer, size_t count)
{
    if (count <= MAX_INSERTION_SORT_COUNT) {
        sort_by_insertion(keys, count);
        return;
    }
    uint64_t min_key = keys[0], max_key = keys[0];
    for (size_t i = 1; i < count; i++) {
        min_key = MIN(min_key, keys[i]);
        max_key = MAX(max_key, keys[i]);
    }
    if (min_key == max_key)
        return;
    int shift = MAX(64 - __builtin_clzll(max_key - min_key) - DIGIT_BITS, 0);
    size_t next[RADIX + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[((keys[i] - min_key) >> shift) + 1]++;
    for (size_t digit = 0; digit < RADIX; digit++)
        next[digit + 1] += next[digit];
    for (size_t i = 0; i < count; i++)
        buffer[next[(keys[i] - min_key) >> shift]++] = keys[i];
    memcpy(keys, buffer, count * sizeof *keys);
    for (size_t digit = 0, first = 0; digit < RADIX; first = next[digit++])
        if (next[digit] - first > 1)
            sort_by_digit(keys + first, buffer, next[digit] - first);
}

void sort_keys(uint64_t *keys, size_t count)
{
    g_autofree uint64_t *buffer = count > MAX_INSERTION_SORT_COUNT ? g_new(uint64_t, count) : NULL;
    sort_by_digit(keys, buffer, count);
}

void sort_doubles(double *values, size_t count)
{
    /* With these bits flipped, doubles compare as unsigned integers. */
    const uint64_t sign = (uint64_t)1 << 63;
    g_autofree uint64_t *keys = g_memdup2(values, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        keys[i] = keys[i] & sign ? ~keys[i] : keys[i] | sign;
    sort_keys(keys, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = keys[i] & sign ? keys[i] & ~sign : ~keys[i];
        memcpy(&values[i], &bits, sizeof bits);
    }
}

double interpolate_quantile(const double *values, size_t count, double probability)
{
    double position = CLAMP(probability, 0, 1) * (double)(count - 1);
    size_t lower_index = (size_t)position, upper_index = MIN(lower_index + 1, count - 1);
    return values[lower_index] +
           (position - (double)lower_index) * (values[upper_index] - values[lower_index]);
}
