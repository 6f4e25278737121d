/* The plots `front` and `parallel`: Pareto fronts, with the solutions that were chosen from them. */
#include "tasks/plots/curve.h"

#include <math.h>

enum { MAX_THICK_LINE_COUNT = 30 };

typedef struct {
    PlotData *plot_data;
    GPtrArray *objectives;
    const Column *solution_column; /* NULL with no solutions */
    GPtrArray *solution_labels;    /* the labels that only solutions have, such as the method */
    bool is_parallel;
    double *minimum, *maximum; /* of each objective */
} FrontPlot;

static bool is_solution_row(const FrontPlot *front_plot, uint32_t row)
{
    return front_plot->solution_column && column_get_code(front_plot->solution_column, row) != 0;
}

static char *format_tooltip(const FrontPlot *front_plot, uint32_t row)
{
    g_autofree char *name = plot_data_format_full_name(front_plot->plot_data, row);
    g_autofree char *solution_name = labels_format_values(front_plot->solution_labels, row);
    GString *tooltip = g_string_new(name);
    if (is_solution_row(front_plot, row))
        g_string_append_printf(tooltip, "%schosen%s%s", tooltip->len ? "\n" : "", *solution_name ? ": " : "",
                               solution_name);
    for (guint i = 0; i < front_plot->objectives->len; i++) {
        const Column *objective = front_plot->objectives->pdata[i];
        g_string_append_printf(tooltip, "%s%s: %.6g", tooltip->len ? "\n" : "", objective->name,
                               column_get_number(objective, row));
    }
    return g_string_free(tooltip, FALSE);
}

static void draw_parallel_line(const FrontPlot *front_plot, Panel *panel, MarkKind kind, guint series,
                               uint32_t row)
{
    g_autofree Point *points = g_new(Point, front_plot->objectives->len);
    for (guint i = 0; i < front_plot->objectives->len; i++) {
        double span = front_plot->maximum[i] - front_plot->minimum[i],
               value = column_get_number(front_plot->objectives->pdata[i], row);
        points[i] = (Point){i, span > 0 ? (value - front_plot->minimum[i]) / span : 0.5};
    }
    g_autofree char *tooltip = format_tooltip(front_plot, row);
    panel_add_mark(panel, kind, series, points, front_plot->objectives->len, tooltip);
}

/* A solution's series is named after its decision rule and its front, and uses the front's colour. */
static guint add_solution_series(const FrontPlot *front_plot, uint32_t row, MarkKind kind)
{
    Figure *figure = front_plot->plot_data->context->figure;
    g_autofree char *solution_name = labels_format_values(front_plot->solution_labels, row);
    g_autofree char *front_name = plot_data_format_series_name(front_plot->plot_data, row);
    if (!*front_name)
        return figure_intern_series(figure, *solution_name ? solution_name : "chosen", kind);
    guint front = plot_data_intern_series(front_plot->plot_data, row,
                                          front_plot->is_parallel ? MARK_WHISKER : MARK_POINTS);
    g_autofree char *name = g_strdup_printf("%s (%s)", *solution_name ? solution_name : "chosen", front_name);
    guint index = figure_intern_series(figure, name, kind);
    Series *series = (Series *)figure->series->data;
    series[index].front_style = 1 + series[front].style;
    return index;
}

static void draw_solution(const FrontPlot *front_plot, Panel *panel, uint32_t row)
{
    MarkKind kind = front_plot->is_parallel ? MARK_SELECTED_LINE : MARK_SELECTED;
    guint series = add_solution_series(front_plot, row, kind);
    if (front_plot->is_parallel) {
        draw_parallel_line(front_plot, panel, kind, series, row);
        return;
    }
    g_autofree char *tooltip = format_tooltip(front_plot, row);
    Point position = {column_get_number(front_plot->objectives->pdata[0], row),
                      column_get_number(front_plot->objectives->pdata[1], row)};
    panel_add_mark(panel, kind, series, &position, 1, tooltip);
}

static void draw_front(const FrontPlot *front_plot, Panel *panel, const Rows *rows)
{
    uint32_t first_row = rows_get_row(rows, 0);
    guint series = plot_data_intern_series(front_plot->plot_data, first_row,
                                           front_plot->is_parallel ? MARK_WHISKER : MARK_POINTS);
    for (guint position = 0; front_plot->is_parallel && position < rows->len; position++)
        draw_parallel_line(front_plot, panel,
                           front_plot->plot_data->rows->len > MAX_THICK_LINE_COUNT ? MARK_THIN_LINE
                                                                                   : MARK_WHISKER,
                           series, rows_get_row(rows, position));
    if (front_plot->is_parallel)
        return;
    g_autoptr(GArray) points =
        curve_collect_points(rows, front_plot->objectives->pdata[0], front_plot->objectives->pdata[1], true);
    g_autofree char *name = plot_data_format_full_name(front_plot->plot_data, first_row);
    /* A projection of more than two objectives is not monotonic, so its points are not connected. */
    if (front_plot->plot_data->design->measured->len == 2)
        panel_add_mark(panel, MARK_THIN_LINE, series, (const Point *)points->data, points->len, NULL);
    panel_add_mark(panel, MARK_POINTS, series, (const Point *)points->data, points->len, name);
}

static void draw_parallel_axes(const FrontPlot *front_plot, Panel *panel)
{
    panel->y.is_hidden = true;
    for (guint i = 0; i < front_plot->objectives->len; i++) {
        axis_intern_category(&panel->x, ((const Column *)front_plot->objectives->pdata[i])->name);
        g_autofree char *minimum = g_strdup_printf("%.4g", front_plot->minimum[i]);
        g_autofree char *maximum = g_strdup_printf("%.4g", front_plot->maximum[i]);
        panel_add_mark(panel, MARK_GUIDE, 0, (Point[]){{i, 0}, {i, 1}}, 2, NULL);
        panel_add_mark(panel, MARK_TEXT, 0, &(Point){i, -0.07}, 1, minimum);
        panel_add_mark(panel, MARK_TEXT, 0, &(Point){i, 1.07}, 1, maximum);
    }
}

