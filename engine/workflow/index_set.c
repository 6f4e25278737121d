#include "engine/workflow/index_set.h"

void index_set_add(Arena *arena, IndexList *set, uint32_t item)
{
    uint32_t position = set->count;
    while (position > 0 && set->items[position - 1] > item)
        position--;
    if (position > 0 && set->items[position - 1] == item)
        return;
    if ((set->count & (set->count - 1)) == 0) { /* full: the capacity is always a power of two */
        uint32_t *larger = ARENA_NEW(arena, uint32_t, MAX(2 * set->count, 1));
        set->items = set->count ? memcpy(larger, set->items, set->count * sizeof *larger) : larger;
    }
    memmove(&set->items[position + 1], &set->items[position], (set->count++ - position) * sizeof item);
    set->items[position] = item;
}
