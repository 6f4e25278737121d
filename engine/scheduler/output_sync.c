#include "engine/scheduler/output_sync.h"

#include "engine/cache/publish_log.h"
#include "engine/cache/publish_recovery.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct {
    Arena *arena;
    const Result **latest;
    GHashTable *instances; /* path to 1 + instance */
    GPtrArray *leftovers;  /* a path, then its Result, for each that the graph no longer has */
    LateResults late;
} LoadContext;

static PublishTarget build_publish_target(const OutputSync *sync, const char *directory, const Result *latest)
{
    return (PublishTarget){sync->project,   sync->run,
                           directory,       latest && latest->is_published ? latest : NULL,
                           sync->on_notice, sync->user};
}

static char *build_output_directory(const OutputSync *sync, const char *instance_path)
{
    return g_strconcat(RESULTS_DIRECTORY "/", sync->graph->workflow->name, "/", instance_path, NULL);
}

static bool unpublish_path(const OutputSync *sync, const char *path, const Result *latest,
                           bool has_left_graph, GError **err)
{
    g_autofree char *directory = build_output_directory(sync, path);
    PublishTarget target = build_publish_target(sync, directory, latest);
    if (!unpublish_result(&target, true, err))
        return false;
    results_unset_latest(sync->project->db, &(InstanceRef){sync->graph->workflow->name, path, sync->run},
                         has_left_graph);
    return true;
}

bool output_sync_recover(const OutputSync *sync, GError **err)
{
    PublishTarget target = build_publish_target(sync, NULL, NULL);
    if (sync->run && !publish_recover_uncommitted(&target, err))
        return false;
    g_autofree char *directory = build_output_directory(sync, "");
    project_restrict_store(sync->project, directory);
    return true;
}

static void assign_latest_result(const char *path, const Result *result, void *user)
{
    LoadContext *context = user;
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(context->instances, path));
    if (number) {
        context->latest[number - 1] = result;
    } else if (is_safe_relative_path(path) &&
               !(context->late.retain && context->late.retain(context->late.user, path, result))) {
        g_ptr_array_add(context->leftovers, arena_strdup(context->arena, path));
        g_ptr_array_add(context->leftovers, (gpointer)result);
    }
}

bool output_sync_load(const OutputSync *sync, Arena *arena, const Result **latest, LateResults late,
                      void (*on_loaded)(void *user), void *user, GError **err)
{
    const Graph *graph = sync->graph;
    g_auto(Arena) paths = {0};
    g_autoptr(GHashTable) instances = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) path = g_string_new(NULL);
    for (uint32_t i = 0; i < graph->count; i++) {
        graph_append_path(graph, i, g_string_truncate(path, 0));
        g_hash_table_insert(instances, arena_strndup(&paths, path->str, path->len), GUINT_TO_POINTER(i + 1));
    }
    g_autoptr(GPtrArray) leftovers = g_ptr_array_new();
    const PathRange *skipped = late.ranges;
    for (size_t i = 0; i <= late.range_count; i++)
        results_load_latest_range(
            sync->project->db, graph->workflow->name,
            (PathRange){i ? skipped[i - 1].end : "", i < late.range_count ? skipped[i].first : NULL}, arena,
            assign_latest_result, &(LoadContext){arena, latest, instances, leftovers, late});
    if (on_loaded)
        on_loaded(user);
    for (guint i = 0; sync->run && i < leftovers->len; i += 2)
        if (!unpublish_path(sync, leftovers->pdata[i], leftovers->pdata[i + 1], true, err))
            return false;
    return true;
}

bool output_sync_publish(const OutputSync *sync, uint32_t instance, const Result *latest,
                         const Result *result, const char *source_directory, GError **err)
{
    bool should_publish = graph_get_task(sync->graph, instance)->publish;
    g_autofree char *path = graph_format_path(sync->graph, instance);
    g_autofree char *directory = build_output_directory(sync, path);
    PublishTarget target = build_publish_target(sync, directory, latest);
    if (should_publish ? !publish_result(&target, result, source_directory, err)
                       : !unpublish_result(&target, false, err))
        return false;
    if (result != latest || !latest->is_current || latest->is_published != should_publish)
        results_set_latest(sync->project->db, &(InstanceRef){sync->graph->workflow->name, path, sync->run},
                           latest, result, should_publish);
    return true;
}

bool output_sync_repair(const OutputSync *sync, uint32_t instance, const Result *result, GError **err)
{
    g_autofree char *path = graph_format_path(sync->graph, instance);
    g_autofree char *directory = build_output_directory(sync, path);
    PublishTarget target = build_publish_target(sync, directory, NULL);
    target.previous_result = result;
    return !graph_get_task(sync->graph, instance)->publish || publish_result(&target, result, NULL, err);
}

bool output_sync_unpublish(const OutputSync *sync, uint32_t instance, const Result *latest, GError **err)
{
    g_autofree char *path = graph_format_path(sync->graph, instance);
    return unpublish_path(sync, path, latest, false, err);
}

bool output_sync_unpublish_leftover(const OutputSync *sync, const char *path, const Result *latest,
                                    GError **err)
{
    return unpublish_path(sync, path, latest, true, err);
}

bool output_sync_finish(const OutputSync *sync, GError **err)
{
    g_autofree char *directory = build_output_directory(sync, "");
    unlinkat(sync->project->root_fd, directory, AT_REMOVEDIR); /* if it is empty */
    return publish_log_close(sync->project, err);
}
