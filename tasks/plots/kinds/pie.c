/* The plot `pie`: each category's fraction of a sum, or of the row count. */
#include "tasks/plots/plot_data.h"

#include <math.h>

enum { MAX_SLICES = 7, SEGMENTS_PER_CIRCLE = 180 };

typedef struct {
    uint32_t row;
    double size;
} Slice;

static gint compare_sizes(gconstpointer a, gconstpointer b)
{
    double x = ((const Slice *)a)->size, y = ((const Slice *)b)->size;
    return (x < y) - (x > y);
}

static Point convert_polar_to_point(double turn, double radius)
{
    return (Point){radius * sin(2 * G_PI * turn), radius * cos(2 * G_PI * turn)};
}

static void draw_slice(Figure *figure, Panel *panel, const char *name, double size, double start,
                       double total)
{
    double fraction = size / total;
    int steps = (int)ceil(fraction * SEGMENTS_PER_CIRCLE);
    Point outline[SEGMENTS_PER_CIRCLE + 3] = {{0, 0}};
    for (int i = 0; i <= steps; i++)
        outline[i + 1] = convert_polar_to_point(start / total + fraction * i / steps, 1);
    guint series = figure_intern_series(figure, name, MARK_SLICE);
    g_autofree char *percent = g_strdup_printf("%.*f%%", fraction < 0.095 ? 1 : 0, 100 * fraction);
    g_autofree char *tooltip = g_strdup_printf("%s\n%.6g (%s)", name, size, percent);
    bool is_full_circle = size == total;
    panel_add_mark(panel, MARK_SLICE, series, outline + is_full_circle, (size_t)steps + 2 - is_full_circle,
                   tooltip);
    if (fraction >= 0.025)
        panel_add_mark(panel, MARK_TEXT, series,
                       (Point[]){convert_polar_to_point(start / total + fraction / 2, 1.22)}, 1, percent);
}

static bool compute_slices(const PlotData *plot_data, guint facet, const Column *values, GArray *slices,
                           GError **err)
{
    g_autoptr(GPtrArray) labels = columns_merge(plot_data->category_labels, plot_data->series_labels);
    g_autoptr(GPtrArray) partitions = rows_group_by_labels(plot_data->facets->pdata[facet], labels);
    for (guint i = 0; i < partitions->len; i++) {
        const Rows *rows = partitions->pdata[i];
        Slice slice = {rows_get_row(rows, 0), 0};
        for (guint position = 0; position < rows->len; position++) {
            double value = values ? column_get_number(values, rows_get_row(rows, position)) : 1;
            if (values && (value < 0 || value > 1e100))
                return fail(err, "%s: a pie cannot show %g, a value of '%s'",
                            plot_data->design->frame->first_path, value, values->name);
            slice.size += isnan(value) ? 0 : value;
        }
        if (slice.size > 0)
            g_array_append_val(slices, slice);
    }
    g_array_sort(slices, compare_sizes);
    return true;
}

static bool draw_pie(const PlotData *plot_data, guint facet, const Column *values, GError **err)
{
    g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(Slice));
    if (!compute_slices(plot_data, facet, values, slices, err))
        return false;
    Figure *figure = plot_data->context->figure;
    g_autofree char *title = plot_data_format_facet_name(plot_data, facet);
    Panel *panel = figure_add_panel(figure, title, "", "");
    panel->x.is_hidden = panel->y.is_hidden = panel->is_square = true;
    g_autoptr(GPtrArray) labels = columns_merge(plot_data->category_labels, plot_data->series_labels);
    double total = 0, start = 0;
    for (guint i = 0; i < slices->len; i++)
        total += g_array_index(slices, Slice, i).size;
    guint shown_count = slices->len > MAX_SLICES ? MAX_SLICES - 1 : slices->len;
    for (guint i = 0; i < shown_count; i++) {
        const Slice *slice = &g_array_index(slices, Slice, i);
        g_autofree char *name = labels_format_values(labels, slice->row);
        draw_slice(figure, panel, name, slice->size, start, total);
        start += slice->size;
    }
    if (shown_count < slices->len && start < total)
        draw_slice(figure, panel, "all others", total - start, start, total);
    /* Empty text marks in two corners fix the aspect ratio, and reserve space for the percentages. */
    for (int side = -1; side <= 1 && shown_count; side += 2)
        panel_add_mark(panel, MARK_TEXT, 0, &(Point){1.3 * side, 1.3 * side}, 1, "");
    return true;
}

static bool build_pie_plot(PlotContext *context, GError **err)
{
    g_autoptr(PlotData) plot_data = plot_data_load(context, true, err);
    if (!plot_data || !plot_data_split_categories(plot_data, err))
        return false;
    bool should_sum =
        settings_get_optional_list(plot_data->design->settings, "y") || plot_data->design->measured->len == 1;
    g_autoptr(GPtrArray) columns = should_sum ? plot_data_select_columns(plot_data, "y", NULL, err) : NULL;
    if (should_sum && !columns)
        return false;
    if (should_sum ? columns->len > 1
                   : plot_data->design->measured->len > 1 &&
                         !settings_get_optional_list(plot_data->design->settings, "x"))
        return fail(err, "a pie shows one column; name it with 'y', or name only 'x' to count rows");
    const Column *values = should_sum ? columns->pdata[0] : NULL;
    for (guint facet = 0; facet < plot_data->facets->len; facet++)
        if (!draw_pie(plot_data, facet, values, err))
            return false;
    context->figure->footnote =
        values ? g_strdup_printf("Shares of the sum of %s.", values->name) : g_strdup("Shares of the rows.");
    return true;
}

const Plot plot_pie = {
    .variant = {.name = "pie", .help = "each group's share of the sum of y, or of the rows"},
    .heading = "Shares",
    .inputs = CHOICES(TABULAR_INPUTS),
    .build = build_pie_plot,
};
