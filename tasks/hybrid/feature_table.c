#include "tasks/hybrid/feature_table.h"

#include "support/counting_sort.h"
#include "tasks/data/tie_break.h"

#include <math.h>
#include <string.h>

FeatureTable *feature_table_new(void)
{
    FeatureTable *table = g_new0(FeatureTable, 1);
    table->users = ids_new();
    table->items = ids_new();
    return table;
}

void feature_table_set_names(FeatureTable *table, const GPtrArray *names)
{
    table->feature_count = names->len;
    table->names = g_new0(char *, names->len + 1);
    for (guint i = 0; i < names->len; i++)
        table->names[i] = g_strdup(names->pdata[i]);
}

void feature_table_free(FeatureTable *table)
{
    if (!table)
        return;
    g_strfreev(table->names);
    g_free(table->features);
    g_free(table->rating);
    g_free(table->novelty);
    g_free(table->item);
    g_free(table->user);
    g_free(table->start);
    g_free(table->ranked_count);
    g_free(table->row_user);
    ids_free(table->users);
    ids_free(table->items);
    g_free(table);
}

float *feature_table_append_row(FeatureTable *table, uint32_t user, uint32_t item, double rating,
                                double novelty)
{
    if (table->row_count == table->capacity) {
        table->capacity = MAX(256, 2 * table->capacity);
        table->features = g_renew(float, table->features, table->capacity * table->feature_count);
        table->rating = g_renew(float, table->rating, table->capacity);
        table->novelty = g_renew(float, table->novelty, table->capacity);
        table->item = g_renew(uint32_t, table->item, table->capacity);
        table->row_user = g_renew(uint32_t, table->row_user, table->capacity);
    }
    size_t row = table->row_count++;
    table->row_user[row] = user;
    table->item[row] = item;
    table->rating[row] = (float)rating;
    table->novelty[row] = (float)novelty;
    return table->features + row * table->feature_count;
}

static uint32_t copy_id(Ids *ids, const Ids *other, uint32_t number)
{
    const char *name = ids_get_name(other, number);
    return ids_intern(ids, name, strlen(name));
}

void feature_table_append_table(FeatureTable *table, const FeatureTable *other)
{
    for (size_t row = 0; row < other->row_count; row++) {
        uint32_t user = copy_id(table->users, other->users, other->row_user[row]);
        uint32_t item = copy_id(table->items, other->items, other->item[row]);
        memcpy(feature_table_append_row(table, user, item, other->rating[row], other->novelty[row]),
               feature_table_get_row(other, row), table->feature_count * sizeof(float));
    }
}

typedef struct {
    uint64_t hash;
    uint32_t row;
} KeyedRow;

static int compare_keyed_rows(const void *a, const void *b)
{
    const KeyedRow *x = a, *y = b;
    return x->hash != y->hash ? (x->hash > y->hash) - (x->hash < y->hash)
                              : (x->row > y->row) - (x->row < y->row);
}

enum { ROW_RANKED, ROW_UNRANKED, ROW_DUPLICATE, ROW_KIND_COUNT };

/* Sorts one user's `row_count` by kind and then by tie-break key, and counts each kind. */
static void sort_user_rows(const FeatureTable *table, const TieBreakKeys *tie_break_keys, uint32_t user,
                           uint32_t *rows, size_t count, uint32_t kind_counts[ROW_KIND_COUNT])
{
    if (count == 0)
        return;
    g_autofree KeyedRow *keyed = g_new(KeyedRow, count);
    for (size_t i = 0; i < count; i++)
        keyed[i] = (KeyedRow){tie_break_compute_key(tie_break_keys, user, table->item[rows[i]]), rows[i]};
    qsort(keyed, count, sizeof *keyed, compare_keyed_rows);
    size_t sorted_count = 0;
    for (int current_kind = ROW_RANKED; sorted_count < count; current_kind++) {
        for (size_t i = 0; i < count; i++) {
            uint32_t row = keyed[i].row;
            int kind = isnan(*feature_table_get_row(table, row)) ? ROW_UNRANKED : ROW_RANKED;
            if (i + 1 < count && table->item[keyed[i + 1].row] == table->item[row])
                kind = ROW_DUPLICATE;
            if (kind == current_kind) {
                rows[sorted_count++] = row;
                kind_counts[kind]++;
            }
        }
    }
}

