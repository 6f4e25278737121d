/* The plots `intervals` and `bar`: the mean of each group, as a point or as a bar. */
#include "tasks/plots/estimates.h"

#include <math.h>

static char *format_tooltip(const PlotData *plot_data, const char *metric, uint32_t row,
                            const Interval *interval)
{
    g_autofree char *name = plot_data_format_full_name(plot_data, row);
    GString *tooltip = g_string_new(name);
    g_string_append_printf(tooltip, "%s%s: %.6g", *name ? "\n" : "", metric, interval->mean);
    if (!isnan(interval->low))
        g_string_append_printf(tooltip, " [%.6g, %.6g]", interval->low, interval->high);
    if (interval->n > 1)
        g_string_append_printf(tooltip, "\nn: %zu", interval->n);
    return g_string_free(tooltip, FALSE);
}

static void draw_estimates(const PlotData *plot_data, Panel *panel, const Estimates *estimates,
                           bool is_bar_plot)
{
    g_autofree CategoryBand *bands = plot_data_assign_bands(plot_data, panel, estimates->first_rows);
    panel->x.starts_at_zero = is_bar_plot;
    for (guint i = 0; i < estimates->first_rows->len; i++) {
        uint32_t row = rows_get_row(estimates->first_rows, i);
        const Interval *interval = &g_array_index(estimates->intervals, Interval, i);
        guint series = plot_data_intern_series(plot_data, row, is_bar_plot ? MARK_BAR : MARK_DOT);
        g_autofree char *tooltip = format_tooltip(plot_data, estimates->metric, row, interval);
        double y = bands[i].centre, half_width = bands[i].half_width;
        if (is_bar_plot)
            panel_add_rectangle(panel, MARK_BAR, series, (Point){0, y - half_width},
                                (Point){interval->mean, y + half_width}, tooltip);
        panel_add_mark(panel, is_bar_plot ? MARK_DARK_LINE : MARK_WHISKER, series,
                       (Point[]){{interval->low, y}, {interval->high, y}}, 2, tooltip);
        if (!is_bar_plot)
            panel_add_mark(panel, MARK_DOT, series, &(Point){interval->mean, y}, 1, tooltip);
    }
}

static bool build_means_plot(PlotContext *context, GError **err)
{
    g_autoptr(PlotData) plot_data = estimates_load_data(context, err);
    if (!plot_data)
        return false;
    g_autoptr(GString) incomplete_note = g_string_new(NULL);
    bool has_intervals = false;
    for (guint facet = 0; facet < plot_data->facets->len; facet++) {
        g_autoptr(GPtrArray) metric_estimates = estimates_collect_facet(plot_data, facet, err);
        if (!metric_estimates)
            return false;
        has_intervals |= estimates_have_intervals(metric_estimates);
        for (guint m = 0; m < metric_estimates->len; m++) {
            const Estimates *estimates = metric_estimates->pdata[m];
            estimates_append_incomplete_groups(plot_data, estimates, incomplete_note);
            draw_estimates(
                plot_data,
                plot_data_add_panel(plot_data, facet, metric_estimates->len, estimates->metric, ""),
                estimates, context->plot == &plot_bar);
        }
    }
    g_autofree char *footnote = estimates_format_footnote(plot_data, has_intervals);
    context->figure->footnote = g_strchug(g_strconcat(footnote, incomplete_note->str, NULL));
    return true;
}

const Plot plot_intervals = {
    .variant = {.name = "intervals", .help = "each group's mean and confidence interval"},
    .heading = "Confidence intervals",
    .inputs = CHOICES("intervals", TABULAR_INPUTS),
    .build = build_means_plot,
};

const Plot plot_bar = {
    .variant = {.name = "bar", .help = "each group's mean as a bar"},
    .heading = "Means",
    .inputs = CHOICES("summary", "intervals", TABULAR_INPUTS),
    .build = build_means_plot,
};
