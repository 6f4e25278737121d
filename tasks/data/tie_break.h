/* tie_break.h: seeded keys that break ties between a user's items. Id order is biased, since small ids are
 * popular in many data sets; so is row order, which may list held-out items first. */
#pragma once

#include "support/rng.h"
#include "tasks/io/ids.h"

/* Covers the users and items that were in the Ids at construction. */
typedef struct {
    uint64_t *users, *items;
} TieBreakKeys;

static inline TieBreakKeys tie_break_keys_new(const Ids *users, const Ids *items, uint64_t seed)
{
    return (TieBreakKeys){ids_compute_hashes(users, seed), ids_compute_hashes(items, seed)};
}

static inline void tie_break_keys_clear(TieBreakKeys *keys)
{
    g_free(keys->users);
    g_free(keys->items);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TieBreakKeys, tie_break_keys_clear)

/* The smaller key ranks first. The key depends only on the seed and the two id strings. */
static inline uint64_t tie_break_compute_key(const TieBreakKeys *keys, uint32_t user, uint32_t item)
{
    return rng_mix_bits(rng_mix_bits(keys->users[user]) + keys->items[item]);
}
