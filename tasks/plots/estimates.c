#include "tasks/plots/estimates.h"

#include "support/suggest.h"
#include "tasks/stats/grouped_input.h"

#include <math.h>

enum { MAX_INCOMPLETE_NOTE_LENGTH = 300 };

#define MORE_INCOMPLETE_NOTE " More means are incomplete."

PlotData *estimates_load_data(PlotContext *context, GError **err)
{
    g_autoptr(PlotData) plot_data = plot_data_load(context, true, err);
    if (!plot_data)
        return NULL;
    const DataFrame *frame = plot_data->design->frame;
    if (plot_data->is_summary &&
        !(data_frame_require_label(frame, "metric", err) && data_frame_require_numeric(frame, "mean", err)))
        return NULL;
    return plot_data_split_categories(plot_data, err) ? g_steal_pointer(&plot_data) : NULL;
}

static void estimates_free(gpointer data)
{
    Estimates *estimates = data;
    g_array_unref(estimates->first_rows);
    g_array_unref(estimates->intervals);
    g_free(estimates);
}

static Estimates *add_estimates(GPtrArray *metric_estimates, const PlotData *plot_data, const char *metric)
{
    Estimates *estimates = g_new(Estimates, 1);
    *estimates = (Estimates){metric, design_get_direction(plot_data->design, metric), rows_new(),
                             g_array_new(FALSE, FALSE, sizeof(Interval))};
    g_ptr_array_add(metric_estimates, estimates);
    return estimates;
}

static double get_number_or_nan(const DataFrame *frame, const char *name, uint32_t row)
{
    const Column *column = data_frame_find_column(frame, name);
    return column && column->numbers ? column_get_number(column, row) : NAN;
}

static void read_metric(const PlotData *plot_data, const Rows *rows, const Column *metrics, uint32_t code,
                        GPtrArray *metric_estimates)
{
    const DataFrame *frame = plot_data->design->frame;
    const Column *direction_column = data_frame_find_column(frame, "better");
    Estimates *estimates = add_estimates(metric_estimates, plot_data, ids_get_name(metrics->levels, code));
    for (guint position = 0; position < rows->len; position++) {
        uint32_t row = rows_get_row(rows, position);
        double n = get_number_or_nan(frame, "n", row),
               missing_count = get_number_or_nan(frame, "missing", row);
        Interval interval = {.n = n >= 1 && n < 1e15 ? (size_t)n : 0,
                             .missing_count =
                                 missing_count >= 1 && missing_count < 1e15 ? (size_t)missing_count : 0,
                             .mean = get_number_or_nan(frame, "mean", row),
                             .sd = get_number_or_nan(frame, "sd", row),
                             .low = get_number_or_nan(frame, "low", row),
                             .high = get_number_or_nan(frame, "high", row)};
        if (column_get_code(metrics, row) != code || isnan(interval.mean))
            continue;
        g_array_append_val(estimates->first_rows, row);
        g_array_append_val(estimates->intervals, interval);
        for (MetricDirection direction = 0;
             direction_column && direction < DIRECTION_UNKNOWN && estimates->direction == DIRECTION_UNKNOWN;
             direction++)
            if (g_str_equal(column_get_text(direction_column, row), direction_names[direction]))
                estimates->direction = direction;
    }
}

static bool read_estimates(const PlotData *plot_data, const Rows *rows, GPtrArray *metric_estimates,
                           GError **err)
{
    const Column *metrics = data_frame_find_column(plot_data->design->frame, "metric");
    const char *const *selected_metrics = settings_get_optional_list(plot_data->design->settings, "y");
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (uint32_t code = 1; code < ids_get_count(metrics->levels); code++) {
        g_ptr_array_add(names, (gpointer)ids_get_name(metrics->levels, code));
        if (!selected_metrics)
            read_metric(plot_data, rows, metrics, code, metric_estimates);
    }
    for (; selected_metrics && *selected_metrics; selected_metrics++) {
        uint32_t code = ids_find(metrics->levels, *selected_metrics, strlen(*selected_metrics));
        if (code == ID_NONE) {
            g_autofree char *suggestion = suggest_name_from_array(*selected_metrics, names);
            return fail(err, "%s has no metric '%s'%s", plot_data->design->frame->first_path,
                        *selected_metrics, suggestion);
        }
        read_metric(plot_data, rows, metrics, code, metric_estimates);
    }
    return true;
}

