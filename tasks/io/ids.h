/* ids.h: interns external ids as indexes from 0, in order of first appearance. */
#pragma once

#include "support/error.h"

#include <stdint.h>

#define ID_NONE UINT32_MAX

typedef struct Ids Ids;

Ids *ids_new(void);
void ids_free(Ids *ids);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ids, ids_free)

uint32_t ids_intern(Ids *ids, const char *text, size_t length);
/* ID_NONE if the id was never interned. */
uint32_t ids_find(const Ids *ids, const char *text, size_t length);
uint32_t ids_get_count(const Ids *ids);
const char *ids_get_name(const Ids *ids, uint32_t index);
/* Returns the rank of each index in sorted order: integers by value, then other ids bytewise. Ranks are
 * independent of row order, so they define output order and tie-breaks. */
uint32_t *ids_compute_ranks(const Ids *ids);
/* The inverse permutation: the indexes in sorted order. */
uint32_t *ids_sort_indexes(const Ids *ids);
/* Returns, for each index, a hash that depends only on the id and `seed`. */
uint64_t *ids_compute_hashes(const Ids *ids, uint64_t seed);
