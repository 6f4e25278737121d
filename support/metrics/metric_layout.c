#include "support/metrics/metric_layout.h"

#include "support/string_append.h"
#include "support/tables/display_table.h"

#include <math.h>

enum { MAX_DECIMALS = 12, SCIENTIFIC_NOTATION = -1 };

typedef struct {
    const char *first;
    bool is_present, is_varying;
} LabelUsage;

static void record_label(LabelUsage *usage, const char *text, bool is_first)
{
    usage->first = is_first ? text : usage->first;
    usage->is_present |= text != NULL;
    usage->is_varying |= text != usage->first;
}

static void add_column(GArray *columns, LayoutKind kind, uint32_t index, const char *name, const char *suffix)
{
    LayoutColumn column = {.kind = kind, .index = index, .name = g_strconcat(name, suffix, NULL)};
    g_array_append_val(columns, column);
}

/* The user's own names take precedence, so a param named "task" keeps that name. */
static void make_names_unique(const MetricLayout *layout)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (int pass = 0; pass < 2; pass++) {
        for (LayoutColumn *column = layout->columns; column < layout->columns + layout->column_count;
             column++) {
            if ((column->kind == LAYOUT_PARAM || column->kind == LAYOUT_VALUE) != (pass == 0))
                continue;
            while (g_hash_table_contains(names, column->name)) {
                g_autofree char *taken_name = column->name;
                column->name = g_strconcat(taken_name, "_", NULL);
            }
            g_hash_table_add(names, column->name);
        }
    }
}

static void add_metric_columns(GArray *columns, const MetricTable *table, uint32_t metric,
                               MetricOutputFormat format)
{
    const char *name = table->metric_names->pdata[metric];
    add_column(columns, LAYOUT_VALUE, metric, name, "");
    if (!table->deviations)
        return;
    add_column(columns, LAYOUT_DEVIATION, metric, name, "_sd");
    add_column(columns, LAYOUT_COUNT, metric, name, "_n");
    if (format == METRIC_OUTPUT_JSON)
        add_column(columns, LAYOUT_PARTIAL_MEAN, metric, name, "_partial");
}

void metric_layout_init(MetricLayout *layout, const MetricTable *table, const GArray *row_indexes,
                        const MetricWriteOptions *options)
{
    g_autofree LabelUsage *params = g_new0(LabelUsage, table->param_names->len + 1);
    g_autofree bool *has_metric = g_new0(bool, table->metric_names->len + 1);
    LabelUsage task = {0}, run = {0};
    bool is_json = options->format == METRIC_OUTPUT_JSON, has_status = is_json;
    for (guint position = 0; position < row_indexes->len; position++) {
        const MetricRow *row = metric_table_get_row(table, g_array_index(row_indexes, uint32_t, position));
        record_label(&task, row->task, position == 0);
        record_label(&run, row->run, position == 0);
        for (guint i = 0; i < table->param_names->len; i++)
            record_label(&params[i], metric_row_get_param(row, i), position == 0);
        for (uint32_t i = 0; i < row->cell_count; i++)
            has_metric[metric_row_get_cells(table, row)[i].column] = true;
        has_status |= row->status != METRIC_ROW_CURRENT;
    }
    GArray *columns = g_array_sized_new(FALSE, FALSE, sizeof(LayoutColumn), 1);
    if (is_json)
        add_column(columns, table->deviations ? LAYOUT_SIZE : LAYOUT_INSTANCE, 0, "instance",
                   table->deviations ? "s" : "");
    if (task.is_varying || (is_json && task.is_present))
        add_column(columns, LAYOUT_TASK, 0, "task", "");
    if (run.is_present)
        add_column(columns, LAYOUT_RUN, 0, "run", "");
    for (guint i = 0; i < table->param_names->len; i++)
        if (options->omits_constant_params ? params[i].is_varying : params[i].is_present)
            add_column(columns, LAYOUT_PARAM, i, table->param_names->pdata[i], "");
    for (guint i = 0; i < table->metric_names->len; i++)
        if (has_metric[i])
            add_metric_columns(columns, table, i, options->format);
    if (has_status)
        add_column(columns, LAYOUT_STATUS, 0, "status", "");
    *layout = (MetricLayout){.table = table,
                             .row_indexes = row_indexes,
                             .column_count = columns->len,
                             .cells = g_new0(const MetricCell *, table->metric_names->len + 1)};
    layout->columns = (LayoutColumn *)g_array_free(columns, FALSE);
    make_names_unique(layout);
}

