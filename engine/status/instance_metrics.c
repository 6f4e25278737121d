#include "engine/status/instance_metrics.h"

#include "engine/provenance/result_metrics.h"
#include "engine/provenance/snapshot.h"
#include "executor/trace/dependencies.h"
#include "support/parallel.h"
#include "support/string_append.h"

/* The files of a batch are read in parallel, and then added in order. */
enum { BATCH_SIZE = 4096 };

typedef struct {
    MetricSet set;
    GError *error; /* the first */
} InstanceFiles;

typedef struct {
    const Store *store;
    const MetricSource *sources;
    InstanceFiles *files;
} Batch;

static void read_output(InstanceFiles *files, const Store *store, const Entry *output)
{
    size_t first = files->set.count;
    result_metrics_read_output(&files->set, store, output, files->error ? NULL : &files->error);
    for (size_t i = first; i < files->set.count; i++) {
        Metric *metric = &files->set.metrics[i];
        g_autofree char *path = metric->file ? g_build_filename(output->path, metric->file, NULL) : NULL;
        metric->file = path ? arena_strdup(&files->set.arena, path) : output->path;
    }
}

static bool read_batch_item(size_t index, void *user, GError **err G_GNUC_UNUSED)
{
    const Batch *batch = user;
    /* An earlier result says nothing about an attempt that failed. */
    const Result *result =
        batch->sources[index].status == METRIC_ROW_FAILED ? NULL : batch->sources[index].result;
    Entry output;
    for (EntryReader reader = result ? result_read_outputs(result) : (EntryReader){0};
         entry_reader_next(&reader, &output);)
        read_output(&batch->files[index], batch->store, &output);
    return true;
}

/* Completes the row, and empties `files`. */
static void add_files(MetricTableBuilder *builder, const char *workflow, const char *instance,
                      InstanceFiles *files)
{
    metric_table_add_metrics(builder, NULL, &files->set);
    if (files->error) {
        g_autofree char *directory = g_build_filename(RESULTS_DIRECTORY, workflow, instance, NULL);
        metric_table_mark_malformed(builder, directory, files->error);
    }
    g_clear_error(&files->error);
    metric_set_reset(&files->set);
}

/* True if the text of a map only joins its fields. */
static bool has_generated_name(const Value *value)
{
    const char *rest = value->text;
    for (size_t i = 0; i < value->fields.count; i++) {
        const KeyValue *field = &value->fields.items[i];
        if (g_str_equal(field->name, "name") || g_str_equal(field->name, "label") ||
            !g_str_has_prefix(rest, field->value))
            return false;
        rest += strlen(field->value);
        rest += *rest == '-';
    }
    return value->fields.count > 0 && !*rest;
}

static void add_params(MetricTableBuilder *builder, const Graph *graph, uint32_t instance, GString *buffer)
{
    const Task *task = graph_get_task(graph, instance);
    for (uint32_t slot = 0; slot < task->params.count; slot++) {
        const char *name = task_get_param_name(task, task->params.items[slot]);
        const Value *value = graph_get_value(graph, instance, task->params.items[slot]);
        if (!has_generated_name(value))
            metric_table_set_param(builder, name, value->text);
        for (size_t i = 0; i < value->fields.count; i++) {
            const KeyValue *field = &value->fields.items[i];
            bool is_name = g_str_equal(field->name, "name") || g_str_equal(field->name, "label");
            string_append(string_append(g_string_assign(buffer, name), "."), field->name);
            if (!is_name || !g_str_equal(field->value, value->text))
                metric_table_set_param(builder, buffer->str, field->value);
        }
    }
}

bool *instance_metrics_select(const Graph *graph, const char *const *selectors, GError **err)
{
    g_autofree bool *selected = g_new0(bool, graph->count + 1);
    bool selects_all = !selectors || !*selectors;
    for (; !selects_all && *selectors; selectors++)
        if (!graph_select_instances(graph, *selectors, selected, err))
            return NULL;
    for (uint32_t i = 0; i < graph->count; i++)
        selected[i] = (selects_all || selected[i]) && graph->instances[i].is_selected;
    return g_steal_pointer(&selected);
}