static bool compute_estimates(const PlotData *plot_data, const Rows *rows, GPtrArray *metric_estimates,
                              GError **err)
{
    g_autoptr(GPtrArray) columns = plot_data_select_columns(plot_data, "y", NULL, err);
    if (!columns)
        return false;
    g_autoptr(GPtrArray) groups = rows_group_by_labels(rows, plot_data->design->labels);
    for (guint i = 0; i < columns->len; i++) {
        const Column *column = columns->pdata[i];
        Estimates *estimates = add_estimates(metric_estimates, plot_data, column->name);
        g_autoptr(GArray) samples = samples_new();
        design_collect_samples(plot_data->design, groups, column, samples, estimates->first_rows);
        for (guint s = 0; s < samples->len; s++) {
            const Sample *sample = &g_array_index(samples, Sample, s);
            Interval interval = interval_compute_student_t(sample->value, sample->count, 0.95);
            interval.missing_count = sample->missing_count;
            g_array_append_val(estimates->intervals, interval);
        }
    }
    return true;
}

GPtrArray *estimates_collect_facet(const PlotData *plot_data, guint facet, GError **err)
{
    g_autoptr(GPtrArray) metric_estimates = g_ptr_array_new_with_free_func(estimates_free);
    if (!(plot_data->is_summary ? read_estimates : compute_estimates)(
            plot_data, plot_data->facets->pdata[facet], metric_estimates, err))
        return NULL;
    for (guint i = metric_estimates->len; i-- > 0;)
        if (((const Estimates *)metric_estimates->pdata[i])->first_rows->len == 0)
            g_ptr_array_remove_index(metric_estimates, i);
    return g_steal_pointer(&metric_estimates);
}

bool estimates_have_intervals(const GPtrArray *estimates)
{
    for (guint m = 0; m < estimates->len; m++) {
        const GArray *intervals = ((const Estimates *)estimates->pdata[m])->intervals;
        for (guint i = 0; i < intervals->len; i++)
            if (!isnan(g_array_index(intervals, Interval, i).low))
                return true;
    }
    return false;
}

char *estimates_format_footnote(const PlotData *plot_data, bool with_intervals)
{
    const Design *design = plot_data->design;
    if (!with_intervals)
        return g_strdup("");
    if (!plot_data->is_summary) {
        g_autofree char *pooled = plot_data_format_pooled_name(plot_data);
        const char *unit = design->unit_label                         ? design->unit_label->name
                           : design->is_paired_by_position || !pooled ? "row"
                                                                      : pooled;
        return g_strdup_printf("Means with 95%% Student t intervals, from one value for each %s.", unit);
    }
    const Column *method = data_frame_find_column(design->frame, "method");
    uint32_t first = rows_get_row(plot_data->rows, 0);
    double level = get_number_or_nan(design->frame, "level", first);
    bool is_uniform = method && !isnan(level);
    for (guint position = 0; is_uniform && position < plot_data->rows->len; position++)
        is_uniform =
            get_number_or_nan(design->frame, "level", rows_get_row(plot_data->rows, position)) == level &&
            column_get_code(method, rows_get_row(plot_data->rows, position)) ==
                column_get_code(method, first);
    if (!is_uniform)
        return g_strdup("Means with confidence intervals.");
    return g_strdup_printf("Means with %g%% %s intervals.", 100 * level,
                           g_str_equal(column_get_text(method, first), "t") ? "Student t" : "bootstrap");
}

void estimates_append_incomplete_groups(const PlotData *plot_data, const Estimates *estimates, GString *text)
{
    for (guint i = 0; i < estimates->intervals->len; i++) {
        const Interval *interval = &g_array_index(estimates->intervals, Interval, i);
        if (interval->missing_count == 0)
            continue;
        g_autofree char *group =
            labels_format_values(plot_data->design->labels, rows_get_row(estimates->first_rows, i));
        if (text->len < MAX_INCOMPLETE_NOTE_LENGTH)
            g_string_append_printf(text, " Incomplete: %s%s%s has %zu of %zu values.", estimates->metric,
                                   *group ? " of " : "", group, interval->n,
                                   interval->n + interval->missing_count);
        else if (!g_str_has_suffix(text->str, MORE_INCOMPLETE_NOTE))
            g_string_append(text, MORE_INCOMPLETE_NOTE);
    }
}
