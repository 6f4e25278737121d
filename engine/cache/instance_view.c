/* instance_view.c: decides whose version of a side output an instance must read. */
#include "engine/cache/side_outputs.h"

void view_clear(InstanceView *view)
{
    g_clear_pointer(&view->upstream_writers, g_hash_table_unref);
    g_clear_pointer(&view->upstream_instances, g_hash_table_unref);
    g_clear_pointer(&view->written_directories, g_hash_table_unref);
    g_clear_pointer(&view->listed_entries, g_hash_table_unref);
    g_clear_pointer(&view->listing, g_bytes_unref);
}

static void add_upstream_instance(InstanceView *view, uint32_t instance)
{
    const SideOutputs *side_outputs = view->side_outputs;
    const Result *result = side_outputs->results[instance];
    const SideWriter *writer = result ? side_output_index_find_writer(side_outputs->index, result->id) : NULL;
    if (writer)
        g_hash_table_insert(view->upstream_writers, (gpointer)writer, GUINT_TO_POINTER(instance + 1));
    if (!result || result->id <= side_outputs->index->last_format_1_result || (writer && writer->is_untraced))
        view->last_unrecorded_writer = MAX(view->last_unrecorded_writer, instance + 1);
}

GHashTable *view_get_upstream_writers(InstanceView *view)
{
    if (view->upstream_writers)
        return view->upstream_writers;
    view->upstream_writers = g_hash_table_new(NULL, NULL);
    view->upstream_instances = g_hash_table_new(NULL, NULL);
    const Graph *graph = view->side_outputs->graph;
    g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    if (view->side_outputs->has_upstream_writer[graph->instances[view->instance].task])
        g_array_append_val(queue, view->instance);
    for (guint next = 0; next < queue->len; next++) {
        IndexList deps = adjacency_get_neighbours(&graph->deps, g_array_index(queue, uint32_t, next));
        for (const uint32_t *dep = deps.items; dep < deps.items + deps.count; dep++) {
            if (!g_hash_table_add(view->upstream_instances, GUINT_TO_POINTER(*dep + 1)))
                continue;
            add_upstream_instance(view, *dep);
            g_array_append_vals(queue, dep, 1);
        }
    }
    return view->upstream_writers;
}

/* NONE if `writer` did not produce the current result of an upstream instance. */
static uint32_t find_upstream_instance(InstanceView *view, const SideWriter *writer)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(view_get_upstream_writers(view), writer)) - 1;
}

bool view_is_upstream(InstanceView *view, const SideWriter *writer)
{
    return find_upstream_instance(view, writer) != NO_INDEX;
}

bool view_is_own_task(const InstanceView *view, const SideWriter *writer)
{
    /* The result may have been produced under another task id, or in another workflow. */
    const SideWriter current = {.workflow = view->side_outputs->graph->workflow->name,
                                .task = view_get_task(view)->id};
    return side_writers_share_task(writer, &current) || side_writers_share_task(writer, view->own_writer);
}

bool view_has_write_under(InstanceView *view, const char *directory)
{
    if (!view->written_directories) {
        view->written_directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (guint i = 0; view->own_writer && i < view->own_writer->writes->len; i++) {
            const char *path = ((const SideWrite *)view->own_writer->writes->pdata[i])->path;
            for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
                g_hash_table_add(view->written_directories, g_strndup(path, (gsize)(slash - path)));
        }
    }
    return g_hash_table_contains(view->written_directories, directory);
}

uint32_t side_outputs_find_instance(SideOutputs *side_outputs, const SideWriter *writer)
{
    if (!writer || !g_str_equal(writer->workflow, side_outputs->graph->workflow->name))
        return NO_INDEX;
    if (!side_outputs->instance_numbers)
        side_outputs->instance_numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = g_hash_table_size(side_outputs->instance_numbers); i < side_outputs->graph->count; i++)
        g_hash_table_insert(side_outputs->instance_numbers, graph_format_path(side_outputs->graph, i),
                            GUINT_TO_POINTER(i + 1));
    return GPOINTER_TO_UINT(g_hash_table_lookup(side_outputs->instance_numbers, writer->instance)) - 1;
}

