#include "tasks/models/user_lists.h"

#include "tasks/data/recommendation_file.h"
#include "tasks/io/csv_writer.h"

/* Tasks that read lists have no `seed`, and break ties with the default seed of `evaluate`. */
enum { DEFAULT_SEED = 1 };

UserLists *user_lists_new(const Ids *users, const Ids *items, size_t entry_count)
{
    UserLists *lists = g_new(UserLists, 1);
    *lists = (UserLists){.users = users,
                         .items = items,
                         .user_count = ids_get_count(users),
                         .by_user = g_new0(TopK, (size_t)ids_get_count(users) + 1),
                         .entries = g_new(ScoredId, entry_count + 1)};
    return lists;
}

void user_lists_free(UserLists *lists)
{
    if (!lists)
        return;
    g_free(lists->by_user);
    g_free(lists->entries);
    g_free(lists);
}

TopK *user_lists_reserve(UserLists *lists, uint32_t user, uint32_t length)
{
    lists->by_user[user] = (TopK){.entries = lists->entries + lists->reserved_count, .capacity = length};
    lists->reserved_count += length;
    return &lists->by_user[user];
}

static bool build_lists(const RecommendationRows *recommendations, const char *path, UserLists *lists,
                        GError **err)
{
    g_auto(TieBreakKeys) tie_break_keys = tie_break_keys_new(lists->users, lists->items, DEFAULT_SEED);
    g_autofree RankedItem *order = g_new(RankedItem, recommendations->max_user_row_count);
    g_autofree uint32_t *last_listing_user =
        g_new0(uint32_t, ids_get_count(lists->items)); /* a user, from 1 */
    for (uint32_t user = 0; user < lists->user_count; user++) {
        TopK *list = user_lists_reserve(
            lists, user,
            (uint32_t)recommendation_rows_sort_user_items(recommendations, user, &tie_break_keys, order));
        for (const RankedItem *next = order; next < order + list->capacity; next++) {
            if (last_listing_user[next->item] == user + 1)
                return fail(err, "%s: user '%s' has item '%s' more than once", path,
                            ids_get_name(lists->users, user), ids_get_name(lists->items, next->item));
            last_listing_user[next->item] = user + 1;
            list->entries[list->count++] =
                (ScoredId){recommendations->score ? next->score : -next->rank, next->item};
        }
    }
    return true;
}

static bool check_has_ranking(const RecommendationRows *recommendations, const char *path, GError **err)
{
    if (!recommendations->rank && !recommendations->score)
        return fail(err, "%s has neither a column 'rank' nor a column 'score'", path);
    return recommendations->count > 0 || fail(err, "%s has no rows", path);
}

UserLists *user_lists_read(const char *path, Ids *users, Ids *items, GError **err)
{
    g_autoptr(RecommendationRows) recommendations =
        recommendation_file_read(path, RECOMMENDATION_LISTS, users, items, err);
    if (!recommendations || !check_has_ranking(recommendations, path, err))
        return NULL;
    g_autoptr(UserLists) lists = user_lists_new(users, items, recommendations->count);
    return build_lists(recommendations, path, lists, err) ? g_steal_pointer(&lists) : NULL;
}

bool user_lists_write(const UserLists *lists, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "user,item,rank,score", err);
    if (!out)
        return false;
    uint32_t user_count = ids_get_count(lists->users);
    g_autofree uint32_t *order = ids_sort_indexes(lists->users);
    for (uint32_t n = 0; n < user_count; n++) {
        TopK list = user_lists_get_list(lists, order[n]);
        for (uint32_t position = 0; position < list.count; position++) {
            csv_write_text(out, ids_get_name(lists->users, order[n]));
            csv_write_text(out, ids_get_name(lists->items, list.entries[position].id));
            csv_write_int(out, position + 1);
            csv_write_float(out, (float)list.entries[position].score);
            csv_end_row(out);
        }
    }
    return csv_writer_finish(out, err);
}
