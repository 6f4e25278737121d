/* api_metrics.c: the table of `xpflow metrics`, a page at a time. */
#include "engine/cache/project_opener.h"
#include "engine/web/metric_snapshot.h"
#include "support/json_writer.h"
#include "support/metrics/metric_writer.h"

#include <math.h>

static GStrv split_argument(const ApiRequest *request, const char *name, const char *separator)
{
    const char *text = request_get_string(request, name);
    return g_strsplit(text ? text : "", separator, -1);
}

/* Sorting or grouping the same rows again reads no file. */
static MetricTable *load_table(ApiRequest *request, GError **err)
{
    WebServer *server = request->server;
    g_auto(GStrv) tasks = split_argument(request, "task", "\n");
    g_auto(GStrv) runs = split_argument(request, "runs", ",");
    g_auto(MetricSnapshot) snapshot = {0};
    /* An earlier run may have tasks that the draft lacks. */
    if (!metric_snapshot_create(&snapshot, request, *runs ? NULL : (const char *const *)tasks, err))
        return NULL;
    g_autofree char *key = g_strdup_printf("%s\n%s\n%s", digest_format_hex(&snapshot.version).text,
                                           *runs ? request_get_string(request, "runs") : "",
                                           *tasks ? request_get_string(request, "task") : "");
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->metrics_lock);
    if (g_strcmp0(server->metrics_key, key) == 0)
        return metric_table_ref(server->metrics);
    g_autoptr(Project) project = project_open(server->root, PROJECT_READ, NULL, err);
    if (!project)
        return NULL;
    if (!*runs)
        metric_snapshot_load_results(&snapshot, project);
    MetricTable *table = *runs ? instance_metrics_build_history_table(project, snapshot.graph->workflow->name,
                                                                      (const char *const *)runs,
                                                                      (const char *const *)tasks, err)
                               : instance_metrics_build_table(project, snapshot.graph, snapshot.sources);
    if (table) {
        metric_table_unref(server->metrics);
        g_free(server->metrics_key);
        server->metrics = metric_table_ref(table);
        server->metrics_key = g_steal_pointer(&key);
    }
    return table;
}

static bool is_name_in_argument(const ApiRequest *request, const char *argument, const char *name)
{
    const char *text = request_get_string(request, argument);
    return text && strstr(text, name);
}

/* Those whose value is the same in every row, and that the request does not use, are left out. */
static GPtrArray *list_varying_metrics(const ApiRequest *request, const MetricTable *table)
{
    GPtrArray *names = g_ptr_array_new();
    for (uint32_t column = 0; column < table->metric_names->len; column++) {
        const char *name = table->metric_names->pdata[column];
        const MetricCell *first = NULL;
        bool is_varying =
            is_name_in_argument(request, "sort", name) || is_name_in_argument(request, "where", name);
        uint32_t cell_count = 0;
        for (guint row = 0; !is_varying && row < table->rows->len; row++) {
            const MetricCell *cell = metric_row_find_cell(table, metric_table_get_row(table, row), column);
            first = first ? first : cell;
            cell_count += cell != NULL;
            is_varying = cell && cell->value != first->value;
        }
        if (is_varying || cell_count < 2)
            g_ptr_array_add(names, (gpointer)name);
    }
    g_ptr_array_add(names, NULL);
    return names;
}

/* What a client can average over, whatever its filter has hidden. */
static void append_varying_params(const MetricTable *table, GString *json)
{
    json_open_container(json, "params", '[');
    for (uint32_t param = 0; param < table->param_names->len; param++) {
        const char *first = NULL;
        bool is_varying = false;
        for (guint row = 0; !is_varying && row < table->rows->len; row++) {
            const char *value = metric_row_get_param(metric_table_get_row(table, row), param);
            first = first ? first : value;
            is_varying = value && value != first;
        }
        if (is_varying)
            json_append_string_item(json, table->param_names->pdata[param]);
    }
    g_string_append_c(json, ']');
}

static bool parse_write_options(const ApiRequest *request, MetricWriteOptions *options, GError **err)
{
    const char *format = request_get_string(request, "format");
    int64_t offset = 0, limit = 0, is_varying = 0;
    *options = (MetricWriteOptions){.digits = -1, .is_for_spreadsheet = true};
    if (!metric_output_format_parse(format ? format : "json", &options->format, err) ||
        !request_parse_integer(request, "offset", 0, UINT32_MAX, &offset, err) ||
        !request_parse_integer(request, "limit", 1, UINT32_MAX, &limit, err) ||
        !request_parse_integer(request, "varying", 0, 1, &is_varying, err))
        return false;
    options->offset = (uint32_t)offset;
    options->max_row_count = (uint32_t)limit;
    options->omits_constant_params = is_varying;
    return true;
}

bool api_list_metrics(ApiRequest *request, GError **err)
{
    MetricWriteOptions options;
    int64_t is_descending = 0;
    g_autoptr(MetricTable) instances =
        parse_write_options(request, &options, err) &&
                request_parse_integer(request, "descending", 0, 1, &is_descending, err)
            ? load_table(request, err)
            : NULL;
    if (!instances)
        return false;
    g_autoptr(GPtrArray) metrics =
        options.omits_constant_params ? list_varying_metrics(request, instances) : NULL;
    g_auto(GStrv) filters = split_argument(request, "where", "\n");
    g_auto(GStrv) mean_over = split_argument(request, "mean_over", ",");
    MetricQuery query = {.metrics = metrics ? (const char *const *)metrics->pdata : NULL,
                         .filters = (const char *const *)filters,
                         .mean_over = (const char *const *)mean_over,
                         .sort = request_get_string(request, "sort"),
                         .is_descending = is_descending};
    g_autoptr(MetricTable) table = metric_table_query(instances, &query, err);
    if (!table)
        return false;
    if (options.format != METRIC_OUTPUT_JSON) {
        g_autoptr(GString) text = g_string_new(NULL);
        metric_table_write(table, &options, text);
        request_set_reply_field(request, "text", json_from_string(text->str));
        return true;
    }
    GString *reply = request->streamed_reply;
    metric_table_write(table, &options, reply);
    append_varying_params(instances,
                          g_string_truncate(reply, (gsize)(strrchr(reply->str, '}') - reply->str)));
    g_string_append_c(reply, '}');
    return true;
}