static bool can_have_metrics(const InstanceConfig *config)
{
    for (size_t i = 0; i < config->outputs.count; i++)
        if (output_can_have_metrics(config->outputs.items[i].value))
            return true;
    return false;
}

GArray *instance_metrics_list_sources(const StatusTable *status, const bool *selected)
{
    const Graph *graph = status->graph;
    GArray *sources = g_array_new(FALSE, FALSE, sizeof(MetricSource));
    for (uint32_t position = 0; position < graph->workflow->task_count; position++) {
        IndexList instances = graph->task_instances[graph->workflow->order[position]];
        for (uint32_t k = 0; k < instances.count; k++) {
            uint32_t i = instances.items[k];
            DisplayState state = status->entries[i].state;
            MetricSource source = {.instance = i,
                                   .status = display_state_is_success(state) || status->entries[i].result
                                                 ? METRIC_ROW_CURRENT
                                             : display_state_is_failure(state) ? METRIC_ROW_FAILED
                                                                               : METRIC_ROW_OUTDATED};
            if (selected[i] && can_have_metrics(graph_get_config(graph, i)))
                g_array_append_val(sources, source);
        }
    }
    return sources;
}

MetricTable *instance_metrics_build_table(const Project *project, const Graph *graph, const GArray *sources)
{
    MetricTableBuilder *builder = metric_table_builder_new();
    size_t capacity = MIN(sources->len, BATCH_SIZE);
    g_autofree InstanceFiles *files = g_new0(InstanceFiles, capacity + 1);
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GString) buffer = g_string_new(NULL);
    for (size_t start = 0; start < sources->len; start += BATCH_SIZE) {
        Batch batch = {project->store, &g_array_index(sources, MetricSource, start), files};
        size_t count = MIN(sources->len - start, BATCH_SIZE);
        parallel_for_each(count, read_batch_item, &batch, NULL);
        for (size_t i = 0; i < count; i++) {
            const MetricSource *source = &batch.sources[i];
            bool is_missing = source->status != METRIC_ROW_FAILED && !source->result;
            graph_append_path(graph, source->instance, g_string_truncate(path, 0));
            metric_table_add_row(builder, graph_get_task(graph, source->instance)->id, NULL, path->str,
                                 is_missing ? METRIC_ROW_MISSING : source->status);
            add_params(builder, graph, source->instance, buffer);
            add_files(builder, graph->workflow->name, path->str, &files[i]);
        }
    }
    for (size_t i = 0; i < capacity; i++)
        metric_set_clear(&files[i].set);
    return metric_table_builder_finish(builder);
}

typedef struct {
    MetricTableBuilder *builder;
    const Snapshot *snapshot;
    const char *run;
    InstanceFiles files;
} HistoryReader;

static void add_recorded_outputs(HistoryReader *reader, const char *path, const LineageNode *node)
{
    for (size_t i = 0; node && i < node->output_count; i++)
        if (node->outputs[i].tag != DEPENDENCY_WRITTEN)
            read_output(&reader->files, reader->snapshot->project->store, &node->outputs[i]);
    add_files(reader->builder, reader->snapshot->workflow, path, &reader->files);
}

/* `selector` is "TASK" or "TASK/k=v,k=v". */
static bool matches_selector(const char *selector, const char *task, json_t *params)
{
    g_auto(GStrv) parts = g_strsplit(selector, "/", 2);
    g_auto(GStrv) pairs = g_strsplit(parts[0] && parts[1] ? parts[1] : "", ",", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) sides = g_strsplit(*pair, "=", 2);
        if (!sides[0] || g_strcmp0(json_get_string_field(params, sides[0]), sides[1]) != 0)
            return false;
    }
    return g_strcmp0(parts[0], task) == 0;
}

static bool matches_any_selector(const char *const *selectors, const char *task, const char *params_json)
{
    if (!selectors || !*selectors)
        return true;
    json_auto_t *params = json_loads(params_json, 0, NULL);
    while (*selectors && !matches_selector(*selectors, task, params))
        selectors++;
    return *selectors;
}

/* Adds the instances of the run's own graph, so that one without a result counts as missing. Removes each
 * from `nodes_by_path`. */
