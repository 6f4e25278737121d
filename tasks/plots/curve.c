#include "tasks/plots/curve.h"

#include <math.h>

static gint compare_x(gconstpointer a, gconstpointer b)
{
    double x = ((const Point *)a)->x, y = ((const Point *)b)->x;
    return (x > y) - (x < y);
}

GArray *curve_collect_points(const Rows *rows, const Column *x, const Column *y, bool should_sort)
{
    GArray *points = g_array_sized_new(FALSE, FALSE, sizeof(Point), rows->len);
    for (guint position = 0; position < rows->len; position++) {
        Point point = {column_get_number(x, rows_get_row(rows, position)),
                       column_get_number(y, rows_get_row(rows, position))};
        if (!isnan(point.x) && !isnan(point.y))
            g_array_append_val(points, point);
    }
    if (should_sort)
        g_array_sort(points, compare_x);
    return points;
}

static GPtrArray *select_axis_columns(const PlotData *plot_data, const char *setting,
                                      const char *default_name, const Column *except, GError **err)
{
    if (!default_name || settings_get_optional_list(plot_data->design->settings, setting) ||
        !data_frame_find_column(plot_data->design->frame, default_name))
        return plot_data_select_columns(plot_data, setting, except, err);
    Column *column = data_frame_require_numeric(plot_data->design->frame, default_name, err);
    GPtrArray *columns = column ? g_ptr_array_new() : NULL;
    if (column)
        g_ptr_array_add(columns, column);
    return columns;
}

bool curve_draw_panels(PlotData *plot_data, const char *x, const char *y, CurveDrawCallback *draw,
                       GError **err)
{
    g_autoptr(GPtrArray) xs = select_axis_columns(plot_data, "x", x, NULL, err);
    g_autoptr(GPtrArray) ys = xs ? select_axis_columns(plot_data, "y", y, xs->pdata[0], err) : NULL;
    if (!ys)
        return false;
    if (xs->len > 1 && settings_get_optional_list(plot_data->design->settings, "x"))
        return fail(err, "the plot '%s' takes one column as 'x'", plot_data->context->plot->variant.name);
    const Column *x_column = xs->pdata[0];
    plot_data_exclude_labels(plot_data, xs);
    plot_data_exclude_labels(plot_data, ys);
    g_ptr_array_remove(plot_data->design->pooled, (gpointer)x_column);
    if (!plot_data_split_series(plot_data, err))
        return false;
    for (guint facet = 0; facet < plot_data->facets->len; facet++) {
        g_autoptr(GPtrArray) series =
            rows_group_by_labels(plot_data->facets->pdata[facet], plot_data->series_labels);
        for (guint i = 0; i < ys->len; i++) {
            const Column *y_column = ys->pdata[i];
            Panel *panel = plot_data_add_panel(plot_data, facet, ys->len, x_column->name, y_column->name);
            for (guint s = 0; s < series->len; s++)
                draw(plot_data, panel, series->pdata[s], x_column, y_column);
        }
    }
    return true;
}
