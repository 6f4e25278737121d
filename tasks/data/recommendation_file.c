#include "tasks/data/recommendation_file.h"

#include <stdlib.h>

static bool read_id(const Table *table, int column, Ids *ids, uint32_t *number, GError **err)
{
    size_t length = 0;
    const char *text = table_get_field(table, (size_t)column, &length);
    if (length == 0)
        return table_set_error(table, err, "column '%s' is empty",
                               table_get_column_name(table, (size_t)column));
    *number = ids_intern(ids, text, length);
    return true;
}

static void resize_rows(RecommendationRows *recommendations, RecommendationColumns columns, size_t capacity)
{
    recommendations->user = g_renew(uint32_t, recommendations->user, capacity);
    recommendations->item = g_renew(uint32_t, recommendations->item, capacity);
    recommendations->rank = columns.rank < 0 ? NULL : g_renew(double, recommendations->rank, capacity);
    recommendations->score = columns.score < 0 ? NULL : g_renew(double, recommendations->score, capacity);
}

static bool read_rows(RecommendationRows *recommendations, Table *table, RecommendationColumns columns,
                      Ids *users, Ids *items, GError **err)
{
    size_t capacity = 1 << 12;
    resize_rows(recommendations, columns, capacity);
    for (size_t row = 0; table_next(table, err); recommendations->count = ++row) {
        if (row == capacity)
            resize_rows(recommendations, columns, capacity *= 2);
        if (!read_id(table, columns.user, users, &recommendations->user[row], err) ||
            !read_id(table, columns.item, items, &recommendations->item[row], err) ||
            (recommendations->rank &&
             !table_parse_number(table, (size_t)columns.rank, &recommendations->rank[row], err)) ||
            (recommendations->score &&
             !table_parse_number(table, (size_t)columns.score, &recommendations->score[row], err)))
            return false;
    }
    return !*err;
}

RecommendationRows *recommendation_file_read(const char *path, RecommendationKind kind, Ids *users,
                                             Ids *items, GError **err)
{
    return recommendation_file_read_with_format(path, kind, &(RecommendationFormat){0}, users, items, err);
}

RecommendationRows *recommendation_file_read_with_format(const char *path, RecommendationKind kind,
                                                         const RecommendationFormat *format, Ids *users,
                                                         Ids *items, GError **err)
{
    RecommendationColumns columns;
    g_autoptr(Table) table = recommendation_file_open_table(path, kind, format, &columns, err);
    if (!table)
        return NULL;
    g_autoptr(RecommendationRows) recommendations = g_new0(RecommendationRows, 1);
    if (!read_rows(recommendations, table, columns, users, items, err))
        return NULL;
    recommendations->by_user =
        counting_sort_build_buckets(recommendations->user, recommendations->count, ids_get_count(users));
    const size_t *start = recommendations->by_user.start;
    for (uint32_t user = 0; user < ids_get_count(users); user++)
        recommendations->max_user_row_count =
            MAX(recommendations->max_user_row_count, start[user + 1] - start[user]);
    return g_steal_pointer(&recommendations);
}

void recommendation_rows_free(RecommendationRows *recommendations)
{
    if (!recommendations)
        return;
    g_free(recommendations->user);
    g_free(recommendations->item);
    g_free(recommendations->rank);
    g_free(recommendations->score);
    buckets_clear(&recommendations->by_user);
    g_free(recommendations);
}

static int compare_ranked_items(const void *a, const void *b)
{
    const RankedItem *x = a, *y = b;
    if (x->rank != y->rank)
        return x->rank < y->rank ? -1 : 1;
    if (x->score != y->score)
        return x->score > y->score ? -1 : 1;
    return (x->tie_break_key > y->tie_break_key) - (x->tie_break_key < y->tie_break_key);
}

size_t recommendation_rows_sort_user_items(const RecommendationRows *recommendations, uint32_t user,
                                           const TieBreakKeys *tie_break_keys, RankedItem *order)
{
    const uint32_t *rows = recommendations->by_user.indexes + recommendations->by_user.start[user];
    size_t count = recommendations->by_user.start[user + 1] - recommendations->by_user.start[user];
    bool is_sorted = true;
    for (size_t n = 0; n < count; n++) {
        uint32_t row = rows[n], item = recommendations->item[row];
        double default_rank = recommendations->score ? 0 : row;
        order[n] = (RankedItem){.rank = recommendations->rank ? recommendations->rank[row] : default_rank,
                                .score = recommendations->score ? recommendations->score[row] : 0,
                                .tie_break_key = tie_break_compute_key(tie_break_keys, user, item),
                                .item = item,
                                .row = row};
        is_sorted &= n == 0 || compare_ranked_items(&order[n - 1], &order[n]) <= 0;
    }
    if (!is_sorted)
        qsort(order, count, sizeof *order, compare_ranked_items);
    return count;
}
