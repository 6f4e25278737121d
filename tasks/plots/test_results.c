#include "tasks/plots/test_results.h"

#include "tasks/stats/selector.h"

#include <math.h>

const ParamSpec test_results_params[] = {
    {.name = "test",
     .type = PARAM_CHOICE,
     .choices = CHOICES("paired-t", "wilcoxon", "tukey"),
     .is_optional = true,
     .help = "the test to show (default: the first)"},
    {.name = "against",
     .type = PARAM_CHOICE,
     .choices = CHOICES("all", "best"),
     .default_value = "all",
     .help = "of the tested pairs, show all, or those whose side b has each metric's best mean"},
    {0},
};

bool test_results_find_columns(const DataFrame *frame, TestColumns *result_columns, GError **err)
{
    const struct {
        const char *name;
        const Column **column;
    } required_columns[] = {
        {"metric", &result_columns->metric},
        {"test", &result_columns->test},
        {"a", &result_columns->a},
        {"b", &result_columns->b},
        {"significant", &result_columns->significant},
        {"correction", &result_columns->correction},
        {"effect_name", &result_columns->effect_name},
        {"n", &result_columns->n},
        {"difference", &result_columns->difference},
        {"low", &result_columns->low},
        {"high", &result_columns->high},
        {"statistic", &result_columns->statistic},
        {"p", &result_columns->p},
        {"p_adjusted", &result_columns->p_adjusted},
        {"effect", &result_columns->effect},
        {"alpha", &result_columns->alpha},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(required_columns); i++) {
        bool is_number = names_contain(statistic_columns, required_columns[i].name);
        if (!(*required_columns[i].column =
                  (is_number ? data_frame_require_numeric
                             : data_frame_require_label)(frame, required_columns[i].name, err)))
            return fail_with_context(err, "the input 'tests' must be an output of `compare`");
    }
    return true;
}

bool test_results_is_significant(const TestColumns *result_columns, uint32_t row)
{
    return g_ascii_strcasecmp(column_get_text(result_columns->significant, row), "true") == 0;
}

bool test_results_is_side_label(const DataFrame *frame, const Column *label)
{
    if (!label->levels || !(g_str_has_suffix(label->name, "_a") || g_str_has_suffix(label->name, "_b")))
        return false;
    g_autofree char *other = g_strdup(label->name);
    other[strlen(other) - 1] = g_str_has_suffix(other, "a") ? 'b' : 'a';
    return data_frame_find_column(frame, other) != NULL;
}

/* The p-values stay corrected over all the pairs, which allows for selecting the best side b afterwards. */
static bool filter_best_baselines(PlotData *plot_data, const TestColumns *result_columns, GError **err)
{
    const Column *mean = data_frame_require_numeric(plot_data->design->frame, "mean_b", err);
    if (!mean)
        return false;
    g_autoptr(GPtrArray) labels = g_ptr_array_copy(plot_data->design->labels, NULL, NULL);
    g_ptr_array_add(labels, (gpointer)result_columns->metric);
    g_autoptr(GPtrArray) families = rows_group_by_labels(plot_data->rows, labels);
    g_autoptr(Rows) selected_rows = rows_new();
    for (guint f = 0; f < families->len; f++) {
        const Rows *family = families->pdata[f];
        uint32_t best = rows_get_row(family, 0);
        const char *metric = column_get_text(result_columns->metric, best);
        MetricDirection direction = design_get_direction(plot_data->design, metric);
        if (direction == DIRECTION_UNKNOWN)
            return fail(err, "against=best needs the direction of '%s'; name it in 'higher' or 'lower'",
                        metric);
        for (guint position = 1; position < family->len; position++) {
            double gain =
                column_get_number(mean, rows_get_row(family, position)) - column_get_number(mean, best);
            if (isnan(column_get_number(mean, best)) ||
                (direction == DIRECTION_MINIMIZE ? gain < 0 : gain > 0))
                best = rows_get_row(family, position);
        }
        for (guint position = 0; position < family->len; position++)
            if (column_get_code(result_columns->b, rows_get_row(family, position)) ==
                column_get_code(result_columns->b, best))
                g_array_append_vals(selected_rows, &g_array_index(family, uint32_t, position), 1);
    }
    g_array_unref(plot_data->rows);
    plot_data->rows = g_steal_pointer(&selected_rows);
    return true;
}

static bool filter_selected_metrics(PlotData *plot_data, GError **err)
{
    if (!settings_get_optional_list(plot_data->design->settings, "y"))
        return true;
    g_autofree char *term =
        g_strconcat("metric=", plot_context_get_setting(plot_data->context, "y", ""), NULL);
    g_autoptr(Selector) metrics = selector_new(term);
    g_autoptr(Rows) input_rows = plot_data->rows;
    plot_data->rows = selector_filter_rows(metrics, plot_data->design->frame, input_rows, false, err);
    return plot_data->rows != NULL;
}

PlotData *test_results_load_data(PlotContext *context, TestColumns *result_columns, GError **err)
{
    g_autoptr(PlotData) plot_data = plot_data_load(context, false, err);
    if (!plot_data || !test_results_find_columns(plot_data->design->frame, result_columns, err))
        return NULL;
    for (guint i = plot_data->design->labels->len; i-- > 0;)
        if (test_results_is_side_label(plot_data->design->frame, plot_data->design->labels->pdata[i]))
            g_ptr_array_remove_index(plot_data->design->labels, i);
    bool against_best = g_str_equal(plot_context_get_setting(context, "against", "all"), "best");
    if (!filter_selected_metrics(plot_data, err) ||
        (against_best && !filter_best_baselines(plot_data, result_columns, err)))
        return NULL;
    return g_steal_pointer(&plot_data);
}

Rows *test_results_select_rows(const PlotContext *context, const TestColumns *result_columns,
                               const Rows *rows, const Column *required_column, GError **err)
{
    const char *test = plot_context_get_setting(context, "test", NULL);
    g_autoptr(Rows) selected_rows = rows_new();
    for (guint position = 0; position < rows->len; position++) {
        uint32_t row = rows_get_row(rows, position);
        if (isnan(column_get_number(required_column, row)))
            continue;
        test = test ? test : column_get_text(result_columns->test, row);
        if (g_str_equal(test, column_get_text(result_columns->test, row)))
            g_array_append_val(selected_rows, row);
    }
    if (selected_rows->len == 0 && (test || required_column == result_columns->low)) {
        error_set(err, ERROR_INPUT, "the input 'tests' has no %s%s", test ? test : "test of pairs",
                  required_column == result_columns->low ? " with an interval; paired-t and tukey give one"
                                                         : "");
        return NULL;
    }
    return g_steal_pointer(&selected_rows);
}

char *test_results_format_method(const TestColumns *result_columns, uint32_t row)
{
    const char *test = column_get_text(result_columns->test, row),
               *correction = column_get_text(result_columns->correction, row);
    bool has_correction = !g_str_equal(correction, test);
    return g_strdup_printf("%s%s%s, level %g", test, has_correction ? ", correction " : "",
                           has_correction ? correction : "", column_get_number(result_columns->alpha, row));
}
