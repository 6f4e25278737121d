/* run_lookups.c: turns the outcomes of cache lookups into events for the scheduler. */
#include "engine/scheduler/run_internal.h"

static void store_lookup_miss(Run *run, const Lookup *lookup)
{
    uint32_t instance = lookup->request.instance;
    const Result *latest = lookup->request.published;
    if (run->options.is_dry_run) {
        run->results[instance] = latest; /* dependants are looked up as if it gave the same result again */
        if (latest)
            action_cache_register_result(run->context.cache, instance, latest);
        return;
    }
    ExecutionState *execution = &run->executions[instance];
    g_bytes_unref(execution->sources);
    execution->sources = lookup->sources;
    if (lookup->result) {
        Result *published = result_copy(&run->arena, lookup->result);
        published->is_current = true;
        published->is_published = graph_get_task(run->context.graph, instance)->publish;
        execution->published = published;
    }
}

/* A missing file that an upstream task was to write, or that a late value names, fails the instance; any
 * other is an error in the workflow. */
static bool is_workflow_error(const Run *run, const Lookup *lookup)
{
    if (graph_get_task(run->context.graph, lookup->request.instance)->is_late)
        return false;
    return run->options.is_dry_run ||
           (error_get_exit_status(lookup->error) == EXIT_BAD_INPUT &&
            graph_get_task(run->context.graph, lookup->request.instance)->deps.count == 0);
}

static void handle_lookup(Run *run, const Lookup *lookup)
{
    const Result *latest = lookup->request.published;
    SchedulerEvent event = {.instance = lookup->request.instance,
                            .reason = run_build_reason(run, lookup->reason, lookup->detail)};
    event.reason.path = run_intern_string(run, lookup->changed_path);
    g_free(lookup->detail);
    g_free(lookup->changed_path);
    if (lookup->request.is_prediction) {
        event.kind = SCHEDULER_RELEASED;
    } else if (lookup->status == LOOKUP_HIT) {
        event.kind = SCHEDULER_LOOKUP_HIT;
        run->results[event.instance] =
            lookup->result == latest ? latest : result_copy(&run->arena, lookup->result);
    } else if (lookup->status == LOOKUP_MISS) {
        event.kind = SCHEDULER_LOOKUP_MISSED;
        event.has_previous_result = lookup->result;
        event.is_outdated = !lookup->result || lookup->result != latest;
        store_lookup_miss(run, lookup);
    } else if (lookup->status == LOOKUP_FAILED_BEFORE) {
        event.kind = SCHEDULER_INSTANCE_FAILED;
        run->executions[event.instance].has_own_failure = true;
    } else if (lookup->error && !is_workflow_error(run, lookup)) {
        event.kind = run->options.is_dry_run ? SCHEDULER_LOOKUP_MISSED : SCHEDULER_INSTANCE_FAILED;
        event.reason = run_build_reason(run, REASON_ERROR, lookup->error->message);
        g_error_free(lookup->error);
    } else {
        event.kind = SCHEDULER_INSTANCE_SKIPPED;
        if (lookup->status != LOOKUP_UNAVAILABLE)
            event.reason = (Reason){.code = REASON_RUN_STOPPED};
        if (lookup->error)
            run_abort(run, lookup->error);
    }
    run_send_to_scheduler(run, event);
}

void run_handle_lookup_batch(Run *run, LookupBatch *batch)
{
    for (uint32_t i = 0; i < batch->count; i++)
        handle_lookup(run, &batch->lookups[i]);
    lookup_batch_free(batch);
    run_report_restored_side_outputs(run);
}
