#include "tasks/data/ratings.h"

#include "support/counting_sort.h"

#include <math.h>

void ratings_free(Ratings *ratings)
{
    if (!ratings)
        return;
    g_free(ratings->user);
    g_free(ratings->item);
    g_free(ratings->rating);
    g_free(ratings->time);
    g_free(ratings);
}

void ratings_retain_rows(Ratings *ratings, const bool *is_retained)
{
    size_t retained_count = 0;
    for (size_t row = 0; row < ratings->count; row++) {
        ratings->user[retained_count] = ratings->user[row];
        ratings->item[retained_count] = ratings->item[row];
        ratings->rating[retained_count] = ratings->rating[row];
        if (ratings->time)
            ratings->time[retained_count] = ratings->time[row];
        retained_count += is_retained[row];
    }
    ratings->count = retained_count;
}

Ratings *ratings_select_rows(const Ratings *ratings, const uint32_t *rows, size_t count)
{
    Ratings *copy = g_memdup2(ratings, sizeof *ratings);
    copy->count = count;
    copy->user = g_new(uint32_t, count + 1);
    copy->item = g_new(uint32_t, count + 1);
    copy->rating = g_new(double, count + 1);
    copy->time = ratings->time ? g_new(int64_t, count + 1) : NULL;
    for (size_t i = 0; i < count; i++) {
        copy->user[i] = ratings->user[rows[i]];
        copy->item[i] = ratings->item[rows[i]];
        copy->rating[i] = ratings->rating[rows[i]];
        if (copy->time)
            copy->time[i] = ratings->time[rows[i]];
    }
    return copy;
}

RatingRange ratings_get_range(const Ratings *ratings)
{
    RatingRange range = {INFINITY, -INFINITY};
    for (size_t row = 0; row < ratings->count; row++) {
        range.min = MIN(range.min, ratings->rating[row]);
        range.max = MAX(range.max, ratings->rating[row]);
    }
    return range;
}

uint32_t *ratings_find_pairs(const Ratings *ratings, const Ratings *queries)
{
    uint32_t user_count = ids_get_count(ratings->users);
    g_auto(Buckets) rows = counting_sort_build_buckets(ratings->user, ratings->count, user_count);
    g_auto(Buckets) query_rows = counting_sort_build_buckets(queries->user, queries->count, user_count);
    g_autofree uint32_t *last_row = g_new0(uint32_t, ids_get_count(ratings->items) + 1); /* by item, from 1 */
    uint32_t *matches = g_new0(uint32_t, queries->count + 1);
    for (uint32_t user = 0; user < user_count; user++) {
        for (size_t i = rows.start[user]; i < rows.start[user + 1]; i++)
            last_row[ratings->item[rows.indexes[i]]] = rows.indexes[i] + 1;
        for (size_t i = query_rows.start[user]; i < query_rows.start[user + 1]; i++) {
            uint32_t query = query_rows.indexes[i], row = last_row[queries->item[query]];
            matches[query] = row && ratings->user[row - 1] == user ? row - 1 : ID_NONE;
        }
    }
    return matches;
}

uint32_t *ratings_list_sorted_rows(const Ratings *ratings)
{
    g_autofree uint32_t *item_ranks = ids_compute_ranks(ratings->items),
                        *user_ranks = ids_compute_ranks(ratings->users);
    g_autofree uint32_t *keys = g_new(uint32_t, ratings->count + 1);
    for (size_t row = 0; row < ratings->count; row++)
        keys[row] = item_ranks[ratings->item[row]];
    g_auto(Buckets) by_item =
        counting_sort_build_buckets(keys, ratings->count, ids_get_count(ratings->items));
    for (size_t i = 0; i < ratings->count; i++)
        keys[i] = user_ranks[ratings->user[by_item.indexes[i]]];
    g_auto(Buckets) by_user =
        counting_sort_build_buckets(keys, ratings->count, ids_get_count(ratings->users));
    for (size_t i = 0; i < ratings->count; i++)
        by_user.indexes[i] = by_item.indexes[by_user.indexes[i]];
    return g_steal_pointer(&by_user.indexes);
}

void ratings_sort_by_value(const Ratings *ratings, uint32_t *rows, size_t count)
{
    /* Doubles compare as their bit patterns do, once sign-magnitude is converted to two's complement. */
    g_autofree int64_t *keys = g_memdup2(ratings->rating, ratings->count * sizeof *keys);
    for (size_t row = 0; row < ratings->count; row++)
        keys[row] = keys[row] < 0 ? -(keys[row] & INT64_MAX) : keys[row];
    counting_sort_order_rows(rows, count, keys);
}

uint32_t *ratings_list_all_rows(const Ratings *ratings)
{
    uint32_t *rows = g_new(uint32_t, ratings->count + 1);
    for (uint32_t row = 0; row < ratings->count; row++)
        rows[row] = row;
    return rows;
}

static bool check_id_overlap(const char *entity_name, const Ids *ids, const uint32_t *known,
                             size_t known_count, const uint32_t *others, size_t other_count, const char *path,
                             GError **err)
{
    g_autofree bool *is_known = g_new0(bool, ids_get_count(ids));
    for (size_t row = 0; row < known_count; row++)
        is_known[known[row]] = true;
    for (size_t row = 0; row < other_count; row++)
        if (is_known[others[row]])
            return true;
    return fail(err,
                "%s has no %s in common with the training data: its ids look like '%s', and the training ids "
                "like '%s'",
                path, entity_name, ids_get_name(ids, others[0]), ids_get_name(ids, known[0]));
}

bool ratings_check_overlap(const Ratings *train, const Ratings *other, const char *path, GError **err)
{
    if (train->count == 0 || other->count == 0)
        return true;
    return check_id_overlap("user", train->users, train->user, train->count, other->user, other->count, path,
                            err) &&
           check_id_overlap("item", train->items, train->item, train->count, other->item, other->count, path,
                            err);
}

static RatingGroups *group_rows(const Ratings *ratings, const uint32_t *keys, uint32_t group_count,
                                const uint32_t *others)
{
    Buckets buckets = counting_sort_build_buckets(keys, ratings->count, group_count);
    RatingGroups *rating_groups = g_new(RatingGroups, 1);
    *rating_groups = (RatingGroups){group_count, buckets.start, g_new(uint32_t, ratings->count + 1),
                                    g_new(double, ratings->count + 1), buckets.indexes};
    for (size_t i = 0; i < ratings->count; i++) {
        rating_groups->other[i] = others[rating_groups->row[i]];
        rating_groups->rating[i] = ratings->rating[rating_groups->row[i]];
    }
    return rating_groups;
}

RatingGroups *ratings_group_by_user(const Ratings *ratings)
{
    return group_rows(ratings, ratings->user, ratings->user_count, ratings->item);
}

RatingGroups *ratings_group_by_item(const Ratings *ratings)
{
    return group_rows(ratings, ratings->item, ratings->item_count, ratings->user);
}

void rating_groups_free(RatingGroups *rating_groups)
{
    if (!rating_groups)
        return;
    g_free(rating_groups->start);
    g_free(rating_groups->other);
    g_free(rating_groups->rating);
    g_free(rating_groups->row);
    g_free(rating_groups);
}
