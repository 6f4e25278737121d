/* metric_table.h: a row of params and metrics for each instance, and means over some of the params. Rows are
 * sparse, as the tasks of a workflow have different metrics. */
#pragma once

#include "support/metrics/metric_set.h"

typedef enum {
    METRIC_ROW_CURRENT,
    METRIC_ROW_OUTDATED, /* its values are from a result that would be replaced by a run */
    METRIC_ROW_MISSING,
    METRIC_ROW_FAILED,
    METRIC_ROW_MALFORMED,
    METRIC_ROW_INCOMPLETE, /* some of its means lack a value */
    METRIC_ROW_STATUS_COUNT,
} MetricRowStatus;

extern const char *const metric_row_status_names[METRIC_ROW_STATUS_COUNT];

typedef struct {
    uint32_t column;
    uint32_t count; /* of the values that are both finite and current */
    double value;   /* in a table of means, the mean of the finite values, current or not */
} MetricCell;

typedef struct {
    const char *task, *run, *instance; /* each may be NULL; `task` and `run` are interned */
    const char **params;               /* interned, by param; NULL where the row has none */
    uint32_t param_count;              /* it has none of the later params */
    uint32_t first_cell, cell_count;
    uint32_t size; /* the number of instances */
    MetricRowStatus status;
} MetricRow;

typedef struct MetricTableBuilder MetricTableBuilder;

/* Reference-counted, and immutable once it has been built. */
typedef struct MetricTable MetricTable;
struct MetricTable {
    GPtrArray *param_names, *metric_names;
    GArray *rows, *cells;
    GArray *deviations; /* a double for each cell of a table of means; else NULL */
    char *pooled_names; /* the params that the means are over; else NULL */
    GPtrArray *warnings;
    MetricTable *source; /* owns the strings of a derived table */
    GStringChunk *strings;
    Arena arena;
};

MetricTable *metric_table_ref(MetricTable *table);
void metric_table_unref(MetricTable *table); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MetricTable, metric_table_unref)
/* An empty table that borrows the strings of `source`, which may be NULL. */
MetricTable *metric_table_new(MetricTable *source);

MetricTableBuilder *metric_table_builder_new(void);
/* Starts a row, which the next two calls fill. */
void metric_table_add_row(MetricTableBuilder *builder, const char *task, const char *run,
                          const char *instance, MetricRowStatus status);
void metric_table_set_param(MetricTableBuilder *builder, const char *name, const char *value);
/* `output` is the file's name. It, or the metric's own `file`, qualifies a name that two files of a row have.
 */
void metric_table_add_metrics(MetricTableBuilder *builder, const char *output, const MetricSet *set);
/* Marks the row, whose other files still count. `location` is the directory of the file that `error` names.
 */
void metric_table_mark_malformed(MetricTableBuilder *builder, const char *location, const GError *error);
void metric_table_add_warning(MetricTableBuilder *builder, const char *message);
/* Frees the builder. A task without any metric loses its rows. */
MetricTable *metric_table_builder_finish(MetricTableBuilder *builder);

/* Each list ends in NULL. A zeroed query selects the table as it is. */
typedef struct {
    const char *const *metrics;   /* glob patterns; NULL for all */
    const char *const *filters;   /* conditions such as "model=knn" and "loss<0.5", all of which must hold */
    const char *const *mean_over; /* params, or "run" */
    const char *sort;             /* a metric or a param */
    bool is_descending;
} MetricQuery;

/* Conditions apply to the means. Rows whose sort value is NaN, infinite, outdated or incomplete come last. */
MetricTable *metric_table_query(MetricTable *table, const MetricQuery *query, GError **err);

static inline const MetricRow *metric_table_get_row(const MetricTable *table, uint32_t row)
{
    return &g_array_index(table->rows, MetricRow, row);
}

static inline const MetricCell *metric_row_get_cells(const MetricTable *table, const MetricRow *row)
{
    return &g_array_index(table->cells, MetricCell, row->first_cell);
}

static inline const char *metric_row_get_param(const MetricRow *row, uint32_t param)
{
    return param < row->param_count ? row->params[param] : NULL;
}

/* NULL if the row has no such metric. */
const MetricCell *metric_row_find_cell(const MetricTable *table, const MetricRow *row, uint32_t column);

/* Whether the value may be compared with others: it is finite and current, for each of the row's instances.
 */
static inline bool metric_cell_is_complete(const MetricCell *cell, const MetricRow *row)
{
    return cell && cell->count == row->size;
}
