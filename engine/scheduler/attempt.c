#include "engine/scheduler/attempt.h"

#include "engine/cache/results_search.h"
#include "engine/scheduler/checkpoints.h"
#include "executor/trace/paths.h"
#include "support/files.h"

void attempt_free(ActiveAttempt *attempt)
{
    built_action_clear(&attempt->built_action);
    g_free(attempt->command);
    g_free(attempt->log_prefix);
    g_free(attempt->workflow_path);
    checkpoint_options_free(attempt->checkpoint);
    g_clear_pointer(&attempt->job_result, job_result_free);
    g_free(attempt->result);
    g_free(attempt);
}

static bool read_secrets(ActiveAttempt *attempt, const Task *task, GError **err)
{
    size_t count = g_strv_length((char **)task->secrets);
    KeyValue *secrets = ARENA_NEW(&attempt->built_action.arena, KeyValue, count);
    attempt->job.secrets = (KeyValueList){secrets, count};
    for (size_t i = 0; i < count; i++) {
        secrets[i] = (KeyValue){task->secrets[i], g_getenv(task->secrets[i])};
        if (!secrets[i].value)
            return fail(err, "the task needs the secret %s, and no such environment variable is set",
                        task->secrets[i]);
    }
    return true;
}

ActiveAttempt *attempt_new(const RunContext *context, const SchedulerCommand *start, GBytes *sources,
                           const Result *published, GError **err)
{
    const Task *task = graph_get_task(context->graph, start->instance);
    const InstanceConfig *config = graph_get_config(context->graph, start->instance);
    g_autoptr(ActiveAttempt) attempt = g_new(ActiveAttempt, 1);
    *attempt = (ActiveAttempt){
        .start = *start,
        .published = published,
        .executor = start->executor,
        .workflow_path = normalize_path(context->project->root, ".", context->graph->workflow->file)};
    attempt->job = (Job){
        .action = &attempt->built_action.action,
        .needs = start->needs,
        .thread_count = start->thread_count,
        .timeout_seconds = config->timeout,
        .grace_seconds = config->grace_seconds,
        .workflow_secrets = context->record ? run_recorder_get_secrets(context->record) : (KeyValueList){0},
        .passed_env = task->passed_env,
        .should_trace = task->observe,
        .should_publish = task->publish,
        .runs_commands = config->runs_commands,
        .must_restart = run_context_is_forced(context, start->instance) || config->is_volatile,
        .workflow_path = attempt->workflow_path};
    if (!build_action(&attempt->built_action, &context->action_context, start->instance,
                      entry_reader_open(sources), err) ||
        !read_secrets(attempt, task, err))
        return NULL;
    attempt->job.key = attempt->built_action.key;
    built_action_trim(&attempt->built_action);
    return g_steal_pointer(&attempt);
}

int64_t record_instance_attempt(const RunContext *context, uint32_t instance, const Digest *key,
                                EntryReader sources, AttemptStart start, char **command)
{
    g_autofree char *path = graph_format_path(context->graph, instance);
    g_autofree char *work_directory = action_format_work_directory(key);
    g_autoptr(GString) params = g_string_new(NULL);
    graph_append_params(context->graph, instance, params);
    start.task = graph_get_task(context->graph, instance)->id;
    start.path = path;
    start.key = key;
    start.params = params->str;
    start.command = *command =
        format_instance_command(&context->action_context, instance, sources, work_directory);
    return run_recorder_start_attempt(context->record, &start);
}

void attempt_record_start(ActiveAttempt *attempt, const RunContext *context, GBytes *sources, uint32_t number,
                          const char *reason)
{
    uint32_t instance = attempt->start.instance;
    g_autofree char *path = graph_format_path(context->graph, instance);
    attempt->job.log_prefix = attempt->log_prefix =
        project_format_log_prefix(run_recorder_get_run_id(context->record), path, number);
    if (attempt->job.action->has_checkpoint)
        attempt->job.checkpoint = attempt->checkpoint = checkpoint_options_new(context, instance, number);
    attempt->id =
        record_instance_attempt(context, instance, &attempt->built_action.key, entry_reader_open(sources),
                                (AttemptStart){.reason = reason, .number = (int)number}, &attempt->command);
}

static Result *insert_result(const ActiveAttempt *attempt, const RunContext *context, const char *uncacheable)
{
    g_autofree char *origins = built_action_format_origins(&attempt->built_action, &context->action_context);
    g_autofree char *action = run_recorder_format_action(context->record, &attempt->built_action.action);
    bool is_volatile = graph_get_config(context->graph, attempt->start.instance)->is_volatile;
    Result *result = action_cache_insert(
        context->cache, attempt->start.instance,
        (NewResult){.key = attempt->job.key,
                    .action = action,
                    .origins = origins,
                    .attempt_id = attempt->id,
                    .uncacheable_reason =
                        is_volatile ? "caching was disabled for the last result" : uncacheable},
        attempt->job_result);
    run_recorder_add_result(context->record, &attempt->job, attempt->job_result, result);
    return result;
}