void metric_layout_clear(MetricLayout *layout)
{
    for (uint32_t i = 0; i < layout->column_count; i++)
        g_free(layout->columns[i].name);
    g_free(layout->columns);
    g_free(layout->cells);
}

static void scatter_cells(MetricLayout *layout, bool is_set)
{
    const MetricCell *cells = layout->row ? metric_row_get_cells(layout->table, layout->row) : NULL;
    for (uint32_t i = 0; cells && i < layout->row->cell_count; i++)
        layout->cells[cells[i].column] = is_set ? &cells[i] : NULL;
}

void metric_layout_select_row(MetricLayout *layout, uint32_t position)
{
    scatter_cells(layout, false);
    layout->row = metric_table_get_row(layout->table, g_array_index(layout->row_indexes, uint32_t, position));
    scatter_cells(layout, true);
}

/* The two lowest distinct values, of a metric or of its negation. */
typedef struct {
    double first, second;
} Lowest;

typedef struct {
    Lowest lowest, negated_highest;
    double min_magnitude, max_magnitude; /* of those that are not zero */
    bool has_fraction;
} ValueRange;

static void update_lowest(Lowest *lowest, double value)
{
    if (value < lowest->first)
        *lowest = (Lowest){value, lowest->first};
    else if (value > lowest->first && value < lowest->second)
        lowest->second = value;
}

static bool is_distinct_when_rounded(Lowest values, int decimals)
{
    double scale = pow(10, decimals);
    return isinf(values.second) || nearbyint(values.first * scale) != nearbyint(values.second * scale) ||
           values.second - values.first < 1e-12 * fabs(values.first); /* a rounding error */
}

static int choose_decimals(const ValueRange *range)
{
    if (range->max_magnitude >= 1e15)
        return SCIENTIFIC_NOTATION;
    if (!range->has_fraction)
        return 0;
    int decimals =
        MAX(choose_decimal_count(range->max_magnitude), 1 - (int)floor(log10(range->min_magnitude)));
    while (decimals <= MAX_DECIMALS && !(is_distinct_when_rounded(range->lowest, decimals) &&
                                         is_distinct_when_rounded(range->negated_highest, decimals)))
        decimals++;
    return decimals > MAX_DECIMALS ? SCIENTIFIC_NOTATION : decimals;
}

static double get_deviation(const MetricTable *table, const MetricCell *cell)
{
    return g_array_index(table->deviations, double, cell - (const MetricCell *)table->cells->data);
}

void metric_layout_choose_decimals(MetricLayout *layout, int digits)
{
    const MetricTable *table = layout->table;
    g_autofree ValueRange *ranges = g_new0(ValueRange, table->metric_names->len + 1);
    for (guint i = 0; i < table->metric_names->len; i++)
        ranges[i] = (ValueRange){{INFINITY, INFINITY}, {INFINITY, INFINITY}, INFINITY, 0, false};
    for (guint position = 0; position < layout->row_indexes->len; position++) {
        const MetricRow *row =
            metric_table_get_row(table, g_array_index(layout->row_indexes, uint32_t, position));
        const MetricCell *cells = metric_row_get_cells(table, row);
        for (const MetricCell *cell = cells; cell < cells + row->cell_count; cell++) {
            ValueRange *range = &ranges[cell->column];
            if (!isfinite(cell->value))
                continue;
            if (metric_cell_is_complete(cell, row)) {
                update_lowest(&range->lowest, cell->value);
                update_lowest(&range->negated_highest, -cell->value);
            }
            if (cell->value == 0)
                continue;
            range->min_magnitude = fmin(range->min_magnitude, fabs(cell->value));
            range->max_magnitude = fmax(range->max_magnitude, fabs(cell->value));
            range->has_fraction |=
                cell->value != floor(cell->value) || (table->deviations && get_deviation(table, cell) > 0);
        }
    }
    for (LayoutColumn *column = layout->columns; column < layout->columns + layout->column_count; column++)
        if (column->kind == LAYOUT_VALUE || column->kind == LAYOUT_DEVIATION)
            column->decimals = digits >= 0 ? digits : choose_decimals(&ranges[column->index]);
}

