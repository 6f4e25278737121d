#include "support/arena.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { MIN_BLOCK_SIZE = 2048, MAX_BLOCK_SIZE = 8 << 20, HUGE_PAGE_SIZE = 2 << 20, ALIGNMENT = 8 };

void *advise_huge_pages(void *block, size_t size)
{
    size_t unaligned_size = -(uintptr_t)block % HUGE_PAGE_SIZE;
    if (size >= unaligned_size + HUGE_PAGE_SIZE)
        madvise((char *)block + unaligned_size, (size - unaligned_size) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE,
                MADV_HUGEPAGE);
    return block;
}

static void *allocate_uninitialized(Arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > arena->remaining_size || !arena->blocks) {
        arena->remaining_size = MAX(size, CLAMP(2 * arena->total_size, MIN_BLOCK_SIZE, MAX_BLOCK_SIZE));
        arena->total_size += arena->remaining_size;
        arena->next = advise_huge_pages(g_malloc(arena->remaining_size), arena->remaining_size);
        arena->blocks = g_slist_prepend(arena->blocks, arena->next);
    }
    arena->remaining_size -= size;
    arena->next += size;
    return arena->next - size;
}

void *arena_alloc(Arena *arena, size_t size)
{
    return memset(allocate_uninitialized(arena, size), 0, size);
}

void *arena_copy(Arena *arena, const void *data, size_t size)
{
    void *copy = allocate_uninitialized(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_strndup(Arena *arena, const char *text, size_t length)
{
    char *copy = memcpy(allocate_uninitialized(arena, length + 1), text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(Arena *arena, const char *text)
{
    return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

void arena_reset(Arena *arena)
{
    if (!arena->blocks)
        return;
    g_slist_free_full(g_steal_pointer(&arena->blocks->next), g_free);
    arena->remaining_size += (size_t)(arena->next - (char *)arena->blocks->data);
    arena->next = arena->blocks->data;
    arena->total_size = arena->remaining_size;
}

void arena_clear(Arena *arena)
{
    g_slist_free_full(arena->blocks, g_free);
    *arena = (Arena){0};
}
