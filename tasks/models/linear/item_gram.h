/* item_gram.h: X'X in full, for algorithms whose speed is that of reading its rows. */
#pragma once

#include "tasks/models/linear/gram.h"

/* If every element is an integer below 2^16, as with implicit feedback, each is stored in two bytes. */
typedef struct {
    uint32_t size;
    size_t width;  /* the number of vectors that a row has as floats */
    size_t stride; /* the number of vectors that a stored row occupies */
    bool is_packed;
    float *diagonal;
    SimdVector *data;
} ItemGram;

ItemGram item_gram_new(const TrainingSet *training);
void item_gram_clear(ItemGram *gram);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ItemGram, item_gram_clear)

/* Returns the index of `column` among the elements of a stored row. */
static inline uint32_t item_gram_get_index(const ItemGram *gram, uint32_t column)
{
    uint32_t half_length = (uint32_t)gram->stride * SIMD_LANE_COUNT;
    return !gram->is_packed ? column : column < half_length ? 2 * column : 2 * (column - half_length) + 1;
}

/* Adds to `sum` the rows of `count` `items`, each times its element of `scales`. */
void item_gram_add_rows(const ItemGram *gram, const uint32_t *items, const float *scales, size_t count,
                        SimdVector *sum);
/* Copies the elements of row `item` at `count` `indexes` to `values`, and prefetches those of `next_item`. */
void item_gram_gather_row(const ItemGram *gram, uint32_t item, uint32_t next_item, const uint32_t *indexes,
                          size_t count, float *values);
