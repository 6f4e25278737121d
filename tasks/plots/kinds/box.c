/* The plot `box`: Tukey's, with whiskers to the last values within 1.5 interquartile ranges of the box. */
#include "tasks/numeric/sorting.h"
#include "tasks/plots/plot_data.h"

static void draw_box(const PlotData *plot_data, Panel *panel, uint32_t row, Sample *sample, CategoryBand band)
{
    double *values = sample->value, y = band.centre;
    size_t count = sample->count, first = 0, last = count - 1;
    sort_doubles(values, count);
    double lower = interpolate_quantile(values, count, 0.25),
           median = interpolate_quantile(values, count, 0.5);
    double upper = interpolate_quantile(values, count, 0.75), whisker_length = 1.5 * (upper - lower);
    while (values[first] < lower - whisker_length)
        first++;
    while (values[last] > upper + whisker_length)
        last--;
    guint series = plot_data_intern_series(plot_data, row, MARK_BOX);
    g_autofree char *name = plot_data_format_full_name(plot_data, row);
    g_autofree char *tooltip =
        g_strdup_printf("%s%smedian: %.6g\nquartiles: %.6g, %.6g\nrange: %.6g, %.6g\nn: %zu", name,
                        *name ? "\n" : "", median, lower, upper, values[0], values[count - 1], count);
    panel_add_mark(panel, MARK_WHISKER, series, (Point[]){{values[first], y}, {values[last], y}}, 2, tooltip);
    panel_add_rectangle(panel, MARK_BOX, series, (Point){lower, y - band.half_width},
                        (Point){upper, y + band.half_width}, tooltip);
    panel_add_mark(panel, MARK_DARK_LINE, series,
                   (Point[]){{median, y - band.half_width}, {median, y + band.half_width}}, 2, tooltip);
    g_autoptr(GArray) outliers = g_array_new(FALSE, FALSE, sizeof(Point));
    for (size_t i = 0; i < count; i++)
        if (i < first || i > last)
            g_array_append_vals(outliers, &(Point){values[i], y}, 1);
    panel_add_mark(panel, MARK_POINTS, series, (const Point *)outliers->data, outliers->len, name);
}

static bool build_box_plot(PlotContext *context, GError **err)
{
    g_autoptr(PlotData) plot_data = plot_data_load(context, true, err);
    g_autoptr(GPtrArray) columns = plot_data && plot_data_split_categories(plot_data, err)
                                       ? plot_data_select_columns(plot_data, "y", NULL, err)
                                       : NULL;
    if (!columns)
        return false;
    for (guint facet = 0; facet < plot_data->facets->len; facet++) {
        g_autoptr(GPtrArray) groups =
            rows_group_by_labels(plot_data->facets->pdata[facet], plot_data->design->labels);
        for (guint c = 0; c < columns->len; c++) {
            const Column *column = columns->pdata[c];
            g_autoptr(GArray) samples = samples_new();
            g_autoptr(Rows) first_rows = rows_new();
            design_collect_samples(plot_data->design, groups, column, samples, first_rows);
            if (first_rows->len == 0)
                continue;
            Panel *panel = plot_data_add_panel(plot_data, facet, columns->len, column->name, "");
            g_autofree CategoryBand *bands = plot_data_assign_bands(plot_data, panel, first_rows);
            for (guint i = 0; i < first_rows->len; i++)
                draw_box(plot_data, panel, rows_get_row(first_rows, i), &g_array_index(samples, Sample, i),
                         bands[i]);
        }
    }
    context->figure->footnote = g_strdup("Medians and quartiles; whiskers reach 1.5 interquartile ranges.");
    return true;
}

const Plot plot_box = {
    .variant = {.name = "box", .help = "the distribution of each group's values"},
    .heading = "Distributions",
    .inputs = CHOICES("per_user", TABULAR_INPUTS),
    .build = build_box_plot,
};
