#include "support/metrics/metric_means.h"

#include "support/suggest.h"

#include <math.h>
#include <string.h>

enum { NO_ROW = -1 };

/* Welford's method, in extended precision so that the mean of 0.1, 0.2 and 0.3 is 0.2. */
typedef struct {
    long double mean, squared_deviations;
    uint32_t finite_count, current_count;
    bool is_present;
} Accumulator;

typedef struct {
    const MetricTable *table;
    MetricTable *means;
    uint32_t *source_params; /* for each param of `means` */
    bool pools_runs;
    int32_t *first_members, *next_members; /* a list of the rows of `table` for each row of `means` */
    Accumulator *accumulators;             /* by column */
    GArray *present_columns;
} Aggregation;

static bool is_param_or_field(const char *param, const char *name)
{
    return g_str_has_prefix(param, name) && (!param[strlen(name)] || param[strlen(name)] == '.');
}

static bool choose_params(Aggregation *aggregation, const char *const *pooled_names, GError **err)
{
    const MetricTable *table = aggregation->table;
    g_autofree bool *is_pooled = g_new0(bool, table->param_names->len + 1);
    for (const char *const *name = pooled_names; *name; name++) {
        bool is_found = false;
        for (guint param = 0; param < table->param_names->len; param++)
            if (is_param_or_field(table->param_names->pdata[param], *name))
                is_found = is_pooled[param] = true;
        if (!is_found && table->rows->len && metric_table_get_row(table, 0)->run && g_str_equal(*name, "run"))
            is_found = aggregation->pools_runs = true;
        if (!is_found && table->rows->len) {
            g_autofree char *suggestion = suggest_name_from_array(*name, table->param_names);
            return fail(err, "there is no param '%s' to average over%s", *name, suggestion);
        }
    }
    for (guint param = 0; param < table->param_names->len; param++) {
        /* The name of a map stands for all of its fields, so it cannot remain when one is pooled. */
        for (const char *const *name = pooled_names; *name; name++)
            is_pooled[param] |= is_param_or_field(*name, table->param_names->pdata[param]);
        if (is_pooled[param])
            continue;
        aggregation->source_params[aggregation->means->param_names->len] = param;
        g_ptr_array_add(aggregation->means->param_names, table->param_names->pdata[param]);
    }
    return true;
}

static guint hash_group(gconstpointer key)
{
    const MetricRow *row = key;
    guint64 hash = (uintptr_t)row->task * 31 + (uintptr_t)row->run;
    for (uint32_t i = 0; i < row->param_count; i++)
        hash = (hash ^ (uintptr_t)row->params[i]) * 0x9e3779b97f4a7c15U + (hash >> 32);
    return (guint)(hash ^ hash >> 32);
}

static gboolean are_groups_equal(gconstpointer left, gconstpointer right)
{
    const MetricRow *a = left, *b = right;
    return a->task == b->task && a->run == b->run &&
           memcmp(a->params, b->params, a->param_count * sizeof *a->params) == 0;
}

/* The groups are in the order of their first rows. */
static void assign_groups(Aggregation *aggregation)
{
    const MetricTable *table = aggregation->table;
    MetricTable *means = aggregation->means;
    uint32_t param_count = means->param_names->len, group_count = 0;
    g_autoptr(GHashTable) known_groups = g_hash_table_new(hash_group, are_groups_equal);
    g_autofree int32_t *last_members = g_new0(int32_t, table->rows->len + 1);
    MetricRow *groups = (MetricRow *)g_array_set_size(means->rows, table->rows->len)->data;
    const char **params = NULL;
    for (guint i = 0; i < table->rows->len; i++) {
        const MetricRow *row = metric_table_get_row(table, i);
        params = params ? params : ARENA_NEW(&means->arena, const char *, param_count + 1);
        for (uint32_t k = 0; k < param_count; k++)
            params[k] = metric_row_get_param(row, aggregation->source_params[k]);
        groups[group_count] = (MetricRow){.task = row->task,
                                          .run = aggregation->pools_runs ? NULL : row->run,
                                          .params = params,
                                          .param_count = param_count};
        MetricRow *group = g_hash_table_lookup(known_groups, &groups[group_count]);
        if (group) {
            aggregation->next_members[last_members[group - groups]] = (int32_t)i;
        } else {
            aggregation->first_members[group_count] = (int32_t)i;
            g_hash_table_add(known_groups, group = &groups[group_count++]);
            params = NULL;
        }
        aggregation->next_members[i] = NO_ROW;
        last_members[group - groups] = (int32_t)i;
        group->size++;
    }
    g_array_set_size(means->rows, group_count);
}

