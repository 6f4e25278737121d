/* api_curves.c: the training curves in the outputs of instances, including those that are being written. */
#include "engine/cache/project_opener.h"
#include "engine/history/attempt_queries.h"
#include "engine/provenance/result_metrics.h"
#include "engine/web/metric_snapshot.h"
#include "executor/checkpoint/checkpoint.h"
#include "support/json_writer.h"

#include <math.h>

enum { MAX_INSTANCE_COUNT = 30, MAX_BUCKET_COUNT = 500 };

static void append_point(const CurvePoint *point, GString *json)
{
    json_open_container(json, NULL, '{');
    json_append_number_member(json, "x", point->step);
    json_append_number_member(json, "y", point->value);
    g_string_append_c(json, '}');
}

/* A long curve keeps the extremes of each bucket and its last point, so that no spike or NaN disappears. */
static void append_points(const GArray *curve, GString *json)
{
    const CurvePoint *points = (const CurvePoint *)curve->data;
    guint bucket_size = curve->len / MAX_BUCKET_COUNT + 1;
    json_open_container(json, "points", '[');
    for (guint start = 0; start < curve->len; start += bucket_size) {
        guint end = MIN(start + bucket_size, curve->len), lowest = start, highest = start;
        for (guint i = start; i < end; i++) {
            lowest = isnan(points[i].value) || points[i].value < points[lowest].value ? i : lowest;
            highest = isnan(points[highest].value) || points[i].value >= points[highest].value ? i : highest;
        }
        for (guint i = start; i < end; i++)
            if (i == lowest || i == highest || i + 1 == curve->len)
                append_point(&points[i], json);
    }
    g_string_append_c(json, ']');
}

static void append_curves(const MetricSet *set, const char *instance, const char *status, GString *json)
{
    for (size_t i = 0; i < metric_set_count_curves(set); i++) {
        const MetricCurve *curve = set->curves->pdata[i];
        json_open_container(json, NULL, '{');
        json_append_string_member(json, "instance", instance);
        json_append_string_member(json, "status", status);
        json_append_string_member(json, "name", curve->name);
        json_append_string_member(json, "file", curve->file);
        json_append_string_member(json, "step", curve->step_name);
        append_points(curve->points, json);
        g_string_append_c(json, '}');
    }
}

/* A file that is malformed halfway through a write is read again by the next request. */
static void read_running_attempt(MetricSet *set, const Project *project, const InstanceConfig *config,
                                 const Digest *key)
{
    g_autofree char *work_directory = action_format_work_directory(key);
    set->accepts_partial_line = true;
    for (size_t i = 0; i < config->outputs.count; i++) {
        const char *file = config->outputs.items[i].value;
        g_autofree char *path = g_build_filename(project->root, work_directory, file, NULL);
        if (output_can_have_metrics(file))
            metric_set_read_path(set, path, file, NULL);
    }
    g_auto(Checkpoint) checkpoint = {0};
    checkpoint_init(&checkpoint, project->root, key);
    if (metric_set_count_curves(set) == 0)
        metric_set_read_path(set, checkpoint.files_directory, "checkpoint", NULL);
}

static void append_instance_curves(const MetricSnapshot *snapshot, guint index, const Project *project,
                                   GString *json)
{
    const MetricSource *source = &g_array_index(snapshot->sources, MetricSource, index);
    bool is_running = g_array_index(snapshot->entries, StatusEntry, index).state == DISPLAY_RUNNING;
    g_autofree char *path = graph_format_path(snapshot->graph, source->instance);
    g_auto(MetricSet) set = {.collects_curves = true};
    Digest key;
    if (is_running && history_get_running_attempt_key(project->db, snapshot->active_run, path, &key))
        read_running_attempt(&set, project, graph_get_config(snapshot->graph, source->instance), &key);
    bool has_result = !is_running && source->result && source->status != METRIC_ROW_FAILED;
    Entry output;
    for (EntryReader reader = has_result ? result_read_outputs(source->result) : (EntryReader){0};
         entry_reader_next(&reader, &output);)
        result_metrics_read_output(&set, project->store, &output, NULL);
    append_curves(&set, path, is_running ? "running" : metric_row_status_names[source->status], json);
}

bool api_list_curves(ApiRequest *request, GError **err)
{
    const char *list = NULL;
    if (!request_require_string(request, "instances", &list, err))
        return false;
    g_auto(GStrv) selectors = g_strsplit(list, "\n", MAX_INSTANCE_COUNT + 1);
    g_auto(MetricSnapshot) snapshot = {0};
    if (g_strv_length(selectors) <= MAX_INSTANCE_COUNT &&
        !metric_snapshot_create(&snapshot, request, (const char *const *)selectors, err))
        return false;
    if (!snapshot.sources || snapshot.sources->len > MAX_INSTANCE_COUNT)
        return fail(err, "curves are shown for up to %d instances at once", MAX_INSTANCE_COUNT);
    g_autoptr(Project) project = project_open(request->server->root, PROJECT_READ, NULL, err);
    if (!project)
        return false;
    metric_snapshot_load_results(&snapshot, project);
    json_open_container(g_string_append_c(request->streamed_reply, '{'), "curves", '[');
    for (guint i = 0; i < snapshot.sources->len; i++)
        append_instance_curves(&snapshot, i, project, request->streamed_reply);
    g_string_append(request->streamed_reply, "]}");
    return true;
}
