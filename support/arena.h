/* arena.h: many allocations with one lifetime. A zeroed Arena is ready for use. */
#pragma once

#include <glib.h>

typedef struct {
    GSList *blocks;
    char *next;
    size_t remaining_size, total_size;
} Arena;

void *arena_alloc(Arena *arena, size_t size); /* zeroed */
#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))
void *arena_copy(Arena *arena, const void *data, size_t size);
char *arena_strndup(Arena *arena, const char *text, size_t length);
char *arena_strdup(Arena *arena, const char *text); /* NULL stays NULL */

/* For a fresh block that is about to be filled: if it is large, it takes far fewer page faults. */
void *advise_huge_pages(void *block, size_t size);

/* Frees everything, but keeps a block to use again. */
void arena_reset(Arena *arena);
void arena_clear(Arena *arena);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arena, arena_clear)
