/* The plot `differences`: the mean difference of each pair that was tested, with its interval. */
#include "tasks/plots/test_results.h"

enum { MAX_PAIRS = 1000 };

static void draw_pairs(const PlotData *plot_data, const TestColumns *result_columns, Panel *panel,
                       const Rows *rows)
{
    Figure *figure = plot_data->context->figure;
    panel_add_mark(panel, MARK_GUIDE, 0, (Point[]){{0, -0.5}, {0, rows->len - 0.5}}, 2, NULL);
    for (guint position = 0; position < rows->len; position++) {
        uint32_t row = rows_get_row(rows, position);
        g_autofree char *pair = g_strconcat(column_get_text(result_columns->a, row), " − ",
                                            column_get_text(result_columns->b, row), NULL);
        double y = axis_intern_category(&panel->y, pair),
               difference = column_get_number(result_columns->difference, row);
        double low = column_get_number(result_columns->low, row),
               high = column_get_number(result_columns->high, row);
        guint series = figure_intern_series(
            figure, test_results_is_significant(result_columns, row) ? "significant" : "not significant",
            MARK_DOT);
        g_autofree char *tooltip =
            g_strdup_printf("%s\ndifference: %.6g [%.6g, %.6g]\nadjusted p: %.3g", pair, difference, low,
                            high, column_get_number(result_columns->p_adjusted, row));
        panel_add_mark(panel, MARK_WHISKER, series, (Point[]){{low, y}, {high, y}}, 2, tooltip);
        panel_add_mark(panel, MARK_DOT, series, &(Point){difference, y}, 1, tooltip);
    }
}

static bool build_differences_plot(PlotContext *context, GError **err)
{
    TestColumns result_columns;
    g_autoptr(PlotData) plot_data = test_results_load_data(context, &result_columns, err);
    g_autoptr(Rows) rows = plot_data ? test_results_select_rows(context, &result_columns, plot_data->rows,
                                                                result_columns.low, err)
                                     : NULL;
    if (!rows)
        return false;
    if (rows->len > MAX_PAIRS)
        return fail(err,
                    "%u pairs are too many to draw (at most %d); filter them with 'where' or 'y', or set "
                    "'baseline' in `compare`",
                    rows->len, MAX_PAIRS);
    Figure *figure = context->figure;
    figure_intern_series(figure, "significant", MARK_DOT);
    figure_intern_series(figure, "not significant", MARK_DOT);
    g_autoptr(GPtrArray) distinguishing_labels =
        labels_select_varying(plot_data->design->labels, rows, false);
    g_autoptr(GPtrArray) by_metric = labels_find_by_names(plot_data->design->frame, CHOICES("metric"), NULL);
    g_autoptr(GPtrArray) families = rows_group_by_labels(rows, distinguishing_labels);
    for (guint f = 0; f < families->len; f++) {
        g_autoptr(GPtrArray) metrics = rows_group_by_labels(families->pdata[f], by_metric);
        g_autofree char *title =
            labels_format_values(distinguishing_labels, rows_get_row(families->pdata[f], 0));
        figure->column_count = metrics->len <= 4 ? metrics->len : 3;
        for (guint m = 0; m < metrics->len; m++) {
            g_autofree char *label =
                g_strconcat("difference in ",
                            column_get_text(result_columns.metric, rows_get_row(metrics->pdata[m], 0)), NULL);
            draw_pairs(plot_data, &result_columns, figure_add_panel(figure, title, label, ""),
                       metrics->pdata[m]);
        }
    }
    g_autofree char *method = test_results_format_method(&result_columns, rows_get_row(rows, 0));
    bool is_simultaneous = g_str_equal(column_get_text(result_columns.test, rows_get_row(rows, 0)), "tukey");
    figure->footnote = g_strdup_printf("Test: %s. The intervals hold for %s.", method,
                                       is_simultaneous ? "all pairs at once" : "each pair alone");
    return true;
}

const Plot plot_differences = {
    .variant = {.name = "differences",
                .help = "each tested pair's difference and its interval",
                .params = test_results_params},
    .heading = "Differences",
    .inputs = CHOICES("tests"),
    .build = build_differences_plot,
};