static void accumulate_row(Aggregation *aggregation, const MetricRow *row)
{
    const MetricCell *cells = metric_row_get_cells(aggregation->table, row);
    for (const MetricCell *cell = cells; cell < cells + row->cell_count; cell++) {
        Accumulator *accumulator = &aggregation->accumulators[cell->column];
        if (!accumulator->is_present)
            g_array_append_val(aggregation->present_columns, cell->column);
        accumulator->is_present = true;
        accumulator->current_count += cell->count;
        if (!isfinite(cell->value))
            continue;
        long double deviation = cell->value - accumulator->mean;
        accumulator->mean += deviation / ++accumulator->finite_count;
        accumulator->squared_deviations += deviation * (cell->value - accumulator->mean);
    }
}

static void compute_group(Aggregation *aggregation, uint32_t index)
{
    MetricTable *means = aggregation->means;
    MetricRow *group = &g_array_index(means->rows, MetricRow, index);
    uint32_t outdated_count = 0;
    bool is_complete = true;
    for (int32_t i = aggregation->first_members[index]; i != NO_ROW; i = aggregation->next_members[i]) {
        const MetricRow *row = metric_table_get_row(aggregation->table, (uint32_t)i);
        accumulate_row(aggregation, row);
        outdated_count += row->status == METRIC_ROW_OUTDATED;
        is_complete &= row->status == METRIC_ROW_CURRENT;
    }
    group->first_cell = means->cells->len;
    group->cell_count = aggregation->present_columns->len;
    for (guint i = 0; i < group->cell_count; i++) {
        uint32_t column = g_array_index(aggregation->present_columns, uint32_t, i);
        Accumulator *accumulator = &aggregation->accumulators[column];
        uint32_t count = accumulator->finite_count;
        MetricCell cell = {column, accumulator->current_count, count ? (double)accumulator->mean : NAN};
        double deviation = count > 1 ? (double)sqrtl(accumulator->squared_deviations / (count - 1)) : NAN;
        g_array_append_val(means->cells, cell);
        g_array_append_val(means->deviations, deviation);
        is_complete &= cell.count == group->size;
        *accumulator = (Accumulator){0};
    }
    g_array_set_size(aggregation->present_columns, 0);
    group->status = is_complete                     ? METRIC_ROW_CURRENT
                    : outdated_count == group->size ? METRIC_ROW_OUTDATED
                                                    : METRIC_ROW_INCOMPLETE;
}

MetricTable *metric_table_compute_means(MetricTable *table, const char *const *pooled_names, GError **err)
{
    g_autoptr(MetricTable) means = metric_table_new(table);
    means->deviations = g_array_new(FALSE, FALSE, sizeof(double));
    means->pooled_names = g_strjoinv(", ", (char **)pooled_names);
    g_ptr_array_extend(means->metric_names, table->metric_names, NULL, NULL);
    g_autofree uint32_t *source_params = g_new0(uint32_t, table->param_names->len + 1);
    g_autofree int32_t *first_members = g_new0(int32_t, table->rows->len + 1);
    g_autofree int32_t *next_members = g_new0(int32_t, table->rows->len + 1);
    g_autofree Accumulator *accumulators = g_new0(Accumulator, table->metric_names->len + 1);
    g_autoptr(GArray) present_columns = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Aggregation aggregation = {table,         means,        source_params, false,
                               first_members, next_members, accumulators,  present_columns};
    if (!choose_params(&aggregation, pooled_names, err))
        return NULL;
    assign_groups(&aggregation);
    for (guint i = 0; i < means->rows->len; i++)
        compute_group(&aggregation, i);
    return g_steal_pointer(&means);
}
