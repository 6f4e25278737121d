#include "support/metrics/metric_table.h"

#include <math.h>
#include <string.h>

enum { MAX_WARNING_COUNT = 20 };

const char *const metric_row_status_names[] = {"current", "outdated",  "missing",
                                               "failed",  "malformed", "incomplete"};

/* What the columns of one metric name, from any file, have in common. */
typedef struct {
    const char *name;
    uint32_t last_row; /* from 1 */
    bool is_ambiguous; /* one row has it in two files */
} MetricName;

typedef struct {
    MetricName *name;
    const char *source;
    uint32_t index;
    bool has_value; /* other than null */
} SourceColumn;

struct MetricTableBuilder {
    MetricTable *table;
    GHashTable *param_indexes;
    GHashTable *names;   /* MetricName */
    GHashTable *sources; /* by file, a table of its SourceColumns by name */
    GPtrArray *columns;
    GPtrArray *row_params; /* of the row being built */
    size_t warning_count;
    Arena arena;
};

MetricTable *metric_table_new(MetricTable *source)
{
    MetricTable *table = g_atomic_rc_box_new0(MetricTable);
    table->param_names = g_ptr_array_new();
    table->metric_names = g_ptr_array_new();
    table->rows = g_array_new(FALSE, FALSE, sizeof(MetricRow));
    table->cells = g_array_sized_new(FALSE, FALSE, sizeof(MetricCell), 1);
    table->warnings = source ? g_ptr_array_ref(source->warnings) : g_ptr_array_new_with_free_func(g_free);
    table->source = source ? metric_table_ref(source) : NULL;
    table->strings = g_string_chunk_new(16 << 10);
    return table;
}

MetricTable *metric_table_ref(MetricTable *table)
{
    return g_atomic_rc_box_acquire(table);
}

static void table_clear(gpointer data)
{
    MetricTable *table = data;
    g_ptr_array_unref(table->param_names);
    g_ptr_array_unref(table->metric_names);
    g_array_unref(table->rows);
    g_array_unref(table->cells);
    g_clear_pointer(&table->deviations, g_array_unref);
    g_free(table->pooled_names);
    g_ptr_array_unref(table->warnings);
    metric_table_unref(table->source);
    g_string_chunk_free(table->strings);
    arena_clear(&table->arena);
}

void metric_table_unref(MetricTable *table)
{
    if (table)
        g_atomic_rc_box_release_full(table, table_clear);
}

const MetricCell *metric_row_find_cell(const MetricTable *table, const MetricRow *row, uint32_t column)
{
    const MetricCell *cells = metric_row_get_cells(table, row);
    for (uint32_t i = 0; i < row->cell_count; i++)
        if (cells[i].column == column)
            return &cells[i];
    return NULL;
}

MetricTableBuilder *metric_table_builder_new(void)
{
    MetricTableBuilder *builder = g_new(MetricTableBuilder, 1);
    *builder = (MetricTableBuilder){
        .table = metric_table_new(NULL),
        .param_indexes = g_hash_table_new(g_str_hash, g_str_equal),
        .names = g_hash_table_new(g_str_hash, g_str_equal),
        .sources = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref),
        .columns = g_ptr_array_new(),
        .row_params = g_ptr_array_new()};
    return builder;
}

static char *intern_string(MetricTable *table, const char *text)
{
    return text ? g_string_chunk_insert_const(table->strings, text) : NULL;
}

static MetricRow *get_last_row(const MetricTable *table)
{
    return &g_array_index(table->rows, MetricRow, table->rows->len - 1);
}

static void finish_row(MetricTableBuilder *builder)
{
    if (builder->table->rows->len == 0)
        return;
    MetricRow *row = get_last_row(builder->table);
    row->param_count = builder->row_params->len;
    row->params =
        arena_copy(&builder->table->arena, builder->row_params->pdata, row->param_count * sizeof(char *));
    g_ptr_array_set_size(builder->row_params, 0);
}

