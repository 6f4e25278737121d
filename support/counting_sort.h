/* counting_sort.h: a stable counting sort of array indexes by small integer keys. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    size_t *start;     /* key_count + 1 offsets */
    uint32_t *indexes; /* the indexes with each key, ascending */
} Buckets;

Buckets counting_sort_build_buckets(const uint32_t *keys, size_t count, uint32_t key_count);
void buckets_clear(Buckets *buckets);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Buckets, buckets_clear)

/* A stable radix sort of `rows` by `keys[row]`. */
void counting_sort_order_rows(uint32_t *rows, size_t count, const int64_t *keys);
