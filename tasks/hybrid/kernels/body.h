/* body.h: a RankerKernel for any width of vector. The file that includes it defines LANES, TILE_VECTORS (3 or
 * 4), SUMS (how many vectors fit in the registers beside a column's weights), and TARGET. */
#pragma once

#include "tasks/hybrid/ranker_kernel.h"

/* Everything here is inlined with constant loop bounds, so that the arrays below live in registers. */
#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 12")

enum { KEYS_IN_REGISTERS = 11, PREFETCH_DISTANCE_ROWS = 24, CACHE_LINE_BYTES = 64 };

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));

/* A block reads several rows side by side, which the processor does not recognise as one stream. */
INLINE void prefetch_row(const FeatureTable *table, size_t row)
{
    for (size_t i = 0; i < table->feature_count; i += CACHE_LINE_BYTES / sizeof(float))
        __builtin_prefetch(feature_table_get_row(table, row) + i);
}

/* A block of rows x vectors has enough independent sums to keep both multipliers busy. */
INLINE void score_blocks(const Tile *tile, size_t first, size_t end, const size_t vectors)
{
    const size_t rows = MIN(SUMS / vectors, ROW_BLOCK);
    const PrunedRows pruned = *tile->pruned_rows;
    size_t last = pruned.start[tile->table->group_count] - 1;
    Ints *out = (Ints *)tile->scores;
    for (size_t row = first; row < end; row += rows, out += rows * TILE_VECTORS) {
        const float *features[ROW_BLOCK];
        Floats sum[ROW_BLOCK][TILE_VECTORS];
        UNROLLED
        for (size_t r = 0; r < rows; r++) {
            features[r] = feature_table_get_row(tile->table, pruned.rows[MIN(row + r, end - 1)]);
            prefetch_row(tile->table, pruned.rows[MIN(row + r + PREFETCH_DISTANCE_ROWS, last)]);
            UNROLLED
            for (size_t v = 0; v < vectors; v++)
                sum[r][v] = (Floats){0};
        }
        const Floats *weights = (const Floats *)tile->weights;
        for (size_t i = 0; i < pruned.column_count; i++, weights += TILE_VECTORS) {
            size_t column = pruned.columns[i];
            UNROLLED
            for (size_t r = 0; r < rows; r++) {
                UNROLLED
                for (size_t v = 0; v < vectors; v++)
                    sum[r][v] += weights[v] * features[r][column];
            }
        }
        UNROLLED
        for (size_t r = 0; r < rows; r++) {
            UNROLLED
            for (size_t v = 0; v < vectors; v++)
                out[r * TILE_VECTORS + v] = __builtin_convertvector(sum[r][v], Ints);
        }
    }
}

TARGET static void score_rows(const Tile *shared, size_t first, size_t end)
{
    const Tile tile = *shared;
    if (tile.vectors == 1)
        score_blocks(&tile, first, end, 1);
    else if (tile.vectors == 2)
        score_blocks(&tile, first, end, 2);
    else if (tile.vectors == 3)
        score_blocks(&tile, first, end, 3);
    else
        score_blocks(&tile, first, end, TILE_VECTORS);
}

/* Leaves the larger of each lane in `high`. */
INLINE void compare_exchange_lanes(Ints *high, Ints *low)
{
#if __has_builtin(__builtin_elementwise_max)
    Ints larger = __builtin_elementwise_max(*high, *low), smaller = __builtin_elementwise_min(*high, *low);
#else
    Ints a = *high, b = *low, larger, smaller;
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        larger[lane] = MAX(a[lane], b[lane]);
        smaller[lane] = MIN(a[lane], b[lane]);
    }
#endif
    *high = larger;
    *low = smaller;
}

/* Maintains the `count` largest keys in `best`, with stride `step`, by branchless insertion. */
INLINE void insert_top_keys(const Selection *s, size_t vector, Ints *best, const size_t step,
                            const size_t count)
{
    UNROLLED
    for (size_t k = 0; k < count; k++)
        best[k * step] = (Ints){0} + INT32_MIN;
    const Ints *score = (const Ints *)s->scores + vector;
    Ints row = {0};
    for (size_t remaining_count = s->rows; remaining_count > 0;
         remaining_count--, score += TILE_VECTORS, row += 1) {
        Ints key = (*score | s->row_mask) - row;
        UNROLLED
        for (size_t k = 0; k < count; k++)
            compare_exchange_lanes(&best[k * step], &key);
    }
}

INLINE bool select_top_keys(const Selection *s, const size_t length, const bool in_registers)
{
    Ints any_ambiguous = {0}, *keys = (Ints *)s->keys, *top = (Ints *)s->top;
    for (size_t v = 0; v < s->vectors; v++) {
        Ints register_keys[KEYS_IN_REGISTERS], is_ambiguous = {0};
        Ints *best = in_registers ? register_keys : keys + v;
        const size_t step = in_registers ? 1 : TILE_VECTORS;
        insert_top_keys(s, v, best, step, length + 1);
        UNROLLED
        for (size_t k = 0; k < length; k++) {
            Ints key = best[k * step];
            is_ambiguous |= best[(k + 1) * step] + s->margin >= key;
            keys[k * TILE_VECTORS + v] = key;
            top[k * TILE_VECTORS + v] = ~key & s->row_mask;
        }
        any_ambiguous |= ((Ints *)s->is_ambiguous)[v] = is_ambiguous;
    }
    typedef uint64_t Words __attribute__((vector_size(sizeof(Ints))));
    Words words = (Words)any_ambiguous;
    uint64_t bits = 0;
    UNROLLED
    for (size_t i = 0; i < LANES / 2; i++)
        bits |= words[i];
    return bits != 0;
}

TARGET static bool select_rows(const Selection *shared)
{
    const Selection s = *shared;
    if (s.length == 5)
        return select_top_keys(&s, 5, true);
    if (s.length == 10)
        return select_top_keys(&s, 10, true);
    return select_top_keys(&s, s.length, false);
}

#define KERNEL \
    { \
        LANES, (size_t)LANES *TILE_VECTORS, score_rows, select_rows \
    }
