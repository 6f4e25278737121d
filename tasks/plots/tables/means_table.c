#include "tasks/plots/tables/means_table.h"

#include "tasks/plots/tables/significance_marks.h"

#include <math.h>

int table_get_decimal_count(const PlotContext *context, double max_magnitude)
{
    const Settings *settings = task_get_settings(context->task);
    return settings_has_value(settings, "digits") ? (int)settings_get_int(settings, "digits")
                                                  : choose_decimal_count(max_magnitude);
}

/* Maps groups to cells: the category is the row, and the series is the column under each metric. */
typedef struct {
    const PlotData *plot_data;
    Axis rows, columns;
    Rows *first_rows;
    bool has_best, has_tests, has_all_directions, has_incomplete_means;
    GPtrArray *scope; /* the labels within whose values means are compared, for the last metric */
} Grid;

static void grid_clear(Grid *grid)
{
    g_clear_pointer(&grid->rows.categories, g_ptr_array_unref);
    g_clear_pointer(&grid->columns.categories, g_ptr_array_unref);
    g_array_unref(grid->first_rows);
    g_clear_pointer(&grid->scope, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grid, grid_clear)

static void locate_cell(Grid *grid, uint32_t first_row, guint *row, guint *column)
{
    g_autofree char *category = plot_data_format_category_name(grid->plot_data, first_row);
    g_autofree char *series = plot_data_format_series_name(grid->plot_data, first_row);
    *row = axis_intern_category(&grid->rows, category);
    *column = axis_intern_category(&grid->columns, series);
    if (*row == grid->first_rows->len)
        g_array_append_val(grid->first_rows, first_row);
}

/* Returns the number of labels that get their own column: 0 if any row lacks one. */
static guint count_label_columns(const Grid *grid)
{
    const GPtrArray *labels = grid->plot_data->category_labels;
    for (guint i = 0; i < labels->len; i++)
        for (guint row = 0; row < grid->first_rows->len; row++)
            if (column_get_code(labels->pdata[i], rows_get_row(grid->first_rows, row)) == 0)
                return 0;
    return labels->len;
}

static void add_columns_and_rows(const Grid *grid, const GPtrArray *metric_estimates, DisplayTable *table)
{
    const GPtrArray *labels = grid->plot_data->category_labels, *series = grid->columns.categories;
    guint label_column_count = count_label_columns(grid);
    for (guint i = 0; i < MAX(label_column_count, 1); i++)
        display_table_add_column(table, "",
                                 label_column_count ? ((const Column *)labels->pdata[i])->name : "group");
    for (guint m = 0; m < metric_estimates->len; m++) {
        const char *metric = ((const Estimates *)metric_estimates->pdata[m])->metric;
        for (guint s = 0; s < series->len; s++)
            display_table_add_column(table, grid->plot_data->series_labels->len ? metric : "",
                                     grid->plot_data->series_labels->len ? series->pdata[s] : metric);
    }
    for (guint row = 0; row < grid->first_rows->len; row++) {
        for (guint i = 0; i < MAX(label_column_count, 1); i++)
            display_table_add_text(
                table, label_column_count
                           ? column_get_text(labels->pdata[i], rows_get_row(grid->first_rows, row))
                           : grid->rows.categories->pdata[row]);
        for (guint i = 0; i < metric_estimates->len * series->len; i++)
            display_table_add_number(table, NAN, 0);
    }
}

static char *format_interval(const Interval *interval, const char *style, int decimals)
{
    if (g_str_equal(style, "sd"))
        return isnan(interval->sd) ? NULL : g_strdup_printf("± %.*f", decimals, interval->sd);
    if (isnan(interval->low) || g_str_equal(style, "mean"))
        return NULL;
    if (g_str_equal(style, "plus-minus"))
        return g_strdup_printf("± %.*f", decimals,
                               MAX(interval->high - interval->mean, interval->mean - interval->low));
    return g_strdup_printf("[%.*f, %.*f]", decimals, interval->low, decimals, interval->high);
}

static bool is_set_in_all_rows(const Column *label, const Rows *first_rows)
{
    for (guint i = 0; i < first_rows->len; i++)
        if (column_get_code(label, rows_get_row(first_rows, i)) == 0)
            return false;
    return true;
}

/* Means are comparable within a data set or a family of tests; otherwise within one column. */
static GPtrArray *choose_scope(const PlotData *plot_data, const Rows *first_rows,
                               const SignificanceMarks *significance)
{
    g_autoptr(GPtrArray) varying = labels_select_varying(plot_data->design->labels, first_rows, true);
    GPtrArray *scope = g_ptr_array_new();
    for (int by_column = 0; by_column <= 1 && scope->len == 0; by_column++) {
        for (guint i = 0; i < varying->len; i++) {
            Column *label = varying->pdata[i];
            bool is_scope =
                by_column ? g_ptr_array_find(plot_data->series_labels, label, NULL) && varying->len > 1
                          : names_contain(CHOICES("data", "dataset", "data_set", "ratings"), label->name) ||
                                (significance && significance_marks_is_within_label(significance, label));
            if (is_scope && is_set_in_all_rows(label, first_rows))
                g_ptr_array_add(scope, label);
        }
    }
    return scope;
}

static Cell *get_cell(Grid *grid, DisplayTable *table, guint first_column, uint32_t first_row)
{
    guint row = 0, column = 0;
    locate_cell(grid, first_row, &row, &column);
    return &g_array_index(table->cells, Cell, row * table->headers->len + first_column + column);
}

static guint find_best_group(const Estimates *estimates)
{
    const Interval *intervals = (const Interval *)estimates->intervals->data;
    double sign = estimates->direction == DIRECTION_MINIMIZE ? -1 : 1;
    guint best = 0;
    for (guint i = 1; i < estimates->first_rows->len; i++)
        if (!intervals[i].missing_count &&
            (intervals[best].missing_count || sign * intervals[i].mean > sign * intervals[best].mean))
            best = i;
    return best;
}

/* Returns false if no two of the groups were tested. */
static bool mark_significance(Grid *grid, const Estimates *estimates, const SignificanceMarks *significance,
                              DisplayTable *table, guint first_column)
{
    g_autofree SignificanceMark *marks = g_new0(SignificanceMark, estimates->first_rows->len + 1);
    if (!significance ||
        !significance_marks_assign(significance, estimates, find_best_group(estimates), marks))
        return false;
    for (guint i = 0; i < estimates->first_rows->len; i++)
        get_cell(grid, table, first_column, rows_get_row(estimates->first_rows, i))->significance = marks[i];
    grid->has_tests = true;
    return true;
}

/* Fills the cells of groups that are comparable with each other. */
static void fill_cells(Grid *grid, const Estimates *estimates, DisplayTable *table, guint first_column)
{
    const PlotContext *context = grid->plot_data->context;
    const Interval *intervals = (const Interval *)estimates->intervals->data;
    guint count = estimates->first_rows->len, best = find_best_group(estimates);
    double max_magnitude = 0;
    for (guint i = 0; i < count; i++)
        max_magnitude = fmax(max_magnitude, fabs(intervals[i].mean));
    int decimals = table_get_decimal_count(context, max_magnitude);
    for (guint i = 0; i < count; i++) {
        Cell *cell = get_cell(grid, table, first_column, rows_get_row(estimates->first_rows, i));
        g_free(cell->text);
        g_free(cell->detail);
        if (intervals[i].missing_count) {
            cell->text = g_strdup_printf("(%.*f)", decimals, intervals[i].mean);
            cell->detail =
                g_strdup_printf("n = %zu/%zu", intervals[i].n, intervals[i].n + intervals[i].missing_count);
            grid->has_incomplete_means = true;
            continue;
        }
        cell->text = g_strdup_printf("%.*f", decimals, intervals[i].mean);
        cell->detail =
            format_interval(&intervals[i], plot_context_get_setting(context, "cell", "interval"), decimals);
        cell->is_bold = count > 1 && estimates->direction != DIRECTION_UNKNOWN &&
                        intervals[i].mean == intervals[best].mean;
        grid->has_best |= cell->is_bold;
    }
}

static void fill_metric_columns(Grid *grid, const Estimates *estimates, const SignificanceMarks *significance,
                                DisplayTable *table, guint first_column)
{
    grid->has_all_directions &= estimates->direction != DIRECTION_UNKNOWN;
    g_clear_pointer(&grid->scope, g_ptr_array_unref);
    grid->scope = choose_scope(grid->plot_data, estimates->first_rows, significance);
    g_autoptr(GPtrArray) families = rows_group_by_labels(estimates->first_rows, grid->scope);
    bool is_tested = false;
    for (guint f = 0; f < families->len; f++) {
        g_autoptr(Rows) first_rows = rows_new();
        g_autoptr(GArray) intervals = g_array_new(FALSE, FALSE, sizeof(Interval));
        for (guint i = 0; i < estimates->first_rows->len; i++) {
            if (rows_have_equal_labels(grid->scope, rows_get_row(estimates->first_rows, i),
                                       rows_get_row(families->pdata[f], 0))) {
                g_array_append_val(first_rows, g_array_index(estimates->first_rows, uint32_t, i));
                g_array_append_val(intervals, g_array_index(estimates->intervals, Interval, i));
            }
        }
        Estimates family = *estimates;
        family.first_rows = first_rows;
        family.intervals = intervals;
        fill_cells(grid, &family, table, first_column);
        is_tested |= mark_significance(grid, &family, significance, table, first_column);
    }
    if (!is_tested) /* the tests may compare one column with another */
        mark_significance(grid, estimates, significance, table, first_column);
}

static char *format_deviation_footnote(const GPtrArray *metric_estimates)
{
    size_t min_count = SIZE_MAX, max_count = 0;
    for (guint m = 0; m < metric_estimates->len; m++) {
        const GArray *intervals = ((const Estimates *)metric_estimates->pdata[m])->intervals;
        for (guint i = 0; i < intervals->len; i++) {
            min_count = MIN(min_count, g_array_index(intervals, Interval, i).n);
            max_count = MAX(max_count, g_array_index(intervals, Interval, i).n);
        }
    }
    return max_count == 0 ? g_strdup("Mean ± standard deviation.")
           : min_count == max_count
               ? g_strdup_printf("Mean ± standard deviation of %zu values.", max_count)
               : g_strdup_printf("Mean ± standard deviation of %zu to %zu values.", min_count, max_count);
}

static char *format_footnote(const Grid *grid, const GPtrArray *metric_estimates,
                             const SignificanceMarks *significance)
{
    bool shows_intervals =
        estimates_have_intervals(metric_estimates) &&
        !g_str_equal(plot_context_get_setting(grid->plot_data->context, "cell", ""), "mean");
    g_autofree char *means =
        shows_intervals && g_str_equal(plot_context_get_setting(grid->plot_data->context, "cell", ""), "sd")
            ? format_deviation_footnote(metric_estimates)
            : estimates_format_footnote(grid->plot_data, shows_intervals);
    GString *footnote = g_string_new(means);
    for (guint m = 0; shows_intervals && m < metric_estimates->len; m++) {
        const char *metric = ((const Estimates *)metric_estimates->pdata[m])->metric;
        if (metric_spec_is_aggregate_name(metric))
            g_string_append_printf(footnote, " %s has one value for each fold, not for each user.", metric);
    }
    if (grid->has_incomplete_means)
        g_string_append(footnote, " A mean in parentheses lacks some values.");
    if (grid->has_best) {
        g_string_append(footnote, " The best");
        for (guint i = 0; i < grid->scope->len; i++)
            g_string_append_printf(footnote, " %s %s", i ? "and" : "for each",
                                   ((const Column *)grid->scope->pdata[i])->name);
        g_string_append(footnote, " is in bold.");
    }
    g_autofree char *marks_footnote =
        grid->has_tests ? significance_marks_format_footnote(significance, grid->has_all_directions)
                        : g_strdup("");
    g_string_append_printf(footnote, " %s", marks_footnote);
    return g_strstrip(g_string_free(footnote, FALSE));
}

static bool add_facet_table(const PlotData *plot_data, guint facet, const SignificanceMarks *significance,
                            GError **err)
{
    g_autoptr(GPtrArray) metric_estimates = estimates_collect_facet(plot_data, facet, err);
    if (!metric_estimates || metric_estimates->len == 0)
        return metric_estimates != NULL;
    g_auto(Grid) grid = {.plot_data = plot_data, .first_rows = rows_new(), .has_all_directions = true};
    for (guint m = 0; m < metric_estimates->len; m++) {
        const Estimates *estimates = metric_estimates->pdata[m];
        g_autoptr(GHashTable) occupied_cells = g_hash_table_new(NULL, NULL);
        for (guint i = 0, row = 0, column = 0; i < estimates->first_rows->len; i++) {
            locate_cell(&grid, rows_get_row(estimates->first_rows, i), &row, &column);
            if (!g_hash_table_add(occupied_cells, GSIZE_TO_POINTER(((gsize)row << 16 | column) + 1)))
                return fail(err,
                            "two groups map to the cell of '%s' for %s; add a label that distinguishes them",
                            (const char *)grid.rows.categories->pdata[row], estimates->metric);
        }
    }
    g_assert(grid.rows.categories && grid.columns.categories); /* each metric has at least one group */
    g_autofree char *caption = plot_data_format_facet_name(plot_data, facet);
    DisplayTable *table = display_tables_add_table(plot_data->context->tables, caption);
    table->bold_meaning = "best";
    add_columns_and_rows(&grid, metric_estimates, table);
    for (guint m = 0; m < metric_estimates->len; m++)
        fill_metric_columns(&grid, metric_estimates->pdata[m], significance, table,
                            table->headers->len - (metric_estimates->len - m) * grid.columns.categories->len);
    g_free(table->footnote);
    table->footnote = format_footnote(&grid, metric_estimates, significance);
    return true;
}

bool means_table_build(PlotContext *context, GError **err)
{
    g_autoptr(PlotData) plot_data = estimates_load_data(context, err);
    g_autoptr(SignificanceMarks) significance = NULL;
    if (!plot_data || (task_get_gathered_input(context->task, "tests")->count &&
                       !(significance = significance_marks_read(plot_data, err))))
        return false;
    for (guint facet = 0; facet < plot_data->facets->len; facet++)
        if (!add_facet_table(plot_data, facet, significance, err))
            return false;
    return context->tables->len || fail(err, "the input '%s' has no values to show", context->input);
}
