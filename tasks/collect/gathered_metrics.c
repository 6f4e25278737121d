#include "tasks/collect/gathered_metrics.h"

#include "support/metrics/metric_writer.h"

const ParamSpec gathered_metrics_params[] = {
    {.name = "mean_over",
     .is_list = true,
     .is_optional = true,
     .help =
         "gathered params to average over: M becomes M, M_sd and M_n, and is empty if a value is lacking"},
    {.name = "columns",
     .is_list = true,
     .is_optional = true,
     .help = "the metrics to keep; a name may contain * (default: all)"},
    {0},
};

static void add_row(MetricTableBuilder *builder, const GatheredInput *files, char *const *values,
                    MetricRowStatus status)
{
    metric_table_add_row(builder, NULL, NULL, NULL, status);
    for (size_t i = 0; i < files->param_count; i++)
        metric_table_set_param(builder, files->params[i], values[i]);
}

static MetricTable *read_table(const GatheredInput *files, GError **err)
{
    MetricTableBuilder *builder = metric_table_builder_new();
    g_auto(MetricSet) set = {0};
    bool is_valid = true;
    for (size_t file = 0; is_valid && file < files->count; file++) {
        g_autofree char *name = g_path_get_basename(files->paths[file]);
        metric_set_reset(&set);
        is_valid = metric_set_read_path(&set, files->paths[file], NULL, err);
        add_row(builder, files, files->values[file], METRIC_ROW_CURRENT);
        metric_table_add_metrics(builder, name, &set);
    }
    for (size_t i = 0; i < files->missing_count; i++)
        add_row(builder, files, files->missing_values[i], METRIC_ROW_FAILED);
    g_autoptr(MetricTable) table = metric_table_builder_finish(builder);
    is_valid =
        is_valid && (table->rows->len > 0 || files->count == 0 ||
                     fail(err, "%s has no metrics: numbers in JSON, JSON Lines, or a small CSV or TSV table",
                          files->paths[0]));
    return is_valid ? g_steal_pointer(&table) : NULL;
}

GString *gathered_metrics_format_csv(const Task *task, const char *sort, bool is_descending, GError **err)
{
    const Settings *settings = task_get_settings(task);
    MetricQuery query = {.metrics = settings_get_optional_list(settings, "columns"),
                         .mean_over = settings_get_optional_list(settings, "mean_over"),
                         .sort = sort,
                         .is_descending = is_descending};
    g_autoptr(MetricTable) instances = read_table(task_get_gathered_input(task, "metrics"), err);
    g_autoptr(MetricTable) table = instances ? metric_table_query(instances, &query, err) : NULL;
    if (!table)
        return NULL;
    size_t incomplete_count = 0;
    for (guint i = 0; i < table->rows->len; i++)
        incomplete_count += metric_table_get_row(table, i)->status != METRIC_ROW_CURRENT;
    if (incomplete_count)
        task_log_message("rows that lack a value, which the column 'status' marks: %zu", incomplete_count);
    GString *text = g_string_new(NULL);
    metric_table_write(table, &(MetricWriteOptions){.format = METRIC_OUTPUT_CSV}, text);
    return text;
}