ExpectedWrite view_find_upstream_write(InstanceView *view, const SidePath *path)
{
    const Instance *instances = view->side_outputs->graph->instances;
    ExpectedWrite nearest = {0};
    uint32_t nearest_instance = NO_INDEX;
    for (guint i = 0; g_hash_table_size(view_get_upstream_writers(view)) > 0 && i < path->writes->len; i++) {
        const SideWrite *write = path->writes->pdata[i];
        uint32_t instance = find_upstream_instance(view, write->writer);
        if (instance == NO_INDEX)
            continue;
        /* Instances are numbered in topological order. */
        bool is_sibling = nearest.write && instances[instance].task == instances[nearest_instance].task;
        if (!nearest.write || is_sibling || instance > nearest_instance) {
            nearest = (ExpectedWrite){write, !is_sibling};
            nearest_instance = instance;
        }
    }
    return nearest;
}

bool is_accumulated_write(const SidePath *path, const SideWrite *write)
{
    for (guint i = 0; path->has_in_place_write && i < path->writes->len; i++) {
        const SideWrite *other = path->writes->pdata[i];
        if (other->is_in_place && side_writers_share_task(other->writer, write->writer) &&
            other->writer->run_id >= write->writer->run_id)
            return true;
    }
    return false;
}

/* Restoring `write` would discard these updates, which a clean run has too. */
static bool is_updated_by_other_instances(InstanceView *view, const SidePath *path, const SideWrite *write)
{
    const Graph *graph = view->side_outputs->graph;
    bool has_peers = view->had_concurrent_attempts ||
                     graph_has_several_instances(graph, graph->instances[view->instance].task);
    for (guint i = 0; path->has_in_place_write && i < path->writes->len; i++) {
        const SideWrite *other = path->writes->pdata[i];
        if (other->is_in_place && other->id > write->id &&
            (has_peers || side_outputs_find_instance(view->side_outputs, other->writer) != view->instance))
            return true;
    }
    return false;
}

/* An instance between the writer and the reader may have changed the file without leaving a record. */
static bool may_have_unrecorded_write(InstanceView *view, const SidePath *path, uint32_t writer_instance)
{
    if (view->last_unrecorded_writer > writer_instance + 1)
        return true;
    const Graph *graph = view->side_outputs->graph;
    bool is_after_writer = false;
    for (const uint32_t *task = graph->workflow->order; *task != graph->instances[view->instance].task;
         task++) {
        const Task *definition = &graph->workflow->tasks[*task];
        if (is_after_writer && (definition->is_late || graph->task_instances[*task].count > 0) &&
            is_path_ignored(definition->ignore, view->side_outputs->project->root, path->path))
            return true;
        is_after_writer |= *task == graph->instances[writer_instance].task;
    }
    return false;
}

/* Renaming or replacing a directory removes the files in it, with no write of their own. */
static bool has_replaced_parent(InstanceView *view, const SidePath *path, uint32_t writer_instance)
{
    for (const char *slash = path->path; (slash = strchr(slash + 1, '/'));) {
        g_autofree char *parent_path = g_strndup(path->path, (gsize)(slash - path->path));
        const SidePath *parent = side_output_index_find_path(view->side_outputs->index, parent_path);
        for (guint i = 0; parent && i < parent->writes->len; i++) {
            const SideWrite *write = parent->writes->pdata[i];
            uint32_t instance = find_upstream_instance(view, write->writer);
            if (write->tag != SIDE_OUTPUT_CREATED && instance != NO_INDEX && instance > writer_instance)
                return true;
        }
    }
    return false;
}