static void add_graph_rows(HistoryReader *reader, GHashTable *nodes_by_path, const char *const *selectors)
{
    const json_t *request = json_object_get(reader->snapshot->run, "request");
    g_autofree const char **recipes = json_array_to_strv(json_object_get(request, "recipes"));
    g_autofree const char **targets = json_array_to_strv(json_object_get(request, "targets"));
    g_autoptr(Workflow) workflow = snapshot_parse_workflow(reader->snapshot);
    g_autoptr(Graph) graph = workflow ? graph_expand(workflow, recipes, targets, NULL) : NULL;
    g_autoptr(GString) buffer = g_string_new(NULL);
    for (uint32_t i = 0; graph && i < graph->count; i++) {
        const Task *task = graph_get_task(graph, i);
        graph_append_params(graph, i, g_string_truncate(buffer, 0));
        if (task->is_late || !matches_any_selector(selectors, task->id, buffer->str))
            continue;
        g_autofree char *path = graph_format_path(graph, i);
        const LineageNode *node = g_hash_table_lookup(nodes_by_path, path);
        g_hash_table_remove(nodes_by_path, path);
        metric_table_add_row(reader->builder, task->id, reader->run, path,
                             node ? METRIC_ROW_CURRENT : METRIC_ROW_MISSING);
        add_params(reader->builder, graph, i, buffer);
        add_recorded_outputs(reader, path, node);
    }
}

static void add_run_rows(MetricTableBuilder *builder, const Snapshot *snapshot, const char *const *selectors)
{
    g_autofree char *run = g_strdup_printf("%" G_GINT64_FORMAT, snapshot->id);
    HistoryReader reader = {.builder = builder, .snapshot = snapshot, .run = run};
    const InstanceResult *instances = (const InstanceResult *)snapshot->instances->data;
    g_autoptr(GHashTable) nodes_by_path = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < snapshot->instances->len; i++)
        g_hash_table_insert(nodes_by_path, (char *)instances[i].path, (LineageNode *)instances[i].node);
    add_graph_rows(&reader, nodes_by_path, selectors);
    for (guint i = 0; i < snapshot->instances->len; i++) { /* those that the run added to its graph */
        const LineageNode *node = g_hash_table_lookup(nodes_by_path, instances[i].path);
        if (!node || !matches_any_selector(selectors, node->task, node->params))
            continue;
        metric_table_add_row(builder, node->task, run, instances[i].path, METRIC_ROW_CURRENT);
        json_auto_t *params = json_loads(node->params, 0, NULL);
        const char *name = NULL;
        json_t *value = NULL;
        json_object_foreach(params, name, value)
            metric_table_set_param(builder, name, json_string_value(value));
        add_recorded_outputs(&reader, instances[i].path, node);
    }
    metric_set_clear(&reader.files.set);
    json_auto_t *notes = json_array();
    snapshot_add_incompleteness_notes(snapshot, notes);
    for (size_t i = 0; i < json_array_size(notes); i++)
        metric_table_add_warning(builder, json_string_value(json_array_get(notes, i)));
}

MetricTable *instance_metrics_build_history_table(const Project *project, const char *workflow,
                                                  const char *const *runs, const char *const *selectors,
                                                  GError **err)
{
    MetricTableBuilder *builder = metric_table_builder_new();
    g_autoptr(GHashTable) seen_runs = g_hash_table_new(NULL, NULL);
    bool is_valid = true;
    for (; is_valid && *runs; runs++) {
        int64_t run = g_str_equal(*runs, "last") ? history_get_last_run(project->db, workflow) : 0;
        run = run ? run : history_find_run(project, *runs, err);
        g_autoptr(Snapshot) snapshot = run ? snapshot_load(project, run, err) : NULL;
        is_valid = snapshot && (g_str_equal(snapshot->workflow, workflow) ||
                                fail(err, "run %s is of the workflow '%s', not of '%s'", *runs,
                                     snapshot->workflow, workflow));
        if (is_valid && g_hash_table_add(seen_runs, GSIZE_TO_POINTER(run)))
            add_run_rows(builder, snapshot, selectors);
    }
    g_autoptr(MetricTable) table = metric_table_builder_finish(builder);
    return is_valid && db_commit(project->db, err) ? g_steal_pointer(&table) : NULL;
}
