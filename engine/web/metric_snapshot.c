#include "engine/web/metric_snapshot.h"

/* Below this many instances, a query for each is faster than reading all of the workflow's results. */
enum { MIN_BULK_LOAD_COUNT = 100 };

static Digest compute_version(const MetricSnapshot *snapshot, const RequestView *view)
{
    Hasher *hasher = hasher_new();
    hasher_add_bytes(hasher, view->draft->id.text, DIGEST_HEX_LENGTH);
    int64_t header[] = {(int64_t)snapshot->shared_graph->graph_hash, (int64_t)(view->draft->epoch * 1e3),
                        view->monitor ? view->monitor->run : 0, snapshot->graph->count};
    hasher_add_bytes(hasher, header, sizeof header);
    for (guint i = 0; i < snapshot->sources->len; i++) {
        const StatusEntry *entry = &g_array_index(snapshot->entries, StatusEntry, i);
        int64_t fields[] = {g_array_index(snapshot->sources, MetricSource, i).instance, entry->state,
                            entry->result};
        hasher_add_bytes(hasher, fields, sizeof fields);
    }
    return hasher_finish_digest(hasher);
}

bool metric_snapshot_create(MetricSnapshot *snapshot, ApiRequest *request, const char *const *selectors,
                            GError **err)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&request->server->lock);
    RequestView view;
    g_autofree bool *selected = request_view_require_table(request, &view, err)
                                    ? instance_metrics_select(view.table->graph, selectors, err)
                                    : NULL;
    if (!selected)
        return false;
    *snapshot = (MetricSnapshot){.shared_graph = shared_graph_ref(view.table->shared_graph),
                                 .graph = graph_ref(view.table->graph),
                                 .sources = instance_metrics_list_sources(view.table, selected),
                                 .entries = g_array_new(FALSE, FALSE, sizeof(StatusEntry)),
                                 .active_run = view.monitor && view.is_running ? view.monitor->run : 0};
    for (guint i = 0; i < snapshot->sources->len; i++) {
        StatusEntry entry = view.table->entries[g_array_index(snapshot->sources, MetricSource, i).instance];
        entry.reason = (Reason){0};
        g_array_append_val(snapshot->entries, entry);
    }
    snapshot->version = compute_version(snapshot, &view);
    return true;
}

typedef struct {
    Arena *arena;
    GHashTable *results_by_path;
} LatestResults;

static void add_latest_result(const char *path, const Result *result, void *user)
{
    const LatestResults *latest = user;
    g_hash_table_insert(latest->results_by_path, arena_strdup(latest->arena, path), (gpointer)result);
}

/* A dry run names the result that the draft's values give, which need not be the published one. A run commits
 * its results before it reports them, so there the latest one is right. */
void metric_snapshot_load_results(MetricSnapshot *snapshot, const Project *project)
{
    const char *workflow = snapshot->graph->workflow->name;
    g_autoptr(GHashTable) results_by_path = g_hash_table_new(g_str_hash, g_str_equal);
    bool is_bulk_load = snapshot->sources->len >= MIN_BULK_LOAD_COUNT;
    if (is_bulk_load)
        results_load_latest(project->db, workflow, &snapshot->arena, add_latest_result,
                            &(LatestResults){&snapshot->arena, results_by_path});
    g_autoptr(GString) path = g_string_new(NULL);
    for (guint i = 0; i < snapshot->sources->len; i++) {
        MetricSource *source = &g_array_index(snapshot->sources, MetricSource, i);
        int64_t id = g_array_index(snapshot->entries, StatusEntry, i).result;
        graph_append_path(snapshot->graph, source->instance, g_string_truncate(path, 0));
        source->result = g_hash_table_lookup(results_by_path, path->str);
        if (!id && !is_bulk_load)
            id = results_get_latest_id(project->db, workflow, path->str);
        if (id && (!source->result || source->result->id != id))
            source->result = results_load_by_id(project->db, id, &snapshot->arena);
    }
}

void metric_snapshot_clear(MetricSnapshot *snapshot)
{
    g_clear_pointer(&snapshot->sources, g_array_unref);
    g_clear_pointer(&snapshot->entries, g_array_unref);
    graph_free(snapshot->graph);
    g_clear_pointer(&snapshot->shared_graph, shared_graph_unref);
    arena_clear(&snapshot->arena);
}
