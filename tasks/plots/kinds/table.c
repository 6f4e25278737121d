/* The plot type `table`: means, test results, or unaggregated rows. */
#include "tasks/plots/tables/means_table.h"
#include "tasks/plots/test_results.h"

#include <math.h>

enum { MAX_ROWS = 100000 };

static const ParamSpec params[] = {
    {.name = "cell",
     .type = PARAM_CHOICE,
     .choices = CHOICES("interval", "plus-minus", "sd", "mean"),
     .default_value = "interval",
     .help =
         "the suffix of a mean: its interval, ± the larger half-width, ± the standard deviation, or none"},
    {.name = "digits",
     .type = PARAM_INT,
     .is_optional = true,
     .min = 0,
     .max = 15,
     .help = "number of decimal places"},
    {.include = test_results_params},
    {0},
};

static Cell *add_p_value(DisplayTable *table, double p)
{
    Cell *cell =
        p < 0.0001 ? display_table_add_text(table, "<0.0001") : display_table_add_number(table, p, 4);
    cell->is_number = true;
    return cell;
}

static void add_test_row(const PlotContext *context, const TestColumns *result_columns, uint32_t row,
                         DisplayTable *table)
{
    const Column *texts[] = {result_columns->metric, result_columns->test, result_columns->a,
                             result_columns->b};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        display_table_add_text(table, i == 2 && !*column_get_text(texts[i], row)
                                          ? "all groups"
                                          : column_get_text(texts[i], row));
    display_table_add_number(table, column_get_number(result_columns->n, row), 0);
    double difference = column_get_number(result_columns->difference, row),
           low = column_get_number(result_columns->low, row);
    int decimals = table_get_decimal_count(context, fmax(fabs(difference), 0.01));
    display_table_add_number(table, difference, decimals)->detail =
        isnan(low) ? NULL
                   : g_strdup_printf("[%.*f, %.*f]", decimals, low, decimals,
                                     column_get_number(result_columns->high, row));
    display_table_add_number(table, column_get_number(result_columns->statistic, row), 2);
    add_p_value(table, column_get_number(result_columns->p, row));
    add_p_value(table, column_get_number(result_columns->p_adjusted, row))->is_bold =
        test_results_is_significant(result_columns, row);
    display_table_add_number(table, column_get_number(result_columns->effect, row), 3);
    display_table_add_text(table, column_get_text(result_columns->effect_name, row));
}

static bool build_tests_table(PlotContext *context, GError **err)
{
    TestColumns result_columns;
    g_autoptr(PlotData) plot_data = test_results_load_data(context, &result_columns, err);
    if (!plot_data)
        return false;
    g_autoptr(Rows) rows =
        plot_context_get_setting(context, "test", NULL)
            ? test_results_select_rows(context, &result_columns, plot_data->rows, result_columns.p, err)
            : g_array_ref(plot_data->rows);
    if (!rows)
        return false;
    g_autoptr(GPtrArray) distinguishing_labels =
        labels_select_varying(plot_data->design->labels, rows, false);
    g_autoptr(GPtrArray) families = rows_group_by_labels(rows, distinguishing_labels);
    for (guint f = 0; f < families->len; f++) {
        const Rows *family = families->pdata[f];
        g_autofree char *caption = labels_format_values(distinguishing_labels, rows_get_row(family, 0));
        DisplayTable *table = display_tables_add_table(context->tables, caption);
        for (const char *const *header = CHOICES("metric", "test", "a", "b", "n", "a − b", "statistic", "p",
                                                 "adjusted p", "effect", "effect as");
             *header; header++)
            display_table_add_column(table, "", *header);
        for (guint position = 0; position < family->len; position++)
            add_test_row(context, &result_columns, rows_get_row(family, position), table);
        table->bold_meaning = "significant";
        g_free(table->footnote);
        table->footnote = g_strdup_printf("Bold is significant at level %g.",
                                          column_get_number(result_columns.alpha, rows_get_row(family, 0)));
    }
    return true;
}

static int get_column_decimal_count(const PlotData *plot_data, const Column *column)
{
    double max_magnitude = 0;
    bool is_integer = true;
    for (guint position = 0; position < plot_data->rows->len; position++) {
        double value = column_get_number(column, rows_get_row(plot_data->rows, position));
        max_magnitude = fmax(max_magnitude, fabs(value));
        is_integer &= isnan(value) || value == floor(value);
    }
    return is_integer ? 0 : table_get_decimal_count(plot_data->context, max_magnitude);
}

static bool build_data_table(PlotContext *context, GError **err)
{
    g_autoptr(PlotData) plot_data = plot_data_load(context, false, err);
    if (!plot_data)
        return false;
    if (plot_data->rows->len > MAX_ROWS)
        return fail(err, "%u rows are too many for a table (at most %d)", plot_data->rows->len, MAX_ROWS);
    const GPtrArray *all_columns = plot_data->design->frame->columns;
    const char *const *selected_names = settings_get_optional_list(plot_data->design->settings, "y");
    g_autoptr(GPtrArray) values =
        selected_names ? plot_data_select_columns(plot_data, "y", NULL, err) : g_ptr_array_new();
    if (!values)
        return false;
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    g_autofree int *decimals = g_new0(int, all_columns->len);
    DisplayTable *table = display_tables_add_table(context->tables, "");
    for (guint i = 0; i < all_columns->len; i++) {
        Column *column = all_columns->pdata[i];
        if (!column->levels &&
            (selected_names ? !names_contain(selected_names, column->name)
                            : g_str_has_prefix(column->name, "w_") && !g_str_equal(context->input, "data")))
            continue;
        decimals[columns->len] = column->levels ? 0 : get_column_decimal_count(plot_data, column);
        g_ptr_array_add(columns, column);
        display_table_add_column(table, "", column->name);
    }
    for (guint position = 0; position < plot_data->rows->len; position++) {
        for (guint i = 0; i < columns->len; i++) {
            const Column *column = columns->pdata[i];
            if (column->levels)
                display_table_add_text(table,
                                       column_get_text(column, rows_get_row(plot_data->rows, position)));
            else
                display_table_add_number(
                    table, column_get_number(column, rows_get_row(plot_data->rows, position)), decimals[i]);
        }
    }
    return columns->len || fail(err, "%s has no column to show", plot_data->design->frame->first_path);
}

static bool build_table(PlotContext *context, GError **err)
{
    if (g_str_equal(context->input, "tests"))
        return build_tests_table(context, err);
    if (names_contain(CHOICES("intervals", "summary", "per_user"), context->input))
        return means_table_build(context, err);
    return build_data_table(context, err);
}

const Plot plot_table = {
    .variant = {.name = "table",
                .help = "means with the best and the significant marked; tests; or any rows",
                .params = params},
    .heading = "Results",
    .inputs = CHOICES("intervals", "summary", "per_user", "tests", "data", "solution", "front", "history"),
    .is_table = true,
    .build = build_table,
};
