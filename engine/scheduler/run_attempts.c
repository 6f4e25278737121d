/* run_attempts.c: starts and cancels attempts, and reports their ends to the scheduler. */
#include "engine/scheduler/run_internal.h"

#include "engine/cache/failure_cache.h"

/* Call it before the scheduler and other runs learn of the end, as they may then look up the same action. */
static void record_trial_failure(Run *run, const ActiveAttempt *attempt)
{
    uint32_t instance = attempt->start.instance;
    const JobResult *job_result = attempt->job_result;
    const InstanceConfig *config = graph_get_config(run->context.graph, instance);
    bool is_own_failure = attempt->end == ATTEMPT_FAILED && job_result->exit_code >= 0 &&
                          !job_result->is_machine_failure && !job_result->was_preempted;
    bool has_retries_left = scheduler_will_retry(run->scheduler, instance, attempt->end) ||
                            (scheduler_is_halted(run->scheduler) && config->retries > 0);
    run->executions[instance].has_own_failure = is_own_failure && !has_retries_left;
    if (run->executions[instance].has_own_failure && job_result->system_deps &&
        !job_result->uncacheable_reason)
        failure_cache_insert(run->context.project->db, &attempt->job.key, config, attempt->id);
}

void run_handle_attempt_end(Run *run, ActiveAttempt *attempt)
{
    uint32_t instance = attempt->start.instance;
    const JobResult *job_result = attempt->job_result;
    const Result *result = attempt->result ? result_copy(&run->arena, attempt->result) : NULL;
    run->results[instance] = result;
    run->has_uncommitted_result |= result != NULL;
    if (attempt->pauses_scheduler)
        g_atomic_int_add(&run->unreported_failure_count, -1);
    run->executions[instance].executor_name =
        job_result->executor ? g_string_chunk_insert_const(run->strings, job_result->executor) : "local";
    if (job_result->changed_project)
        executor_set_notify_project_changed(run->executors);
    if (graph_get_task(run->context.graph, instance)->is_trial)
        record_trial_failure(run, attempt);
    g_autofree char *warning = attempt_registry_remove(run->attempts, attempt, result);
    if (warning)
        run_emit_event(run, (RunEvent){.kind = EVENT_NOTICE, .text = warning});
    run_emit_event(run, (RunEvent){EVENT_ATTEMPT_ENDED, instance, attempt->command, &attempt->job, job_result,
                                   scheduler_will_retry(run->scheduler, instance, attempt->end)});
    bool has_modified_input = attempt_end_is_void(attempt->end) && job_result->modified_input;
    run_send_to_scheduler(
        run,
        (SchedulerEvent){.kind = SCHEDULER_ATTEMPT_ENDED,
                         .instance = instance,
                         .end = attempt->end,
                         .seconds = (float)job_result->seconds,
                         .was_preempted = job_result->was_preempted,
                         .has_new_checkpoint = job_result->has_new_checkpoint,
                         .reason = has_modified_input
                                       ? (Reason){REASON_MODIFIED_INPUT,
                                                  .path = run_intern_string(run, job_result->modified_input)}
                                       : run_build_reason(run, REASON_ERROR, job_result->message)});
    attempt_free(attempt);
}

static void launch_attempt(Run *run, ActiveAttempt *attempt)
{
    uint32_t instance = attempt->start.instance;
    Executor *previous_executor = executor_set_find_detached_attempt(run->executors, &attempt->job);
    attempt->executor = previous_executor ? previous_executor : attempt->executor;
    run_send_to_scheduler(run, (SchedulerEvent){.kind = SCHEDULER_ATTEMPT_STARTED,
                                                .instance = instance,
                                                .executor = attempt->executor});
    attempt_record_start(attempt, &run->context, run->executions[instance].sources,
                         scheduler_get_status(run->scheduler, instance)->attempt_count,
                         run_format_reason(run, instance));
    /* If the run is killed during this attempt, the results that it builds on must not be lost. An error
     * stays with the connection, and ends the run on the next tick. */
    if (run->has_uncommitted_result &&
        adjacency_get_neighbours(&run->context.graph->deps, instance).count > 0)
        run->has_uncommitted_result = !db_commit(run->context.project->db, NULL);
    run_emit_event(run, (RunEvent){.kind = EVENT_ATTEMPT_STARTED,
                                   .instance = instance,
                                   .text = attempt->command,
                                   .job = &attempt->job});
    attempt->executor->ops->start_job(attempt->executor, &attempt->job);
}

void run_start_attempt(Run *run, const SchedulerCommand *command)
{
    uint32_t instance = command->instance;
    SchedulerEvent event = {.kind = SCHEDULER_INSTANCE_FAILED, .instance = instance};
    g_autoptr(GError) error = NULL;
    g_autoptr(ActiveAttempt) attempt = attempt_new(&run->context, command, run->executions[instance].sources,
                                                   run_get_published_result(run, instance), &error);
    bool is_admitted =
        attempt &&
        attempt_registry_admit(run->attempts, attempt,
                               scheduler_get_status(run->scheduler, instance)->was_deferred, &event, &error);
    run_report_restored_side_outputs(run);
    if (is_admitted) {
        launch_attempt(run, g_steal_pointer(&attempt));
        return;
    }
    event.reason = run_build_reason(run, REASON_ERROR, error ? error->message : NULL);
    if (event.kind == SCHEDULER_INSTANCE_SKIPPED)
        run_emit_event(run, (RunEvent){.kind = EVENT_NOTICE, .text = event.reason.detail});
    run_send_to_scheduler(run, event);
}

void run_resume_blocked_instances(Run *run)
{
    bool is_halted = scheduler_is_halted(run->scheduler);
    for (uint32_t instance;
         (instance = attempt_registry_pop_unblocked(run->attempts, is_halted)) != NO_INSTANCE;)
        run_send_to_scheduler(run, (SchedulerEvent){.kind = SCHEDULER_ATTEMPT_DEFERRED,
                                                    .instance = instance,
                                                    .blocker = NO_INSTANCE});
}

void run_cancel_attempts(const Run *run)
{
    g_autoptr(GList) running = attempt_registry_list_running(run->attempts);
    for (const GList *item = running; item; item = item->next) {
        ActiveAttempt *attempt = item->data;
        attempt->executor->ops->cancel_job(attempt->executor, &attempt->job);
    }
}