static bool is_read_by_writer(const SidePath *path, const SideWriter *writer)
{
    return side_path_find_reader(path, writer->workflow, writer->task);
}

/* This run does not validate another workflow's results, so an edit of their files is preserved. A file that
 * its writer reads is a cache, and stays deleted. */
static ExpectedWrite find_other_workflow_write(const InstanceView *view, const SidePath *path)
{
    const SideOutputs *side_outputs = view->side_outputs;
    for (guint i = path->writes->len; i-- > 0 && !path->has_in_place_write;) {
        const SideWrite *write = path->writes->pdata[i];
        if (!write->writer || !write->writer->is_current)
            continue;
        struct stat status;
        bool is_restorable = !g_str_equal(write->writer->workflow, side_outputs->graph->workflow->name) &&
                             !view_is_own_task(view, write->writer) && !is_logger_path(path->path) &&
                             !stat_project_path(side_outputs->project, path->path, &status) &&
                             (write->content.kind == CONTENT_DIRECTORY ||
                              (!is_read_by_writer(path, write->writer) &&
                               store_has_blob(side_outputs->project->store, &write->content.digest)));
        return (ExpectedWrite){is_restorable ? write : NULL, false};
    }
    return (ExpectedWrite){0};
}

ExpectedWrite view_find_expected_write(InstanceView *view, const SidePath *path)
{
    const SideOutputs *side_outputs = view->side_outputs;
    ExpectedWrite expected = view_find_upstream_write(view, path);
    const SideWrite *write = expected.write;
    if (is_path_ignored(view_get_task(view)->ignore, side_outputs->project->root, path->path))
        return (ExpectedWrite){0};
    if (!write)
        return find_other_workflow_write(view, path);
    uint32_t instance = find_upstream_instance(view, write->writer);
    /* A task without outputs reruns when its files change, so the files on disk are current. */
    if (write->content.kind == CONTENT_MISSING || write->content.kind == CONTENT_OTHER ||
        graph_get_config(side_outputs->graph, instance)->outputs.count == 0 ||
        is_logger_metadata(path->path) || is_accumulated_write(path, write) ||
        is_updated_by_other_instances(view, path, write) || may_have_unrecorded_write(view, path, instance) ||
        has_replaced_parent(view, path, instance) ||
        (write->is_ambiguous && is_read_by_writer(path, write->writer)))
        return (ExpectedWrite){0};
    side_output_index_update_mode(side_outputs->index, write);
    if (expected.is_unique)
        return expected;
    /* In a clean run, any of the gathered instances may be the last to write. */
    FileDigest on_disk = side_output_read_content(side_outputs->project, path->path);
    for (guint i = 0; i < path->writes->len; i++) {
        const SideWrite *other = path->writes->pdata[i];
        if (file_digest_equal(&other->content, &on_disk) && view_is_upstream(view, other->writer) &&
            side_writers_share_task(other->writer, write->writer))
            expected.write = other;
    }
    return expected;
}

bool view_is_accumulated_file_missing(InstanceView *view, const SidePath *path)
{
    const SideWrite *write = view_find_upstream_write(view, path).write;
    struct stat status;
    return write && write->writer->run_id != view->side_outputs->run_id &&
           is_accumulated_write(path, write) &&
           file_digest_is_file(&side_path_get_last_write(path)->content) &&
           graph_get_config(view->side_outputs->graph, find_upstream_instance(view, write->writer))
                   ->outputs.count > 0 &&
           !may_have_unrecorded_write(view, path, find_upstream_instance(view, write->writer)) &&
           !side_path_find_write(path, view->own_writer) &&
           !stat_project_path(view->side_outputs->project, path->path, &status);
}

/* The current writer of the upstream instance that `writer` was an attempt of. False if that is not upstream.
 */