static void draw_facet(const FrontPlot *front_plot, guint facet)
{
    const PlotData *plot_data = front_plot->plot_data;
    const Column *x = front_plot->objectives->pdata[0], *y = front_plot->objectives->pdata[1];
    Panel *panel = plot_data_add_panel(plot_data, facet, 1, front_plot->is_parallel ? "" : x->name,
                                       front_plot->is_parallel ? "" : y->name);
    const Rows *rows = plot_data->facets->pdata[facet];
    g_autoptr(Rows) points = rows_new();
    for (guint position = 0; position < rows->len; position++) {
        if (is_solution_row(front_plot, rows_get_row(rows, position)))
            draw_solution(front_plot, panel, rows_get_row(rows, position));
        else
            g_array_append_vals(points, &g_array_index(rows, uint32_t, position), 1);
    }
    g_autoptr(GPtrArray) labels = columns_merge(plot_data->design->labels, plot_data->design->pooled);
    g_autoptr(GPtrArray) runs = rows_group_by_labels(points, labels);
    for (guint i = 0; i < runs->len; i++)
        draw_front(front_plot, panel, runs->pdata[i]);
    if (front_plot->is_parallel)
        draw_parallel_axes(front_plot, panel);
}

/* Excludes the labels that only solutions have from the series, unless the setting `facet` names them. */
static GPtrArray *extract_solution_labels(PlotData *plot_data, const Column *solution_column)
{
    g_autoptr(GPtrArray) solution_only_labels = g_ptr_array_new();
    for (guint i = 0; solution_column && i < plot_data->design->labels->len; i++) {
        Column *label = plot_data->design->labels->pdata[i];
        if (column_get_code(label, 0) == 0 &&
            !names_contain(settings_get_optional_list(plot_data->design->settings, "facet"), label->name))
            g_ptr_array_add(solution_only_labels, label);
    }
    plot_data_exclude_labels(plot_data, solution_only_labels);
    return labels_select_varying(solution_only_labels, plot_data->rows, true);
}

static GPtrArray *find_objectives(const PlotData *plot_data, GError **err)
{
    bool has_x_setting = settings_get_optional_list(plot_data->design->settings, "x"),
         has_y_setting = settings_get_optional_list(plot_data->design->settings, "y");
    g_autoptr(GPtrArray) xs = plot_data_select_columns(plot_data, "x", NULL, err);
    g_autoptr(GPtrArray) ys = xs ? plot_data_select_columns(plot_data, "y", NULL, err) : NULL;
    if (!ys)
        return NULL;
    g_autoptr(GPtrArray) unnamed = columns_subtract(xs, ys);
    g_autoptr(GPtrArray) objectives = !has_x_setting && has_y_setting && ys->len > 1
                                          ? g_ptr_array_ref(ys)
                                          : columns_merge(has_x_setting ? xs : unnamed, ys);
    if (objectives->len < 2) {
        error_set(err, ERROR_INPUT, "%s has one objective; a front needs two",
                  plot_data->design->frame->first_path);
        return NULL;
    }
    return g_steal_pointer(&objectives);
}

static bool build_front_plot(PlotContext *context, GError **err)
{
    g_autoptr(PlotData) plot_data = plot_data_load(context, false, err);
    g_autoptr(GPtrArray) objectives = plot_data ? find_objectives(plot_data, err) : NULL;
    if (!objectives)
        return false;
    const Column *solution_column = data_frame_find_column(plot_data->design->frame, SOLUTION_LABEL);
    g_autoptr(GPtrArray) solution_labels = extract_solution_labels(plot_data, solution_column);
    if (!plot_data_split_series(plot_data, err))
        return false;
    g_autofree double *minimum = g_new(double, objectives->len);
    g_autofree double *maximum = g_new(double, objectives->len);
    for (guint i = 0; i < objectives->len; i++) {
        minimum[i] = maximum[i] = NAN;
        for (guint position = 0; position < plot_data->rows->len; position++) {
            minimum[i] = fmin(
                minimum[i], column_get_number(objectives->pdata[i], rows_get_row(plot_data->rows, position)));
            maximum[i] = fmax(
                maximum[i], column_get_number(objectives->pdata[i], rows_get_row(plot_data->rows, position)));
        }
    }
    FrontPlot front_plot = {plot_data,
                            objectives,
                            solution_column,
                            solution_labels,
                            context->plot == &plot_parallel || objectives->len > 2,
                            minimum,
                            maximum};
    for (guint facet = 0; facet < plot_data->facets->len; facet++)
        draw_facet(&front_plot, facet);
    g_autofree char *pooled = plot_data_format_pooled_name(plot_data);
    if (pooled && g_str_equal(context->input, "front"))
        context->figure->footnote = g_strdup_printf("One front for each %s.", pooled);
    return true;
}

const Plot plot_front = {
    .variant = {.name = "front",
                .help = "Pareto fronts and the chosen solutions; parallel past two objectives"},
    .heading = "Pareto fronts",
    .inputs = CHOICES("front", "data"),
    .marks_solutions = true,
    .build = build_front_plot,
};

const Plot plot_parallel = {
    .variant = {.name = "parallel", .help = "a line for each row, across an axis for each column"},
    .heading = "Parallel coordinates",
    .inputs = CHOICES("front", TABULAR_INPUTS),
    .marks_solutions = true,
    .build = build_front_plot,
};
