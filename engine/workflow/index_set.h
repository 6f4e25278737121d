/* index_set.h: small sets of integers, in ascending order. */
#pragma once

#include "engine/workflow/workflow.h"

/* The index of `item` in the set, or NONE. */
static inline uint32_t index_set_find(IndexList set, uint32_t item)
{
    for (uint32_t i = 0; i < set.count; i++)
        if (set.items[i] == item)
            return i;
    return NO_INDEX;
}

static inline bool index_set_contains(IndexList set, uint32_t item)
{
    return index_set_find(set, item) != NO_INDEX;
}

void index_set_add(Arena *arena, IndexList *set, uint32_t item);