const char *metric_layout_get_label(const MetricLayout *layout, const LayoutColumn *column)
{
    const MetricRow *row = layout->row;
    return column->kind == LAYOUT_PARAM      ? metric_row_get_param(row, column->index)
           : column->kind == LAYOUT_TASK     ? row->task
           : column->kind == LAYOUT_RUN      ? row->run
           : column->kind == LAYOUT_INSTANCE ? row->instance
                                             : metric_row_status_names[row->status];
}

bool metric_layout_get_number(const MetricLayout *layout, const LayoutColumn *column, double *number)
{
    const MetricCell *cell = layout->cells[column->index];
    if (column->kind == LAYOUT_SIZE || column->kind == LAYOUT_COUNT) {
        *number = column->kind == LAYOUT_SIZE ? layout->row->size : cell ? cell->count : 0;
        return true;
    }
    if (!cell)
        return false;
    *number = column->kind == LAYOUT_DEVIATION ? get_deviation(layout->table, cell) : cell->value;
    return !layout->table->deviations || (!isnan(*number) && metric_cell_is_complete(cell, layout->row) ==
                                                                 (column->kind != LAYOUT_PARTIAL_MEAN));
}

/* As printf's "%.*f", which is several times slower. */
static void append_fixed(GString *out, double value, int decimals)
{
    static const double scales[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12};
    double scaled = decimals <= MAX_DECIMALS ? fabs(value) * scales[decimals] : INFINITY;
    if (scaled >= 1e12 || fabs(scaled - floor(scaled) - 0.5) < 1e-3) {
        g_string_append_printf(out, "%.*f", decimals, value);
        return;
    }
    char buffer[32], *start = buffer + sizeof buffer;
    uint64_t digits = (uint64_t)(scaled + 0.5);
    for (int count = 0; digits || count <= decimals; count++, digits /= 10) {
        if (count == decimals && count > 0)
            *--start = '.';
        *--start = (char)('0' + digits % 10);
    }
    if (value < 0)
        *--start = '-';
    string_append_bytes(out, start, (size_t)(buffer + sizeof buffer - start));
}

void metric_layout_append_rounded(MetricLayout *layout, const LayoutColumn *column, GString *out)
{
    const MetricCell *cell = layout->cells[column->index];
    bool is_complete = metric_cell_is_complete(cell, layout->row);
    if (column->kind == LAYOUT_COUNT) {
        append_fixed(out, cell ? cell->count : 0, 0);
        if (!is_complete)
            append_fixed(string_append(out, "/"), layout->row->size, 0);
        return;
    }
    double value = !cell                          ? NAN
                   : column->kind == LAYOUT_VALUE ? cell->value
                                                  : get_deviation(layout->table, cell);
    if (!isfinite(value)) {
        if (cell && column->kind == LAYOUT_VALUE)
            metric_append_number(out, value);
        return;
    }
    layout->has_incomplete_cells |= !is_complete;
    string_append(out, is_complete ? "" : "(");
    if (column->decimals == SCIENTIFIC_NOTATION)
        metric_append_number(out, value);
    else
        append_fixed(out, value, column->decimals);
    string_append(out, is_complete ? "" : ")");
}
