#include "engine/status/shared_graph.h"

#include "engine/cache/workflow_names.h"
#include "engine/events/event_log_writer.h"
#include "engine/workflow/workflow_reader.h"

static void clear_shared_graph(gpointer data)
{
    SharedGraph *shared = data;
    graph_free(shared->graph);
    workflow_free(shared->workflow);
    g_strfreev(shared->overrides);
    g_clear_pointer(&shared->instances_by_path, g_hash_table_unref);
    arena_clear(&shared->arena);
}

SharedGraph *shared_graph_new(const Project *project, const char *file, GBytes *text,
                              const RunRequest *request, SourceFiles *source_files, GError **err)
{
    g_autoptr(SharedGraph) shared = g_atomic_rc_box_new0(SharedGraph);
    shared->overrides = g_strdupv((char **)request->sets);
    size_t size = 0;
    const char *bytes = g_bytes_get_data(text, &size);
    shared->workflow =
        workflow_parse_recorded(file, size ? bytes : "", size, (const char *const *)shared->overrides,
                                source_files ? source_files : source_files_new(false), err);
    if (!shared->workflow ||
        !(shared->graph = graph_expand(shared->workflow, request->recipes, request->targets, err)))
        return NULL;
    if (project)
        shared->workflow->name = project_get_workflow_name(project, file);
    shared->graph_hash = event_log_hash_graph(shared->graph);
    return g_steal_pointer(&shared);
}

SharedGraph *shared_graph_ref(SharedGraph *shared)
{
    return g_atomic_rc_box_acquire(shared);
}

void shared_graph_unref(SharedGraph *shared)
{
    g_atomic_rc_box_release_full(shared, clear_shared_graph);
}

static GHashTable *index_paths(SharedGraph *shared)
{
    GHashTable *instances = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) path = g_string_new(NULL);
    for (uint32_t i = 0; i < shared->graph->count; i++) {
        graph_append_path(shared->graph, i, g_string_truncate(path, 0));
        g_hash_table_insert(instances, arena_strndup(&shared->arena, path->str, path->len),
                            GUINT_TO_POINTER(i + 1));
    }
    return instances;
}

uint32_t shared_graph_find_instance(SharedGraph *shared, const char *path)
{
    if (g_once_init_enter(&shared->instances_by_path))
        g_once_init_leave(&shared->instances_by_path, index_paths(shared));
    return GPOINTER_TO_UINT(g_hash_table_lookup(shared->instances_by_path, path)) - 1;
}