void metric_table_add_row(MetricTableBuilder *builder, const char *task, const char *run,
                          const char *instance, MetricRowStatus status)
{
    MetricTable *table = builder->table;
    finish_row(builder);
    MetricRow row = {.task = intern_string(table, task),
                     .run = intern_string(table, run),
                     .instance = arena_strdup(&table->arena, instance),
                     .first_cell = table->cells->len,
                     .size = 1,
                     .status = status};
    g_array_append_val(table->rows, row);
}

void metric_table_set_param(MetricTableBuilder *builder, const char *name, const char *value)
{
    MetricTable *table = builder->table;
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(builder->param_indexes, name)); /* from 1 */
    if (!number) {
        g_ptr_array_add(table->param_names, intern_string(table, name));
        number = table->param_names->len;
        g_hash_table_insert(builder->param_indexes, table->param_names->pdata[number - 1],
                            GUINT_TO_POINTER(number));
    }
    if (builder->row_params->len < number)
        g_ptr_array_set_size(builder->row_params, (gint)number);
    builder->row_params->pdata[number - 1] = intern_string(table, value);
}

static SourceColumn *intern_column(MetricTableBuilder *builder, const char *source, const char *name)
{
    GHashTable *columns = g_hash_table_lookup(builder->sources, source);
    if (!columns) {
        columns = g_hash_table_new(g_str_hash, g_str_equal);
        g_hash_table_insert(builder->sources, intern_string(builder->table, source), columns);
    }
    SourceColumn *column = g_hash_table_lookup(columns, name);
    if (column)
        return column;
    MetricName *shared_name = g_hash_table_lookup(builder->names, name);
    if (!shared_name) {
        shared_name = ARENA_NEW(&builder->arena, MetricName, 1);
        shared_name->name = intern_string(builder->table, name);
        g_hash_table_insert(builder->names, (char *)shared_name->name, shared_name);
    }
    column = ARENA_NEW(&builder->arena, SourceColumn, 1);
    *column =
        (SourceColumn){shared_name, intern_string(builder->table, source), builder->columns->len, false};
    g_hash_table_insert(columns, (char *)shared_name->name, column);
    g_ptr_array_add(builder->columns, column);
    return column;
}

/* The single number in accuracy.txt is called "accuracy". Returns NULL for a file of another format. */
static char *get_plain_file_stem(const char *file)
{
    if (metric_format_from_name(file) != METRIC_FORMAT_PLAIN)
        return NULL;
    char *stem = g_path_get_basename(file);
    stem[strcspn(stem, ".")] = '\0';
    return stem;
}

void metric_table_add_metrics(MetricTableBuilder *builder, const char *output, const MetricSet *set)
{
    MetricTable *table = builder->table;
    MetricRow *row = get_last_row(table);
    for (size_t i = 0; i < set->count; i++) {
        const Metric *metric = &set->metrics[i];
        const char *file = metric->file ? metric->file : output;
        g_autofree char *stem = g_str_equal(metric->name, "value") ? get_plain_file_stem(file) : NULL;
        SourceColumn *column = intern_column(builder, file, stem ? stem : metric->name);
        column->has_value |= !metric->is_null;
        column->name->is_ambiguous |= column->name->last_row == table->rows->len;
        column->name->last_row = table->rows->len;
        MetricCell cell = {column->index, row->status != METRIC_ROW_OUTDATED && isfinite(metric->value),
                           metric->value};
        g_array_append_val(table->cells, cell);
        row->cell_count++;
    }
}

void metric_table_add_warning(MetricTableBuilder *builder, const char *message)
{
    if (builder->warning_count++ < MAX_WARNING_COUNT)
        g_ptr_array_add(builder->table->warnings, g_strdup(message));
}

void metric_table_mark_malformed(MetricTableBuilder *builder, const char *location, const GError *error)
{
    MetricRow *row = get_last_row(builder->table);
    row->status = row->status == METRIC_ROW_CURRENT ? METRIC_ROW_MALFORMED : row->status;
    g_autofree char *message = g_strconcat(location, *location ? "/" : "", error->message, NULL);
    metric_table_add_warning(builder, message);
}

