/* pair_index.h: maps a (user, item) pair to its row. */
#pragma once

#include "support/counting_sort.h"
#include "tasks/data/ratings.h"

typedef struct {
    const Ratings *pairs; /* borrowed */
    Buckets by_user;      /* each user's rows, in order of item */
} PairIndex;

PairIndex pair_index_from_ratings(const Ratings *pairs);
void pair_index_clear(PairIndex *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PairIndex, pair_index_clear)

/* ID_NONE if there is no such row; either number may be ID_NONE. */
uint32_t pair_index_find_row(const PairIndex *index, uint32_t user, uint32_t item);
bool pair_index_has_user(const PairIndex *index, uint32_t user);