static bool find_current_upstream_writer(InstanceView *view, const SideWriter *writer,
                                         const SideWriter **current)
{
    if (g_hash_table_size(view_get_upstream_writers(view)) + g_hash_table_size(view->upstream_instances) == 0)
        return false;
    uint32_t instance = side_outputs_find_instance(view->side_outputs, writer);
    if (instance == NO_INDEX ||
        !g_hash_table_contains(view->upstream_instances, GUINT_TO_POINTER(instance + 1)))
        return false;
    const Result *result = view->side_outputs->results[instance];
    *current = result ? side_output_index_find_writer(view->side_outputs->index, result->id) : NULL;
    return true;
}

static bool has_upstream_task(InstanceView *view, const SideWriter *writer)
{
    const Graph *graph = view->side_outputs->graph;
    uint32_t task = g_str_equal(writer->workflow, graph->workflow->name)
                        ? workflow_find_task(graph->workflow, writer->task, NULL)
                        : NO_INDEX;
    view_get_upstream_writers(view);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, view->upstream_instances);
    for (gpointer number = NULL; task != NO_INDEX && g_hash_table_iter_next(&iterator, &number, NULL);)
        if (graph->instances[GPOINTER_TO_UINT(number) - 1].task == task)
            return graph_get_config(graph, GPOINTER_TO_UINT(number) - 1)->outputs.count > 0;
    return false;
}

/* A growing graph may not have the instance yet. Its latest result is deleted once its values are known to be
 * gone. */
static bool is_instance_expected(SideOutputs *side_outputs, const SideWriter *writer)
{
    return side_outputs_find_instance(side_outputs, writer) != NO_INDEX ||
           (side_outputs->graph->growth &&
            results_has_latest(side_outputs->project->db, writer->workflow, writer->instance));
}

bool view_is_obsolete_file(InstanceView *view, const SidePath *path)
{
    const SideWrite *first = path->writes->pdata[0], *last = side_path_get_last_write(path);
    if (first->tag != SIDE_OUTPUT_CREATED || path->has_in_place_write ||
        !file_digest_is_file(&last->content) || !last->writer || is_logger_path(path->path) ||
        !has_upstream_task(view, last->writer) || view->last_unrecorded_writer > 0 ||
        (view->own_writer && view->own_writer->is_untraced))
        return false;
    for (guint i = 0; i < path->writes->len; i++) {
        const SideWriter *writer = ((const SideWrite *)path->writes->pdata[i])->writer, *current = NULL;
        if (!side_writers_share_task(writer, last->writer) || view_is_upstream(view, writer) ||
            (is_instance_expected(view->side_outputs, writer) &&
             !find_current_upstream_writer(view, writer, &current)))
            return false;
    }
    /* The current result may have skipped its work because it found or listed this file, or a marker. */
    for (guint i = 0; i < last->writer->writes->len; i++) {
        const SideWrite *write = last->writer->writes->pdata[i];
        if (is_read_by_writer(side_output_index_find_path(view->side_outputs->index, write->path),
                              last->writer))
            return false;
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, view_get_upstream_writers(view));
    for (const SideWriter *writer = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&writer, NULL);)
        if (side_writers_share_task(writer, last->writer) && !digest_equal(&writer->listing, &(Digest){0}))
            return false;
    FileDigest on_disk = side_output_read_content(view->side_outputs->project, path->path);
    return file_digest_equal(&on_disk, &last->content);
}

bool view_has_same_upstream_writes(InstanceView *view, const SidePath *path)
{
    for (guint i = 0; path && i < path->writes->len; i++) {
        const SideWriter *writer = ((const SideWrite *)path->writes->pdata[i])->writer, *current = NULL;
        if (!writer)
            continue;
        bool is_earlier = writer->id < view->own_writer->id;
        if (view_is_upstream(view, writer)
                ? !is_earlier
                : is_earlier && find_current_upstream_writer(view, writer, &current) && current &&
                      current->id < writer->id)
            return false;
    }
    return true;
}
