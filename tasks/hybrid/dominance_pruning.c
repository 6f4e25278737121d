#include "tasks/hybrid/dominance_pruning.h"

#include "tasks/numeric/top_k.h"

#include <math.h>

/* Only the rows with the largest feature sums are tested as dominators, so the cost is linear. */
enum { EXTRA_DOMINATOR_COUNT = 24, MAX_PRUNED_LIST_LENGTH = 100 };

static void find_varying_features(const FeatureTable *table, PrunedRows *pruned)
{
    float *max_magnitude = pruned->max_magnitude = g_new0(float, table->feature_count);
    g_autofree int *varies = g_new0(int, table->feature_count);
    for (uint32_t group = 0; group < table->group_count; group++) {
        const float *first = feature_table_get_row(table, table->start[group]), *row = first;
        for (uint32_t remaining_count = table->ranked_count[group]; remaining_count > 0;
             remaining_count--, row += table->feature_count) {
#pragma omp simd
            for (size_t i = 0; i < table->feature_count; i++) {
                max_magnitude[i] = MAX(max_magnitude[i], fabsf(row[i]));
                varies[i] |= row[i] != first[i];
            }
        }
    }
    pruned->columns = g_new(uint32_t, table->feature_count);
    for (uint32_t i = 0; i < table->feature_count; i++)
        if (varies[i])
            pruned->columns[pruned->column_count++] = i;
}

/* Ties are broken by row order, so a later row dominates only if it is greater in every varying feature. */
static bool is_dominating_row(const FeatureTable *table, const PrunedRows *pruned, size_t other_row,
                              size_t row)
{
    const float *features = feature_table_get_row(table, row),
                *other_features = feature_table_get_row(table, other_row);
    uint32_t less_count = 0, greater_count = 0;
#pragma omp simd reduction(+ : less_count, greater_count)
    for (size_t i = 0; i < table->feature_count; i++) {
        less_count += other_features[i] < features[i];
        greater_count += other_features[i] > features[i];
    }
    return less_count == 0 && (other_row < row || greater_count == pruned->column_count);
}

static double sum_features(const FeatureTable *table, size_t row)
{
    double sum = 0;
    for (size_t i = 0; i < table->feature_count; i++)
        sum += feature_table_get_row(table, row)[i];
    return sum;
}

/* The first `top_n` rows are never pruned, because they are the list when every weight is 0. */
static void mark_dominated_rows(const FeatureTable *table, const PrunedRows *pruned, uint32_t group,
                                size_t top_n, bool *is_dominated)
{
    size_t first = table->start[group], end = first + table->ranked_count[group];
    ScoredId entries[MAX_PRUNED_LIST_LENGTH + EXTRA_DOMINATOR_COUNT] = {{0}};
    TopK dominators = {entries, 0, (uint32_t)top_n + EXTRA_DOMINATOR_COUNT};
    for (size_t row = first; row < end; row++)
        top_k_add_candidate(&dominators, sum_features(table, row), (uint32_t)row);
    top_k_sort(&dominators);
    for (size_t row = first + top_n; row < end; row++) {
        size_t dominator_count = 0;
        /* Early exit: a row that none of the top `top_n` dominates is rarely dominated by `top_n` rows. */
        for (size_t i = 0; i < dominators.count && entries[i].id != row && dominator_count < top_n &&
                           (dominator_count || i < top_n);
             i++)
            dominator_count += is_dominating_row(table, pruned, entries[i].id, row);
        is_dominated[row] = dominator_count == top_n;
    }
}

PrunedRows pruned_rows_from_table(const FeatureTable *table, size_t top_n)
{
    PrunedRows pruned = {.rows = g_new(uint32_t, table->row_count),
                         .start = g_new0(size_t, table->group_count + 1)};
    find_varying_features(table, &pruned);
    g_autofree bool *is_dominated = g_new0(bool, table->row_count);
#pragma omp parallel for schedule(dynamic, 64)
    for (uint32_t group = 0; group < table->group_count; group++)
        if (top_n <= MAX_PRUNED_LIST_LENGTH && top_n < table->ranked_count[group])
            mark_dominated_rows(table, &pruned, group, top_n, is_dominated);
    size_t retained_count = 0;
    for (uint32_t group = 0; group < table->group_count; group++) {
        for (size_t row = table->start[group]; row < table->start[group] + table->ranked_count[group]; row++)
            if (!is_dominated[row])
                pruned.rows[retained_count++] = (uint32_t)row;
        pruned.start[group + 1] = retained_count;
    }
    return pruned;
}

void pruned_rows_clear(PrunedRows *pruned_rows)
{
    g_free(pruned_rows->columns);
    g_free(pruned_rows->max_magnitude);
    g_free(pruned_rows->rows);
    g_free(pruned_rows->start);
}
