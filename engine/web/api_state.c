/* api_state.c: the state that the web UI polls. Its size depends on the task count, not the instance count.
 */
#include "engine/cache/project_opener.h"
#include "engine/history/run_queries.h"
#include "engine/web/path_access.h"
#include "engine/web/request_view.h"
#include "engine/workflow/graph_growth.h"
#include "engine/workflow/index_set.h"
#include "support/error_position.h"
#include "support/units.h"

enum { MAX_RUNNING_LISTED = 64 };

static json_t *build_error(const Draft *draft)
{
    if (!draft->error)
        return json_null();
    const ErrorPosition *position = error_get_position(draft->error);
    bool is_in_draft = position && g_strcmp0(position->file, draft->file) == 0;
    const char *message = is_in_draft ? error_get_description(draft->error) : draft->error->message;
    return json_pack("{so si si}", "message", json_from_string(message), "line",
                     is_in_draft ? (int)position->line : 0, "column",
                     is_in_draft ? (int)position->column : 0);
}

static json_t *build_dependencies(const Workflow *workflow, const Task *task)
{
    json_t *dependencies = json_array();
    for (uint32_t i = 0; i < task->needs.count; i++)
        json_array_append_new(dependencies,
                              json_pack("{so sb}", "task",
                                        json_from_string(workflow->tasks[task->needs.items[i]].id), "input",
                                        index_set_contains(task->producers, task->needs.items[i])));
    return dependencies;
}

static json_t *build_swept_params(const Workflow *workflow, const Task *task)
{
    json_t *names = json_array();
    for (uint32_t i = 0; i < task->params.count; i++)
        if (param_is_swept(&workflow->params[task->params.items[i]]))
            json_array_append_new(names, json_from_string(task_get_param_name(task, task->params.items[i])));
    return names;
}

/* The first instance of `task` that would run, or else that may run; or NONE. */
static uint32_t find_first_dirty_instance(const StatusTable *table, uint32_t task)
{
    DisplayState state = table->counts[task][DISPLAY_WOULD_RUN] ? DISPLAY_WOULD_RUN : DISPLAY_MAY_RUN;
    if (table->counts[task][state] == 0)
        return NO_INDEX;
    const uint32_t *instance = table->graph->task_instances[task].items;
    while (table->entries[*instance].state != state)
        instance++;
    return *instance;
}

/* The instances that a run would restore or resume, and those whose results came from the remote cache. */
static json_t *build_reason_counts(const StatusTable *table, uint32_t task)
{
    const uint32_t *counts = table->reason_counts[task];
    return json_pack("{sI sI sI}", "restorable", (json_int_t)counts[REASON_RESTORABLE], "remote",
                     (json_int_t)table->pulled_counts[task] + counts[REASON_PULLED], "resumable",
                     (json_int_t)counts[REASON_RESUMABLE]);
}

static json_t *build_environment(const Task *task)
{
    const Setting *kind = task->environment.items;
    return task->environment.count ? json_from_format("%s: %s", kind->name, kind->value.node->text)
                                   : json_null();
}

/* The line in the root file: that of the task, or of the include that brings it in. */
static int get_root_line(const Task *task)
{
    const Node *node = task->node;
    for (const Scope *scope = task->scope; scope->parent; scope = scope->parent)
        node = scope->include;
    return (int)node->position.line;
}

