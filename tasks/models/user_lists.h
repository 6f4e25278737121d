/* user_lists.h: a ranked list of items for each user, in memory and as a file. */
#pragma once

#include "tasks/data/ratings.h"
#include "tasks/numeric/top_k.h"

typedef struct {
    const Ids *users, *items; /* borrowed */
    uint32_t user_count;
    TopK *by_user; /* by user, best first */
    ScoredId *entries;
    size_t reserved_count;
} UserLists;

/* Creates an empty list for every user in `users`, with a shared buffer of `entry_count` entries. */
UserLists *user_lists_new(const Ids *users, const Ids *items, size_t entry_count);
void user_lists_free(UserLists *lists);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UserLists, user_lists_free)
/* Reserves `length` entries of the shared buffer for the list of `user`. */
TopK *user_lists_reserve(UserLists *lists, uint32_t user, uint32_t length);

static inline TopK user_lists_get_list(const UserLists *lists, uint32_t user)
{
    return user < lists->user_count ? lists->by_user[user] : (TopK){0};
}

/* Reads user, item, and rank, score or both, in the order of recommendation_rows_sort_user_items(). Without a
 * score column, the score is the negated rank. */
UserLists *user_lists_read(const char *path, Ids *users, Ids *items, GError **err);
/* Writes user,item,rank,score, with the users in order of id. */
bool user_lists_write(const UserLists *lists, const char *path, GError **err);

#define PARAM_TOP_N \
    { \
        .name = "top_n", .type = PARAM_INT, .default_value = "10", .min = 1, .max = 1e9, \
        .help = "length of each list" \
    }
#define OUTPUT_LISTS \
    { \
        .name = "lists", .help = "user,item,rank,score, with ranks from 1" \
    }
