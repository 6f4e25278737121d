#include "engine/scheduler/run_internal.h"

#include "engine/history/result_queries.h"
#include "engine/scheduler/remote_session.h"

enum { TICK_MICROSECONDS = 20000, TICKS_PER_DIGEST_SAVE = 50 };

/* From the other threads to the run's own. */
typedef struct {
    enum { MESSAGE_LOOKUPS, MESSAGE_ATTEMPT, MESSAGE_EXECUTORS, MESSAGE_NOTICE, MESSAGE_CAPACITY } kind;
    void *payload; /* a LookupBatch, an ActiveAttempt, a GError or NULL, a string, or NULL */
} Message;

static void post_message(Run *run, Message message)
{
    g_async_queue_push(run->messages, g_memdup2(&message, sizeof message));
}

static void on_notice(void *run, const char *text)
{
    post_message(run, (Message){MESSAGE_NOTICE, g_strdup(text)});
}

static void on_lookups_done(void *run, LookupBatch *batch)
{
    post_message(run, (Message){MESSAGE_LOOKUPS, batch});
}

static void on_job_done(void *user, const Job *job, JobResult *job_result)
{
    Run *run = user;
    /* A batch system signals a local task along with xpflow, and one that saves its state may exit with 0. */
    if (job->checkpoint && !job_result->executor && run->options.is_interrupted &&
        run->options.is_interrupted(run->options.user))
        job_result_set_failure(job_result, JOB_CANCELLED, "the task was cancelled");
    ((ActiveAttempt *)job)->pauses_scheduler = job_result->status != JOB_DONE && !run->options.keep_going;
    if (((ActiveAttempt *)job)->pauses_scheduler)
        g_atomic_int_inc(&run->unreported_failure_count);
    attempt_complete((ActiveAttempt *)job, &run->context, job_result);
    post_message(run, (Message){MESSAGE_ATTEMPT, (ActiveAttempt *)job});
}

static void on_capacity_changed(void *run)
{
    post_message(run, (Message){MESSAGE_CAPACITY, NULL});
}

static void on_executors_opened(void *run, GError *error)
{
    post_message(run, (Message){MESSAGE_EXECUTORS, error});
}

Run *run_new(Project *project, const Graph *graph, const RunOptions *options)
{
    GError *error = NULL;
    RunGrowth *growth = graph->growth ? run_growth_new(graph, options, &error) : NULL;
    graph = growth ? run_growth_get_graph(growth) : graph;
    Run *run = g_new(Run, 1);
    *run = (Run){.options = *options,
                 .growth = growth,
                 .error = error,
                 .messages = g_async_queue_new(),
                 .scheduler = scheduler_new((SchedulerOptions){options->is_dry_run, options->keep_going}),
                 .results = g_new0(const Result *, graph->capacity + 1),
                 .executions = g_new0(ExecutionState, graph->capacity + 1),
                 .strings = g_string_chunk_new(4096)};
    run->context = (RunContext){.project = project,
                                .graph = graph,
                                .validator = dependency_validator_new(project),
                                .outputs = {project, graph, 0, on_notice, run},
                                .action_context = {.graph = graph,
                                                   .root = project->root,
                                                   .results = run->results,
                                                   .store = project->store,
                                                   .searches = growth ? search_set_new() : NULL},
                                .latest = g_new0(const Result *, graph->capacity + 1),
                                .forced = growth ? run_growth_get_forced(growth) : options->forced,
                                .large_graph_threshold = get_large_graph_threshold()};
    run->context.remote = remote_session_new(&run->context, options->remote);
    run->context.action_context.url_inputs =
        url_inputs_new(project, run->context.remote->remote,
                       options->is_dry_run         ? UNPINNED_IS_MISSING
                       : options->has_frozen_locks ? UNPINNED_IS_ERROR
                                                   : UNPINNED_IS_DOWNLOADED);
    run->attempts = attempt_registry_new(&run->context);
    return run;
}

void run_free(Run *run)
{
    if (!run)
        return;
    url_inputs_free(run->context.action_context.url_inputs);
    remote_session_free(run->context.remote);
    attempt_registry_free(run->attempts);
    action_cache_free(run->context.cache);
    dependency_validator_free(run->context.validator);
    environment_set_free(run->context.action_context.environments);
    g_free(run->context.latest);
    g_async_queue_unref(run->messages);
    scheduler_free(run->scheduler);
    g_free(run->is_withheld);
    g_free(run->results);
    g_free(run->executions);
    arena_clear(&run->arena);
    g_string_chunk_free(run->strings);
    unclaimed_results_free(run->unclaimed_results);
    g_clear_pointer(&run->value_failures, g_hash_table_unref);
    run_growth_free(run->growth);
    search_set_free(run->context.action_context.searches);
    g_clear_error(&run->error);
    g_free(run);
}