static void swap_rows(FeatureTable *table, size_t a, size_t b, void *swap_buffer)
{
    const struct {
        void *values;
        size_t size;
    } columns[] = {{table->features, table->feature_count * sizeof(float)},
                   {table->rating, sizeof(float)},
                   {table->novelty, sizeof(float)},
                   {table->item, sizeof(uint32_t)}};
#pragma GCC unroll 4
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        char *values = columns[i].values;
        size_t size = columns[i].size;
        memcpy(swap_buffer, values + a * size, size);
        memcpy(values + a * size, values + b * size, size);
        memcpy(values + b * size, swap_buffer, size);
    }
}

/* In place, because a second copy of the table would be most of a search's memory. */
static void permute_rows(FeatureTable *table, uint32_t *target)
{
    g_autofree float *swap_buffer = g_new(float, table->feature_count);
    for (size_t row = 0; row < table->row_count; row++) {
        while (target[row] != row) {
            uint32_t to = target[row];
            swap_rows(table, row, to, swap_buffer);
            target[row] = target[to];
            target[to] = to;
        }
    }
}

/* Sorts each user's rows, and returns how many of each kind each user has. */
static uint32_t *sort_all_user_rows(const FeatureTable *table, const Buckets *by_user)
{
    g_auto(TieBreakKeys) tie_break_keys = tie_break_keys_new(table->users, table->items, 0);
    uint32_t users = ids_get_count(table->users),
             *kind_counts = g_new0(uint32_t, (size_t)users * ROW_KIND_COUNT);
#pragma omp parallel for schedule(dynamic, 64)
    for (size_t user = 0; user < users; user++)
        sort_user_rows(table, &tie_break_keys, (uint32_t)user, by_user->indexes + by_user->start[user],
                       by_user->start[user + 1] - by_user->start[user], kind_counts + user * ROW_KIND_COUNT);
    return kind_counts;
}

size_t feature_table_sort_rows(FeatureTable *table)
{
    uint32_t users = ids_get_count(table->users);
    g_auto(Buckets) by_user = counting_sort_build_buckets(table->row_user, table->row_count, users);
    g_autofree uint32_t *kind_counts = sort_all_user_rows(table, &by_user);
    g_autofree uint32_t *user_ranks = ids_compute_ranks(table->users);
    g_auto(Buckets) by_rank = counting_sort_build_buckets(user_ranks, users, users);
    g_autofree uint32_t *target = g_steal_pointer(&table->row_user);
    table->user = g_new(uint32_t, users);
    table->ranked_count = g_new(uint32_t, users);
    table->start = g_new0(size_t, users + 1);
    size_t retained_count = 0, dropped_count = 0;
    for (uint32_t next = 0; next < users; next++) {
        size_t user = by_rank.indexes[next];
        const uint32_t *count = kind_counts + user * ROW_KIND_COUNT,
                       *row = by_user.indexes + by_user.start[user];
        if (count[ROW_RANKED] + count[ROW_UNRANKED] == 0)
            continue;
        for (uint32_t i = 0; i < count[ROW_RANKED] + count[ROW_UNRANKED]; i++)
            target[*row++] = (uint32_t)retained_count++;
        for (uint32_t i = 0; i < count[ROW_DUPLICATE]; i++)
            target[*row++] = (uint32_t)(table->row_count - ++dropped_count);
        table->user[table->group_count] = user;
        table->ranked_count[table->group_count] = count[ROW_RANKED];
        table->start[++table->group_count] = retained_count;
    }
    permute_rows(table, target);
    table->row_count = retained_count;
    return dropped_count;
}

void feature_table_compute_novelty(FeatureTable *table, const Ratings *train)
{
    g_autofree uint32_t *rater_counts = g_new0(uint32_t, ids_get_count(table->items));
    g_autofree bool *counted = g_new0(bool, ids_get_count(table->users));
    double users = train ? 0 : table->group_count;
    for (size_t row = 0; row < (train ? train->count : table->row_count); row++)
        rater_counts[train ? train->item[row] : table->item[row]]++;
    for (size_t row = 0; train && row < train->count; row++) {
        users += !counted[train->user[row]];
        counted[train->user[row]] = true;
    }
    for (size_t row = 0; row < table->row_count; row++)
        table->novelty[row] = (float)(1 - rater_counts[table->item[row]] / users);
}

double feature_table_score_row(const FeatureTable *table, size_t row, const double *weights)
{
    const float *features = feature_table_get_row(table, row);
    double sum = 0;
    for (size_t i = 0; i < table->feature_count; i++)
        sum += weights[i] * features[i];
    return sum;
}