/* The result is not published. Reverting the edit restores it, or else `accept` can. */
static void store_invalidated_result(const ActiveAttempt *attempt, const RunContext *context)
{
    const JobResult *job_result = attempt->job_result;
    g_autofree char *reason = g_strdup_printf("%s changed while the task ran", job_result->modified_input);
    g_free(insert_result(attempt, context,
                         job_result->read_only_old_contents ? job_result->uncacheable_reason : reason));
}

static void store_and_publish_result(ActiveAttempt *attempt, const RunContext *context)
{
    JobResult *job_result = attempt->job_result;
    if (run_context_is_forced(context, attempt->start.instance))
        action_cache_invalidate(context->cache, &attempt->job.key,
                                "the result was replaced by a forced rerun");
    g_autofree Result *result = insert_result(attempt, context, job_result->uncacheable_reason);
    g_autoptr(GError) error = NULL;
    if (output_sync_publish(&context->outputs, attempt->start.instance, attempt->published, result,
                            job_result->output_directory, &error))
        attempt->result = g_steal_pointer(&result);
    else
        job_result_set_failure(job_result, JOB_FAILED, "cannot publish the result: %s", error->message);
}

/* Sets `attempt->end` if the attempt does not count, because an input changed. */
static void check_modified_input(ActiveAttempt *attempt, const RunContext *context)
{
    JobResult *job_result = attempt->job_result;
    if (!job_result->modified_input || job_result->status == JOB_CANCELLED)
        return;
    AttemptEnd end = job_result->exit_code < 0 ? ATTEMPT_STALE_INPUT : ATTEMPT_MODIFIED_INPUT;
    if (attempt->start.may_repeat[end]) {
        attempt->end = end;
        if (job_result->status == JOB_DONE && job_result->outputs)
            store_invalidated_result(attempt, context);
        return;
    }
    g_free(job_result->uncacheable_reason);
    job_result->uncacheable_reason =
        g_strdup_printf("%s kept changing while the task ran", job_result->modified_input);
    g_autofree char *path = graph_format_path(context->graph, attempt->start.instance);
    g_autofree char *text = g_strdup_printf("%s is not cached: %s", path, job_result->uncacheable_reason);
    context->outputs.on_notice(context->outputs.user, text);
    g_clear_pointer(&job_result->modified_input, g_free);
}

/* Sets `attempt->end` if it has to be repeated, because it read a side output that was not its writer's
 * version. */
static void check_side_outputs(ActiveAttempt *attempt, const RunContext *context)
{
    JobResult *job_result = attempt->job_result;
    g_autofree char *path = action_cache_complete_attempt(
        context->cache,
        &(CompletedAttempt){attempt->start.instance, attempt->id, attempt->snapshot,
                            &attempt->built_action.action, attempt->start.had_stale_side_output},
        job_result);
    if (!path)
        return;
    g_clear_pointer(&job_result->modified_input, g_free);
    bool may_repeat = attempt->start.may_repeat[ATTEMPT_STALE_SIDE_OUTPUT];
    job_result->status = JOB_DONE;
    g_free(job_result->message);
    job_result_set_failure(
        job_result, JOB_FAILED, "the side output %s %s", path,
        may_repeat ? "was not the version that its task wrote"
                   : "keeps being overwritten; declare it as an output of the task that writes it");
    if (may_repeat)
        attempt->end = ATTEMPT_STALE_SIDE_OUTPUT;
}

void attempt_complete(ActiveAttempt *attempt, const RunContext *context, JobResult *job_result)
{
    static const struct {
        AttemptEnd end;
        const char *recorded_state;
    } endings[] = {[JOB_DONE] = {ATTEMPT_SUCCEEDED, "ran"},
                   [JOB_FAILED] = {ATTEMPT_FAILED, "failed"},
                   [JOB_CANCELLED] = {ATTEMPT_CANCELLED, "cancelled"},
                   [JOB_LOST] = {ATTEMPT_LOST, "lost"}};
    attempt->job_result = job_result;
    narrow_results_search(context->graph, attempt->start.instance, job_result);
    check_side_outputs(attempt, context);
    check_modified_input(attempt, context);
    bool is_void = attempt_end_is_void(attempt->end);
    if (!is_void && job_result->status == JOB_DONE)
        store_and_publish_result(attempt, context);
    else if (job_result->output_directory)
        files_remove(job_result->output_directory, NULL);
    if (!is_void)
        attempt->end = endings[job_result->status].end;
    run_recorder_finish_attempt(context->record, attempt->id,
                                is_void ? "disturbed" : endings[job_result->status].recorded_state,
                                job_result);
    if (attempt->checkpoint && attempt->result)
        remove_completed_checkpoint(context, &attempt->job.key);
    dependency_validator_clear_cache(context->validator);
}
