/* run_state.c: the state of a run, as its listeners and its caller read it. */
#include "engine/scheduler/run_internal.h"

#include "engine/scheduler/reason_text.h"

const Graph *run_get_graph(const Run *run)
{
    return run->context.graph;
}

int64_t run_get_id(const Run *run)
{
    return run->id;
}

bool run_needs_another_pass(const Run *run)
{
    return run->needs_another_pass;
}

bool run_has_conflict_with_other_run(const Run *run)
{
    return action_cache_has_conflict_with_other_run(run->context.cache);
}

bool run_was_interrupted(const Run *run)
{
    return run->was_interrupted;
}

uint32_t run_get_selected_count(const Run *run)
{
    return scheduler_get_selected_count(run->scheduler);
}

uint32_t run_get_state_count(const Run *run, InstanceState state)
{
    return scheduler_get_state_count(run->scheduler, state);
}

bool run_is_forced(const Run *run, uint32_t instance)
{
    return run_context_is_forced(&run->context, instance);
}

uint32_t run_get_failure_count(const Run *run)
{
    return run_get_state_count(run, INSTANCE_FAILED) - run->failed_trial_count;
}

InstanceState run_get_state(const Run *run, uint32_t instance)
{
    return scheduler_get_status(run->scheduler, instance)->state;
}

Reason run_get_reason(const Run *run, uint32_t instance)
{
    return scheduler_get_status(run->scheduler, instance)->reason;
}

const char *run_format_reason(const Run *run, uint32_t instance)
{
    return reason_format(run_get_reason(run, instance), run->context.graph, run->strings);
}

const char *run_get_executor_name(const Run *run, uint32_t instance)
{
    return run->executions[instance].executor_name;
}

void run_visit_assigned_workers(const Run *run, AssignedWorkerCallback *callback, void *user)
{
    g_autoptr(GList) running = attempt_registry_list_running(run->attempts);
    for (const GList *item = running; item; item = item->next) {
        const ActiveAttempt *attempt = item->data;
        Executor *executor = attempt->executor;
        const char *worker = executor->ops->get_assigned_worker
                                 ? executor->ops->get_assigned_worker(executor, &attempt->job)
                                 : NULL;
        if (worker)
            callback(user, attempt->start.instance, worker);
    }
}

const Result *run_get_result(const Run *run, uint32_t instance)
{
    return run->results[instance];
}

double run_estimate_remaining_seconds(const Run *run)
{
    return scheduler_estimate_remaining_seconds(run->scheduler);
}

GPtrArray *run_list_searches(const Run *run)
{
    return search_set_list_entries(run->context.action_context.searches);
}
