/* The plot `scatter`. */
#include "tasks/plots/curve.h"

static void draw_scatter(const PlotData *plot_data, Panel *panel, const Rows *series, const Column *x,
                         const Column *y)
{
    g_autoptr(GPtrArray) runs = rows_group_by_labels(series, plot_data->design->pooled);
    for (guint i = 0; i < runs->len; i++) {
        uint32_t first_row = rows_get_row(runs->pdata[i], 0);
        g_autoptr(GArray) points = curve_collect_points(runs->pdata[i], x, y, false);
        g_autofree char *name = plot_data_format_full_name(plot_data, first_row);
        panel_add_mark(panel, MARK_POINTS, plot_data_intern_series(plot_data, first_row, MARK_POINTS),
                       (const Point *)points->data, points->len, name);
    }
}

static bool build_scatter_plot(PlotContext *context, GError **err)
{
    g_autoptr(PlotData) plot_data = plot_data_load(context, false, err);
    return plot_data && curve_draw_panels(plot_data, NULL, NULL, draw_scatter, err);
}

const Plot plot_scatter = {
    .variant = {.name = "scatter", .help = "a point for each row"},
    .heading = "Scatter plot",
    .inputs = CHOICES(TABULAR_INPUTS),
    .build = build_scatter_plot,
};
