#include "engine/scheduler/executor_set.h"

#include "engine/scheduler/dispatcher.h"
#include "support/files.h"

struct ExecutorSet {
    const RunContext *context;
    ExecutorSource source;
    ExecutorContext host;
    void (*on_opened)(void *user, GError *error);
    GPtrArray *executors;
    GThread *thread;
};

static gpointer open_executors(gpointer data)
{
    ExecutorSet *set = data;
    run_recorder_wait_for_git(set->context->record);
    g_autofree char *git_warning = run_recorder_format_git_warning(set->context->record);
    if (git_warning)
        set->host.on_notice(set->host.user, git_warning);
    GError *error = NULL;
    /* Created now, because a directory that changes under a running task looks like a modified input. */
    g_autofree char *results = g_build_filename(set->host.root, RESULTS_DIRECTORY, NULL);
    if (files_create_directory(results, &error))
        set->source.open_executors(set->source.user, &set->host, set->executors, &error);
    set->on_opened(set->host.user, error);
    return NULL;
}

ExecutorSet *executor_set_open(const RunContext *context, ExecutorSource source, const ExecutorContext *host,
                               void (*on_opened)(void *user, GError *error))
{
    ExecutorSet *set = g_new(ExecutorSet, 1);
    *set = (ExecutorSet){context, source, *host, on_opened, g_ptr_array_new(), NULL};
    set->thread = g_thread_new("open", open_executors, set);
    return set;
}

void executor_set_close(ExecutorSet *set)
{
    if (!set)
        return;
    g_thread_join(set->thread);
    for (guint i = 0; i < set->executors->len; i++)
        ((Executor *)set->executors->pdata[i])->ops->destroy(set->executors->pdata[i]);
    g_ptr_array_unref(set->executors);
    g_free(set);
}

const GPtrArray *executor_set_get_executors(const ExecutorSet *set)
{
    return set->executors;
}

bool executor_set_check_graph(const ExecutorSet *set, const Scheduler *scheduler, GError **err)
{
    const RunContext *context = set->context;
    const Graph *graph = context->graph;
    g_auto(BuiltAction) built_action = {0};
    g_autofree bool *config_fits = g_new0(bool, graph->config_count + 1);
    for (uint32_t i = 0; i < graph->count; i++) {
        InstanceState state = scheduler_get_status(scheduler, i)->state;
        const Task *task = graph_get_task(graph, i);
        if (!graph->instances[i].is_selected || instance_state_is_final(state) || task->is_late)
            continue;
        if (state < INSTANCE_READY && task->deps.count == 0 &&
            !resolve_file_inputs(&built_action, &context->action_context, i, NULL, true, err))
            return false;
        bool *fits = &config_fits[graph->instances[i].config];
        if (*fits || (context->latest[i] && state != INSTANCE_READY))
            continue;
        if (!(*fits = executors_can_fit(set->executors, &graph_get_config(graph, i)->needs, task->builtin,
                                        err))) {
            g_prefix_error(err, "task '%s' cannot run: ", task->id);
            return fail_with_position(err, task->node->position);
        }
    }
    return true;
}

Executor *executor_set_find_detached_attempt(const ExecutorSet *set, const Job *job)
{
    for (guint i = 0; i < set->executors->len; i++) {
        Executor *executor = set->executors->pdata[i];
        if (executor->ops->has_detached_attempt && executor->ops->has_detached_attempt(executor, job))
            return executor;
    }
    return NULL;
}

void executor_set_send_demand(const ExecutorSet *set, const Demand *demands, size_t count)
{
    for (guint i = 0; i < set->executors->len; i++) {
        Executor *executor = set->executors->pdata[i];
        if (executor->ops->set_demand)
            executor->ops->set_demand(executor, demands, count);
    }
}

void executor_set_notify_project_changed(const ExecutorSet *set)
{
    for (guint i = 0; i < set->executors->len; i++) {
        Executor *executor = set->executors->pdata[i];
        if (executor->ops->record_project_change)
            executor->ops->record_project_change(executor);
    }
}