static double get_monotonic_seconds(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

void run_emit_event(const Run *run, RunEvent event)
{
    for (size_t i = 0; i < run->options.listener_count; i++)
        run->options.listeners[i].on_event(run->options.listeners[i].user, run, &event);
}

void run_send_to_scheduler(Run *run, SchedulerEvent event)
{
    scheduler_handle_event(run->scheduler, &event,
                           event.kind == SCHEDULER_ATTEMPT_STARTED ? get_monotonic_seconds() : 0);
}

const char *run_intern_string(Run *run, const char *text)
{
    return text ? g_string_chunk_insert_const(run->strings, text) : NULL;
}

Reason run_build_reason(Run *run, ReasonCode code, const char *detail)
{
    return (Reason){code, .detail = run_intern_string(run, detail)};
}

void run_abort(Run *run, GError *error)
{
    if (run->error)
        g_error_free(error);
    else
        run->error = error;
    lookup_pool_cancel(run->lookups);
    run_send_to_scheduler(run, (SchedulerEvent){.kind = SCHEDULER_ABORTED});
}

const Result *run_get_published_result(const Run *run, uint32_t instance)
{
    const Result *replacement =
        run_context_is_forced(&run->context, instance) ? run->executions[instance].published : NULL;
    return replacement ? replacement : run->context.latest[instance];
}

void run_report_restored_side_outputs(Run *run)
{
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    if (action_cache_drain_changes(run->context.cache, notices) && run->are_executors_open)
        executor_set_notify_project_changed(run->executors);
    for (guint i = 0; i < notices->len; i++)
        run_emit_event(run, (RunEvent){.kind = EVENT_NOTICE, .text = notices->pdata[i]});
}

static void handle_opened_executors(Run *run, GError *error)
{
    if (scheduler_is_finished(run->scheduler)) { /* it was interrupted meanwhile */
        g_clear_error(&error);
    } else if (error || !executor_set_check_graph(run->executors, run->scheduler, &error)) {
        run_abort(run, error);
    } else {
        run->are_executors_open = true;
        run_send_to_scheduler(run, (SchedulerEvent){.kind = SCHEDULER_EXECUTORS_OPENED,
                                                    .executors = executor_set_get_executors(run->executors)});
    }
}

static void check_for_interrupt(Run *run)
{
    if (run->was_interrupted || !run->options.is_interrupted ||
        !run->options.is_interrupted(run->options.user))
        return;
    run_cancel_attempts(run);
    run->was_interrupted = true;
    lookup_pool_cancel(run->lookups);
    run_send_to_scheduler(run, (SchedulerEvent){.kind = SCHEDULER_INTERRUPTED});
}

/* Handles `first`, which may be NULL, and every message behind it. */
static void handle_messages(Run *run, Message *first)
{
    for (Message *message = first; message; message = g_async_queue_try_pop(run->messages)) {
        if (message->kind == MESSAGE_LOOKUPS) {
            run_handle_lookup_batch(run, message->payload);
        } else if (message->kind == MESSAGE_ATTEMPT) {
            /* on_job_done() may have seen the interrupt first, and the run may end before the next tick. */
            if (((const ActiveAttempt *)message->payload)->end == ATTEMPT_CANCELLED)
                check_for_interrupt(run);
            run_handle_attempt_end(run, message->payload);
        } else if (message->kind == MESSAGE_EXECUTORS) {
            handle_opened_executors(run, message->payload);
        } else if (message->kind == MESSAGE_NOTICE) {
            run_emit_event(run, (RunEvent){.kind = EVENT_NOTICE, .text = message->payload});
            g_free(message->payload);
        }
        g_free(message);
    }
}

static void execute_command(Run *run, const SchedulerCommand *command)
{
    uint32_t instance = command->instance;
    const Project *project = run->context.project;
    switch (command->kind) {
    case COMMAND_LOOK_UP: {
        if (run->options.withheld && run_withhold_instance(run, instance))
            break;
        if (run_finish_without_lookup(run, instance))
            break;
        const InstanceStatus *status = scheduler_get_status(run->scheduler, instance);
        lookup_pool_add(run->lookups, &(LookupRequest){.instance = instance,
                                                       .was_attempted = status->attempt_count > 0,
                                                       .was_deferred = status->was_deferred,
                                                       .has_dirty_upstream = status->has_dirty_upstream,
                                                       .published = run_get_published_result(run, instance)});
        break;
    }
    case COMMAND_OPEN_EXECUTORS:
        run->executors =
            executor_set_open(&run->context, (ExecutorSource){run->options.open_executors, run->options.user},
                              &(ExecutorContext){project->root, project->store, project->digest_cache,
                                                 on_job_done, on_capacity_changed, on_notice, run},
                              on_executors_opened);
        break;
    case COMMAND_START_ATTEMPT:
        run_start_attempt(run, command);
        break;
    case COMMAND_SET_DEMAND:
        executor_set_send_demand(run->executors, command->demands, command->demand_count);
        break;
    case COMMAND_REPORT_FINAL_STATE:
        g_clear_pointer(&run->executions[instance].sources, g_bytes_unref);
        run->failed_trial_count +=
            run_get_state(run, instance) == INSTANCE_FAILED && run_is_trial(run, instance);
        run_emit_event(run, (RunEvent){.kind = EVENT_INSTANCE_FINISHED, .instance = instance});
        run_push_result(run, instance);
        run_growth_handle_final_state(run->growth, instance);
        break;
    }
}

static void handle_tick(Run *run, bool should_save_digests)
{
    GError *error = NULL;
    if (!run->options.is_dry_run && should_save_digests)
        project_save_state(run->context.project, &error);
    else if (!run->options.is_dry_run)
        db_commit(run->context.project->db, &error);
    /* Work that cannot be recorded is not worth finishing. */
    if (error && !run->error)
        run_cancel_attempts(run);
    if (error)
        run_abort(run, error);
    check_for_interrupt(run);
    run_resume_blocked_instances(run);
    run_emit_event(run, (RunEvent){.kind = EVENT_TICK});
}

static void run_until_finished(Run *run)
{
    run->lookups = lookup_pool_new(&run->context, run->prefetch, on_lookups_done, run);
    run_schedule_new_instances(run);
    run_emit_event(run, (RunEvent){.kind = EVENT_RUN_STARTED});
    gint64 next_tick_time = g_get_monotonic_time() + TICK_MICROSECONDS;
    for (unsigned tick_count = 1;;) {
        double now = get_monotonic_seconds();
        for (SchedulerCommand command; g_atomic_int_get(&run->unreported_failure_count) == 0 &&
                                       scheduler_next_command(run->scheduler, now, &command);)
            execute_command(run, &command);
        if (run_grow_graph(run))
            continue;
        if (scheduler_is_finished(run->scheduler))
            break;
        lookup_pool_flush(
            run->lookups,
            run_get_state_count(run, INSTANCE_CHECKING) == 1 &&
                run_get_state_count(run, INSTANCE_RUNNING) + run_get_state_count(run, INSTANCE_READY) == 0);
        gint64 timeout = next_tick_time - g_get_monotonic_time();
        if (timeout <= 0) {
            handle_tick(run, tick_count++ % TICKS_PER_DIGEST_SAVE == 0);
            next_tick_time = g_get_monotonic_time() + TICK_MICROSECONDS;
        }
        handle_messages(run, g_async_queue_timeout_pop(run->messages, (guint64)MAX(timeout, 0)));
    }
    executor_set_close(run->executors);
    run->are_executors_open = false;
    while (run_is_pushing(run)) {
        handle_tick(run, false);
        handle_messages(run, g_async_queue_timeout_pop(run->messages, TICK_MICROSECONDS));
    }
    lookup_pool_free(run->lookups);
}

static bool load_and_schedule(Run *run, GError **err)
{
    RunContext *context = &run->context;
    if (!output_sync_recover(&context->outputs, err))
        return false;
    context->was_index_empty = !history_has_results(context->project->db);
    run->prefetch = context->was_index_empty ? NULL : key_prefetch_start(context);
    run->unclaimed_results = run->growth && !context->was_index_empty
                                 ? unclaimed_results_new(&context->outputs, &run->arena)
                                 : NULL;
    bool is_loaded =
        context->was_index_empty || output_sync_load(&context->outputs, &run->arena, context->latest,
                                                     unclaimed_results_get_receiver(run->unclaimed_results),
                                                     key_prefetch_stop, run->prefetch, err);
    if (is_loaded)
        run_until_finished(run);
    key_prefetch_free(g_steal_pointer(&run->prefetch));
    return is_loaded && !run->error;
}

/* Repairs the published files that tasks modified, and unpublishes outdated results that were not replaced.
 */
static bool finish_outputs(const Run *run, GError **err)
{
    const OutputSync *outputs = &run->context.outputs;
    const GArray *modified = attempt_registry_get_modified_producers(run->attempts);
    for (guint i = 0; i < modified->len; i++) {
        uint32_t instance = g_array_index(modified, uint32_t, i);
        if (!output_sync_repair(outputs, instance, run->results[instance], err))
            return false;
    }
    bool is_incomplete =
        run_get_state_count(run, INSTANCE_FAILED) + run_get_state_count(run, INSTANCE_SKIPPED) > 0;
    for (uint32_t i = 0; is_incomplete && i < outputs->graph->count; i++) {
        const Result *latest = run_get_published_result(run, i);
        if (scheduler_get_status(run->scheduler, i)->is_outdated && latest && latest->is_current &&
            !output_sync_unpublish(outputs, i, latest, err))
            return false;
    }
    return output_sync_finish(outputs, err);
}

static void finish_recording(Run *run)
{
    run->needs_another_pass = !run->error && !scheduler_is_halted(run->scheduler) &&
                              action_cache_needs_another_pass(run->context.cache);
    if (run->needs_another_pass)
        error_set(&run->error, ERROR_TRANSIENT,
                  "a side output that another task reads has to be written again; run the workflow again, "
                  "or declare the file as an output");
    RunTotals totals = {run_get_state_count(run, INSTANCE_RAN), run_get_state_count(run, INSTANCE_CACHED),
                        run_get_state_count(run, INSTANCE_FAILED),
                        run_get_state_count(run, INSTANCE_SKIPPED)};
    /* That records the lock file with the run, for reproduce and export. */
    if (url_inputs_has_read_lock(run->context.action_context.url_inputs))
        workflow_read_source(run->context.graph->workflow, URL_LOCK_FILE, &(size_t){0}, NULL);
    run_recorder_add_late_values(run->context.record, run->context.graph);
    run_recorder_finish(g_steal_pointer(&run->context.record),
                        run->was_interrupted                       ? "interrupted"
                        : run->error || run_get_failure_count(run) ? "failed"
                                                                   : "done",
                        &totals);
}

static bool lock_environments(Run *run, GError **err)
{
    const RunOptions *options = &run->options;
    const Graph *graph = run->context.graph;
    LockMode mode = options->has_frozen_locks                   ? LOCK_FROZEN
                    : options->is_dry_run && !options->withheld ? LOCK_CHECK
                                                                : LOCK_UPDATE;
    EnvironmentSet *environments = environment_set_new(run->context.project, graph->workflow, mode);
    run->context.action_context.environments = environments;
    environment_set_replace_listener(
        environments, (EnvironmentListener){options->on_lock_notice, options->is_interrupted, options->user});
    bool is_locked = environment_set_lock_graph(environments, graph, err);
    environment_set_replace_listener(environments,
                                     (EnvironmentListener){.on_notice = on_notice, .user = run});
    run->was_interrupted = !is_locked && options->is_interrupted && options->is_interrupted(options->user);
    return is_locked;
}

bool run_execute(Run *run, GError **err)
{
    RunContext *context = &run->context;
    if (run->error) {
        g_propagate_error(err, g_error_copy(run->error));
        return false;
    }
    if (!lock_environments(run, err))
        return false;
    if (!run->options.is_dry_run) {
        if (!(context->record =
                  run_recorder_start(context->project, context->graph->workflow, &run->options.request, err)))
            return false;
        context->outputs.run = run->id = run_recorder_get_run_id(context->record);
        environment_set_attach_recorder(context->action_context.environments, context->record);
    }
    context->action_context.cache = context->cache = action_cache_new(
        &(ActionCacheOptions){context->project, context->graph, run->results, context->validator, run->id});
    if (load_and_schedule(run, &run->error) && context->record)
        finish_outputs(run, &run->error);
    if (!run->error && !scheduler_is_halted(run->scheduler))
        run_check_late_selectors(run, &run->error);
    handle_messages(run, g_async_queue_try_pop(run->messages));
    if (context->record)
        finish_recording(run);
    project_save_state(context->project, run->error ? NULL : &run->error);
    run_emit_event(run, (RunEvent){.kind = EVENT_RUN_FINISHED});
    if (run->error)
        g_propagate_error(err, g_error_copy(run->error));
    return !run->error;
}