static json_t *build_task(const StatusTable *table, uint32_t index)
{
    const Workflow *workflow = table->graph->workflow;
    const Task *task = &workflow->tasks[index];
    IndexList instances = table->graph->task_instances[index];
    KeyValueList outputs = instances.count && task->publish
                               ? graph_get_config(table->graph, instances.items[0])->outputs
                               : (KeyValueList){0};
    json_t *output_files = json_array(), *counts = json_object();
    for (size_t i = 0; i < outputs.count; i++)
        json_array_append_new(output_files, json_from_string(outputs.items[i].value));
    for (DisplayState state = DISPLAY_UNSELECTED + 1; state < DISPLAY_STATE_COUNT; state++)
        if (table->counts[index][state])
            json_object_set_new(counts, display_state_names[state],
                                json_integer(table->counts[index][state]));
    json_t *object = json_pack("{so so si so so so so}", "id", json_from_string(task->id), "builtin",
                               json_from_string(task->builtin), "line", get_root_line(task), "needs",
                               build_dependencies(workflow, task), "swept",
                               build_swept_params(workflow, task), "outputs", output_files, "counts", counts);
    json_object_set_new(object, "pending", json_boolean(graph_is_task_pending(table->graph, index)));
    json_object_update_new(object,
                           json_pack("{so so sb sb so}", "included_from",
                                     json_from_string(task->scope->parent ? task->scope->file : NULL),
                                     "environment", build_environment(task), "checkpoint", task->checkpoint,
                                     "grows", task->is_late, "reasons", build_reason_counts(table, index)));
    api_set_reason_fields(object, table, find_first_dirty_instance(table, index));
    return object;
}

static void set_task_fields(ApiRequest *request, const StatusTable *table)
{
    if (!table) {
        request_set_reply_field(request, "tasks", json_null());
        return;
    }
    json_t *tasks = json_array();
    for (uint32_t i = 0; i < table->graph->workflow->task_count; i++)
        json_array_append_new(tasks, build_task(table, table->graph->workflow->order[i]));
    request_set_reply_field(request, "to_run", json_integer(table->would_run_count));
    request_set_reply_field(request, "maybe", json_integer(table->may_run_count));
    request_set_reply_field(request, "tasks", tasks);
}

static json_t *build_running_instances(const RunMonitor *monitor)
{
    json_t *instances = json_array();
    for (guint i = 0; i < MIN(monitor->running_instances->len, MAX_RUNNING_LISTED); i++) {
        const RunningInstance *running = &g_array_index(monitor->running_instances, RunningInstance, i);
        const Graph *graph = monitor->table->graph;
        g_autofree char *path = graph_format_path(graph, running->instance);
        json_array_append_new(
            instances,
            json_pack("{so so so sf}", "task", json_from_string(graph_get_task(graph, running->instance)->id),
                      "instance", json_from_string(path), "worker", json_from_string(running->worker),
                      "seconds", get_unix_seconds() - running->start_time));
    }
    return instances;
}

static json_t *build_executors(const RunMonitor *monitor)
{
    json_t *executors = json_array();
    for (guint i = 0; i < monitor->executors->len; i++) {
        const ExecutorStats *stats = &g_array_index(monitor->executors, ExecutorStats, i);
        json_array_append_new(executors, json_pack("{so sI sI}", "name", json_from_string(stats->name),
                                                   "succeeded", (json_int_t)stats->success_count, "failed",
                                                   (json_int_t)stats->failure_count));
    }
    return executors;
}

static bool is_spawned_process(const CommandQueue *queue, int pid)
{
    for (guint i = 0; pid && i < queue->commands->len; i++)
        if (((const QueuedCommand *)queue->commands->pdata[i])->pid == pid)
            return true;
    return false;
}

static json_t *build_active_run(const WebServer *server, const RequestView *view)
{
    const RunMonitor *monitor = server->monitor;
    if (!monitor || !monitor->is_active)
        return json_null();
    json_t *notices = json_array(), *run = json_object();
    for (guint i = 0; i < monitor->notices->len; i++)
        json_array_append_new(notices, json_from_string(monitor->notices->pdata[i]));
    json_object_set_new(run, "id", json_integer(monitor->run));
    json_object_set_new(run, "file", json_from_string(monitor->file));
    json_object_set_new(run, "shown", json_boolean(monitor == view->monitor));
    json_object_set_new(run, "launched_here",
                        json_boolean(is_spawned_process(&server->command_queue, monitor->pid)));
    json_object_set_new(run, "request", json_deep_copy(monitor->request));
    json_object_set_new(run, "seconds", json_real(get_unix_seconds() - monitor->start_time));
    json_object_set_new(run, "seconds_left",
                        monitor->remaining_seconds == NO_INDEX ? json_null()
                                                               : json_integer(monitor->remaining_seconds));
    json_object_set_new(run, "wanted", json_integer(monitor->selected_count));
    json_object_set_new(run, "settled", json_integer(monitor->finished_count));
    json_object_set_new(run, "stopping", json_boolean(monitor->is_stopping));
    json_object_set_new(run, "running", build_running_instances(monitor));
    json_object_set_new(run, "workers", build_executors(monitor));
    json_object_set_new(run, "notices", notices);
    return run;
}

