#include "tasks/hybrid/pair_index.h"

PairIndex pair_index_from_ratings(const Ratings *pairs)
{
    g_auto(Buckets) by_item = counting_sort_build_buckets(pairs->item, pairs->count, pairs->item_count);
    g_autofree uint32_t *users = g_new(uint32_t, pairs->count);
    for (size_t i = 0; i < pairs->count; i++)
        users[i] = pairs->user[by_item.indexes[i]];
    PairIndex index = {pairs, counting_sort_build_buckets(users, pairs->count, pairs->user_count)};
    for (size_t i = 0; i < pairs->count; i++)
        index.by_user.indexes[i] = by_item.indexes[index.by_user.indexes[i]];
    return index;
}

void pair_index_clear(PairIndex *index)
{
    buckets_clear(&index->by_user);
}

bool pair_index_has_user(const PairIndex *index, uint32_t user)
{
    return user < index->pairs->user_count && index->by_user.start[user] < index->by_user.start[user + 1];
}

uint32_t pair_index_find_row(const PairIndex *index, uint32_t user, uint32_t item)
{
    if (!pair_index_has_user(index, user))
        return ID_NONE;
    const uint32_t *rows = index->by_user.indexes + index->by_user.start[user];
    for (size_t count = index->by_user.start[user + 1] - index->by_user.start[user]; count > 1;
         count -= count / 2)
        rows += index->pairs->item[rows[count / 2]] <= item ? count / 2 : 0;
    return index->pairs->item[*rows] == item ? *rows : ID_NONE;
}
