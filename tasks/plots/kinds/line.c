/* The plots `line` and `convergence`: the mean of y at each x, with a band for its dispersion. */
#include "tasks/plots/curve.h"

#include <math.h>

enum { MAX_MARKED_POINTS = 15 };

static const ParamSpec params[] = {
    {.name = "band",
     .type = PARAM_CHOICE,
     .choices = CHOICES("range", "interval", "none"),
     .default_value = "range",
     .help = "around the mean: minimum to maximum, a 95% Student t interval, or none"},
    {0},
};

typedef struct {
    const char *band;
    GArray *mean, *low, *high; /* of Point */
    bool has_dispersion;
} LineBand;

static void add_band_point(LineBand *line_band, double x, const double *values, size_t count)
{
    bool is_range = g_str_equal(line_band->band, "range") || count == 1;
    Interval interval =
        is_range ? interval_compute_moments(values, count) : interval_compute_student_t(values, count, 0.95);
    for (size_t i = 0; is_range && i < count; i++) {
        interval.low = fmin(interval.low, values[i]);
        interval.high = fmax(interval.high, values[i]);
    }
    g_array_append_vals(line_band->mean, &(Point){x, interval.mean}, 1);
    g_array_append_vals(line_band->low, &(Point){x, interval.low}, 1);
    g_array_append_vals(line_band->high, &(Point){x, interval.high}, 1);
    line_band->has_dispersion |= count > 1;
}

static void average_points_by_x(const GArray *points, LineBand *line_band)
{
    g_autofree double *values = g_new(double, points->len + 1);
    for (guint first = 0, end = 0; first < points->len; first = end) {
        double x = g_array_index(points, Point, first).x;
        for (; end < points->len && g_array_index(points, Point, end).x == x; end++)
            values[end - first] = g_array_index(points, Point, end).y;
        add_band_point(line_band, x, values, end - first);
    }
}

/* Carries the last value of a finished search forward, to avoid discontinuities in the mean. */
static void average_runs(const GArray *points, const GPtrArray *runs, LineBand *line_band)
{
    g_autofree guint *cursors = g_new0(guint, runs->len);
    g_autofree double *values = g_new(double, runs->len);
    for (guint position = 0; position < points->len; position++) {
        double x = g_array_index(points, Point, position).x;
        if (position > 0 && g_array_index(points, Point, position - 1).x == x)
            continue;
        size_t count = 0;
        for (guint r = 0; r < runs->len; r++) {
            const GArray *run = runs->pdata[r];
            while (cursors[r] < run->len && g_array_index(run, Point, cursors[r]).x <= x)
                cursors[r]++;
            if (cursors[r])
                values[count++] = g_array_index(run, Point, cursors[r] - 1).y;
        }
        add_band_point(line_band, x, values, count);
    }
}

static void set_band_footnote(const PlotData *plot_data, const char *band)
{
    g_autofree char *pooled = plot_data_format_pooled_name(plot_data);
    const char *unit_name = plot_data->design->unit_label || !pooled ? "row" : pooled;
    const char *band_description = g_str_equal(band, "none")    ? ""
                                   : g_str_equal(band, "range") ? "; bands span their range"
                                                                : "; bands are 95% Student t intervals";
    Figure *figure = plot_data->context->figure;
    figure->footnote = figure->footnote
                           ? figure->footnote
                           : g_strdup_printf("Lines are means over %ss%s.", unit_name, band_description);
}

static void draw_line_with_band(const PlotData *plot_data, Panel *panel, uint32_t first_row,
                                LineBand *line_band)
{
    const Point *mean = (const Point *)line_band->mean->data;
    guint count = line_band->mean->len,
          series = plot_data_intern_series(plot_data, first_row, count > 1 ? MARK_LINE : MARK_POINTS);
    g_autofree char *name = labels_format_values(plot_data->design->labels, first_row);
    if (line_band->has_dispersion)
        set_band_footnote(plot_data, line_band->band);
    if (line_band->has_dispersion && !g_str_equal(line_band->band, "none")) {
        for (guint i = count; i-- > 0;)
            g_array_append_val(line_band->low, g_array_index(line_band->high, Point, i));
        panel_add_mark(panel, count > 1 ? MARK_BAND : MARK_WHISKER, series,
                       (const Point *)line_band->low->data, 2 * (size_t)count, NULL);
    }
    panel_add_mark(panel, MARK_LINE, series, mean, count, name);
    if (count <= MAX_MARKED_POINTS)
        panel_add_mark(panel, MARK_POINTS, series, mean, count, name);
}

static void draw_line(const PlotData *plot_data, Panel *panel, const Rows *series, const Column *x,
                      const Column *y)
{
    g_autoptr(GArray) points = curve_collect_points(series, x, y, true);
    g_autoptr(GArray) mean = g_array_new(FALSE, FALSE, sizeof(Point));
    g_autoptr(GArray) low = g_array_new(FALSE, FALSE, sizeof(Point));
    g_autoptr(GArray) high = g_array_new(FALSE, FALSE, sizeof(Point));
    LineBand line_band = {plot_context_get_setting(plot_data->context, "band", "range"), mean, low, high,
                          false};
    if (plot_data->context->plot == &plot_line) {
        average_points_by_x(points, &line_band);
    } else {
        g_autoptr(GPtrArray) partitions = rows_group_by_labels(series, plot_data->design->pooled);
        g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
        for (guint i = 0; i < partitions->len; i++)
            g_ptr_array_add(runs, curve_collect_points(partitions->pdata[i], x, y, true));
        average_runs(points, runs, &line_band);
    }
    draw_line_with_band(plot_data, panel, rows_get_row(series, 0), &line_band);
}

static bool build_line_plot(PlotContext *context, GError **err)
{
    g_autoptr(PlotData) plot_data = plot_data_load(context, false, err);
    bool is_convergence = context->plot != &plot_line;
    return plot_data && curve_draw_panels(plot_data, is_convergence ? "generation" : NULL,
                                          is_convergence ? "hypervolume" : NULL, draw_line, err);
}

const Plot plot_line = {
    .variant = {.name = "line", .help = "the mean of y at each x", .params = params},
    .heading = "Line plot",
    .inputs = CHOICES(TABULAR_INPUTS),
    .build = build_line_plot,
};

const Plot plot_convergence = {
    .variant = {.name = "convergence",
                .help = "hypervolume by generation, with a band over folds",
                .params = params},
    .heading = "Convergence",
    .inputs = CHOICES("history", "data"),
    .build = build_line_plot,
};

const Plot plot_hypervolume = {
    .variant = {.name = "hypervolume", .help = "an alias of convergence", .params = params},
    .heading = "Convergence",
    .inputs = CHOICES("history", "data"),
    .build = build_line_plot,
};