static json_t *build_last_run(const WebServer *server, const RequestView *view)
{
    g_autoptr(Project) project =
        view->is_running ? NULL : project_open(server->root, PROJECT_READ, NULL, NULL);
    json_auto_t *history = project ? history_list_runs(project, view->draft->name, 1, NULL) : NULL;
    json_t *run = json_array_get(json_object_get(history, "runs"), 0);
    return run ? json_incref(run) : json_null();
}

static json_t *build_queued_commands(const WebServer *server, const char *workflow)
{
    json_t *commands = json_array();
    for (guint i = 0; i < server->command_queue.commands->len; i++) {
        const QueuedCommand *command = server->command_queue.commands->pdata[i];
        if (!g_str_equal(command->workflow, workflow))
            continue;
        g_autofree char *messages =
            command->pid || command->is_cancelled ? NULL : queued_command_read_stderr(command);
        bool is_running = server->monitor && server->monitor->pid == command->pid;
        const char *state = !command->pid ? "ended" : is_running ? "running" : "waiting";
        json_array_append_new(commands,
                              json_pack("{sI so ss so so}", "id", (json_int_t)command->id, "title",
                                        json_from_string(command->title), "state", state, "exit_code",
                                        command->pid ? json_null() : json_integer(command->exit_status),
                                        "messages", json_from_string(messages)));
    }
    return commands;
}

static void set_state_fields(ApiRequest *request, const RequestView *view)
{
    g_autoptr(GBytes) saved_text = path_access_read_workflow(request, view->draft->file, NULL);
    Digest revision = saved_text ? compute_bytes_digest(saved_text) : (Digest){0};
    request_set_reply_field(request, "draft", json_from_string(view->draft->id.text));
    request_set_reply_field(request, "workflow", json_from_string(view->draft->name));
    request_set_reply_field(request, "revision", saved_text ? json_from_digest(&revision) : json_null());
    request_set_reply_field(request, "checking", json_boolean(view->is_checking));
    request_set_reply_field(request, "running", json_boolean(view->is_running));
    request_set_reply_field(request, "problem", build_error(view->draft));
    set_task_fields(request, view->table);
    json_t *searches =
        view->table && view->table->searches_json ? json_loads(view->table->searches_json, 0, NULL) : NULL;
    request_set_reply_field(request, "searches", searches ? searches : json_array());
    request_set_reply_field(request, "run", build_active_run(request->server, view));
    request_set_reply_field(request, "last_run", build_last_run(request->server, view));
    request_set_reply_field(request, "launches", build_queued_commands(request->server, view->draft->name));
}

bool api_get_state(ApiRequest *request, GError **err)
{
    RequestView view;
    if (!request_view_load_status(request, &view, err))
        return false;
    set_state_fields(request, &view);
    return true;
}

bool api_submit_draft(ApiRequest *request, GError **err)
{
    const ServeOptions *options = request->server->options;
    const char *file =
        request_get_string(request, "file") ? request_get_string(request, "file") : options->file;
    const char *editor_text = request_get_string(request, "text");
    g_autofree char *real_path =
        g_str_equal(file, options->file) ? g_strdup(file) : path_access_resolve_workflow(request, file, err);
    if (!real_path)
        return false;
    g_autoptr(GBytes) text = editor_text ? g_bytes_new(editor_text, strlen(editor_text))
                                         : path_access_read_workflow(request, file, err);
    if (!text)
        return false;
    g_autofree const char **overrides = request_get_string_list(request, "sets", err);
    if (!overrides)
        return false;
    Draft *draft =
        draft_cache_add_draft(request->server->draft_cache, file, text,
                              json_object_get(request->body, "sets") ? overrides : options->overrides);
    RequestView view;
    if (!request_view_build_from_draft(request, draft, &view, err))
        return false;
    set_state_fields(request, &view);
    return true;
}
