#include "engine/web/request_view.h"

#include "engine/cache/project_opener.h"
#include "engine/cache/workflow_names.h"
#include "engine/history/run_queries.h"
#include "engine/web/path_access.h"

static void update_run_monitor(WebServer *server, const Draft *draft)
{
    command_queue_reap_children(&server->command_queue);
    if (server->monitor)
        run_monitor_read_events(server->monitor);
    const RunMonitor *active = server->monitor && server->monitor->is_active ? server->monitor : NULL;
    if (active && g_str_equal(active->workflow, draft->name))
        return;
    RunMonitor *next = run_monitor_open(server->root, draft->name);
    if (!next && !active)
        next = run_monitor_open(server->root, NULL);
    if (!next)
        return;
    run_monitor_close(server->monitor);
    server->monitor = next;
    run_monitor_inherit_status(next, draft->epoch >= 0 ? draft->table : NULL);
    run_monitor_read_events(next);
}

typedef struct {
    int64_t id;
    double end_time;
    bool is_running;
} LastRun;

static void read_last_run(const Project *project, const char *workflow, LastRun *last)
{
    int64_t run = history_get_last_run(project->db, workflow);
    g_auto(RunRow) row = {0};
    if (history_read_run(project->db, run, &row)) {
        *last = (LastRun){run, row.end_time, row.is_unfinished && project_is_run_active(project->root, run)};
    }
}

bool request_view_build_from_draft(ApiRequest *request, Draft *draft, RequestView *view, GError **err)
{
    WebServer *server = request->server;
    g_autoptr(Project) project = project_open(server->root, PROJECT_READ, NULL, err);
    if (!project)
        return false;
    draft->name = project_get_workflow_name(project, draft->file);
    db_commit(project->db, NULL); /* the next snapshot must include the monitored run */
    update_run_monitor(server, draft);
    RunMonitor *monitor =
        server->monitor && g_str_equal(server->monitor->workflow, draft->name) ? server->monitor : NULL;
    LastRun last = {.id = monitor ? monitor->run : 0, .is_running = monitor && monitor->is_active};
    if (!last.is_running)
        read_last_run(project, draft->name, &last);
    double epoch = (double)last.id + last.end_time + server->command_queue.exited_count;
    draft_cache_refresh_status(server->draft_cache, draft, epoch, last.is_running);
    bool is_current = !last.is_running && draft->epoch == epoch;
    if (monitor && (is_current || monitor->run != last.id)) {
        g_clear_pointer(&server->monitor, run_monitor_close);
        monitor = NULL;
    }
    *view = (RequestView){.draft = draft,
                          .table = monitor && monitor->table ? monitor->table : draft->table,
                          .monitor = monitor,
                          .is_running = last.is_running,
                          .is_checking = last.is_running ? draft->job != NULL : !is_current};
    return true;
}

bool request_view_load_status(ApiRequest *request, RequestView *view, GError **err)
{
    const ServeOptions *options = request->server->options;
    const char *id = request_get_string(request, "draft");
    g_autoptr(GBytes) text = id ? NULL : path_access_read_workflow(request, options->file, err);
    if (!id && !text)
        return false;
    Draft *draft =
        id ? draft_cache_find_draft(request->server->draft_cache, id)
           : draft_cache_add_draft(request->server->draft_cache, options->file, text, options->overrides);
    if (!draft)
        return fail_request(request, MHD_HTTP_GONE, err, "draft %s is no longer cached; submit it again", id);
    if (request_get_string(request, "refresh"))
        draft_cache_invalidate_status(draft);
    return request_view_build_from_draft(request, draft, view, err);
}

bool request_view_require_table(ApiRequest *request, RequestView *view, GError **err)
{
    return request_view_load_status(request, view, err) &&
           (view->table || fail_request(request, MHD_HTTP_CONFLICT, err, "%s",
                                        view->draft->error ? view->draft->error->message
                                                           : "the workflow is still being parsed"));
}

bool request_view_find_instance(ApiRequest *request, RequestView *view, uint32_t *instance, GError **err)
{
    const char *path = NULL;
    if (!request_require_string(request, "instance", &path, err) ||
        !request_view_require_table(request, view, err))
        return false;
    *instance = status_table_find_instance(view->table, path);
    return *instance != NO_INDEX ||
           fail_request(request, MHD_HTTP_NOT_FOUND, err, "there is no instance %s", path);
}

bool request_view_acquire_task(ApiRequest *request, TaskInstances *task, GError **err)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&request->server->lock);
    const char *id = NULL;
    RequestView view;
    if (!request_require_string(request, "task", &id, err) ||
        !request_view_require_table(request, &view, err))
        return false;
    uint32_t index = workflow_find_task(view.table->graph->workflow, id, err);
    if (index == NO_INDEX)
        return false;
    IndexList instances = view.table->graph->task_instances[index];
    instances.items = g_memdup2(instances.items, instances.count * sizeof *instances.items);
    *task =
        (TaskInstances){shared_graph_ref(view.table->shared_graph), graph_ref(view.table->graph), instances};
    return true;
}

void task_instances_clear(TaskInstances *task)
{
    g_free(task->instances.items);
    graph_free(task->graph);
    g_clear_pointer(&task->shared_graph, shared_graph_unref);
}