/* Scripts often copy their settings into their metrics. */
static bool repeats_param(const MetricTable *table, uint32_t column, uint32_t param)
{
    for (guint i = 0; i < table->rows->len; i++) {
        const MetricRow *row = metric_table_get_row(table, i);
        const MetricCell *cell = metric_row_find_cell(table, row, column);
        const char *text = metric_row_get_param(row, param);
        double number = 0;
        if (cell && (!text || !metric_parse_number(text, strlen(text), &number) || number != cell->value))
            return false;
    }
    return true;
}

/* Returns NULL for a column that is left out. */
static const char *choose_column_name(const MetricTableBuilder *builder, const SourceColumn *column)
{
    const char *name = column->name->name;
    guint param_number = GPOINTER_TO_UINT(g_hash_table_lookup(builder->param_indexes, name));
    if (!column->has_value ||
        (param_number && repeats_param(builder->table, column->index, param_number - 1)))
        return NULL;
    if (!column->name->is_ambiguous && !param_number)
        return name;
    g_autofree char *qualified_name = g_strconcat(column->source, ":", name, NULL);
    return intern_string(builder->table, qualified_name);
}

/* Returns the final column for each of the builder's, or UINT32_MAX. */
static uint32_t *assign_columns(const MetricTableBuilder *builder)
{
    GPtrArray *names = builder->table->metric_names;
    uint32_t *final_columns = g_new(uint32_t, builder->columns->len + 1);
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < builder->columns->len; i++) {
        char *name = (char *)choose_column_name(builder, builder->columns->pdata[i]);
        if (name && !g_hash_table_contains(numbers, name)) {
            g_ptr_array_add(names, name);
            g_hash_table_insert(numbers, name, GUINT_TO_POINTER(names->len));
        }
        final_columns[i] = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name)) - 1;
    }
    return final_columns;
}

static void compact_table(MetricTable *table, const uint32_t *final_columns)
{
    g_autoptr(GHashTable) measured_tasks = g_hash_table_new(NULL, NULL);
    MetricRow *rows = (MetricRow *)table->rows->data;
    MetricCell *cells = (MetricCell *)table->cells->data;
    uint32_t cell_count = 0, row_count = 0;
    for (guint i = 0; i < table->rows->len; i++) {
        uint32_t start = rows[i].first_cell, end = start + rows[i].cell_count;
        rows[i].first_cell = cell_count;
        for (uint32_t k = start; k < end; k++)
            if (final_columns[cells[k].column] != UINT32_MAX)
                cells[cell_count++] =
                    (MetricCell){final_columns[cells[k].column], cells[k].count, cells[k].value};
        rows[i].cell_count = cell_count - rows[i].first_cell;
        if (rows[i].cell_count || rows[i].status == METRIC_ROW_MALFORMED)
            g_hash_table_add(measured_tasks, (char *)rows[i].task);
        else if (rows[i].status == METRIC_ROW_CURRENT)
            rows[i].status = METRIC_ROW_MISSING;
    }
    for (guint i = 0; i < table->rows->len; i++)
        if (g_hash_table_contains(measured_tasks, rows[i].task))
            rows[row_count++] = rows[i];
    g_array_set_size(table->cells, cell_count);
    g_array_set_size(table->rows, row_count);
}

MetricTable *metric_table_builder_finish(MetricTableBuilder *builder)
{
    MetricTable *table = builder->table;
    finish_row(builder);
    g_autofree uint32_t *final_columns = assign_columns(builder);
    compact_table(table, final_columns);
    if (builder->warning_count > MAX_WARNING_COUNT)
        g_ptr_array_add(table->warnings, g_strdup_printf("%zu more files cannot be read",
                                                         builder->warning_count - MAX_WARNING_COUNT));
    g_hash_table_unref(builder->param_indexes);
    g_hash_table_unref(builder->names);
    g_hash_table_unref(builder->sources);
    g_ptr_array_unref(builder->columns);
    g_ptr_array_unref(builder->row_params);
    arena_clear(&builder->arena);
    g_free(builder);
    return table;
}
