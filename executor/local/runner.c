#include "executor/local/runner.h"
#include "executor/local/package_recorder.h"

#include "executor/local/task_monitor.h"
#include "executor/trace/fallback.h"
#include "executor/trace/trace_summary.h"
#include "support/files.h"
#include "support/units.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

struct Runner {
    const ExecutorContext *context;
    int lock_fd;
    int cancel_fd; /* an eventfd, readable while cancelled */
    gint is_cancelled;
    PackageIndex *package_index;
    Supervisor *supervisor;       /* started when first needed */
    Supervisor *spare_supervisor; /* of those outside and inside a container, the one that is not in use */
    const EnvironmentSupplier *supplier; /* of the current job, on a worker */
};

typedef struct {
    Runner *runner;
    const Job *job;
    JobResult *job_result;
    Workspace workspace;
    Tracer tracer;
    LogFile logs[2];
    CheckpointRecorder *checkpoint; /* or NULL */
    TaskEnvironment *environment;   /* or NULL */
} LocalExecution;

Runner *runner_new(const ExecutorContext *context, int lock_fd)
{
    Runner *runner = g_new0(Runner, 1);
    *runner =
        (Runner){.context = context, .lock_fd = lock_fd, .cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return runner;
}

void runner_free(Runner *runner)
{
    if (!runner)
        return;
    supervisor_stop(runner->supervisor);
    supervisor_stop(runner->spare_supervisor);
    package_index_free(runner->package_index);
    fd_clear(&runner->cancel_fd);
    g_free(runner);
}

void runner_cancel_jobs(Runner *runner)
{
    g_atomic_int_set(&runner->is_cancelled, TRUE);
    eventfd_write(runner->cancel_fd, 1);
}

void runner_reset_cancellation(Runner *runner)
{
    eventfd_t count = 0;
    if (g_atomic_int_compare_and_exchange(&runner->is_cancelled, TRUE, FALSE))
        eventfd_read(runner->cancel_fd, &count);
}

static void record_exit(JobResult *job_result, const TaskExit *task_exit, const char *program)
{
    job_result->cpu_seconds = task_exit->cpu_seconds;
    job_result->peak_memory = task_exit->peak_memory;
    int signal = WIFSIGNALED(task_exit->status) ? WTERMSIG(task_exit->status) : 0;
    job_result->exit_code = task_exit->start_error ? -1
                            : signal               ? 128 + signal
                                                   : WEXITSTATUS(task_exit->status);
    if (task_exit->start_error)
        job_result_set_failure(job_result, JOB_FAILED, "cannot start %s: %s", program,
                               g_strerror(task_exit->start_error));
    else if (signal)
        job_result_set_failure(job_result, JOB_FAILED, "killed by signal %d (%s)%s", signal,
                               g_strsignal(signal), signal == SIGKILL ? ", perhaps for lack of memory" : "");
    else if (job_result->exit_code)
        job_result_set_failure(job_result, JOB_FAILED, "exit status %d", job_result->exit_code);
}

static bool execute_command(LocalExecution *execution, CommandOptions options)
{
    JobResult *job_result = execution->job_result;
    g_auto(CommandSpec) command_spec = {0};
    g_autoptr(GError) error = NULL;
    if (!command_spec_build(&command_spec, execution->job, &options, &error))
        return job_result_set_failure(job_result, JOB_FAILED, "%s", error->message);
    gint64 start_time = g_get_monotonic_time();
    Runner *runner = execution->runner;
    const MonitoredTask task = {.context = runner->context,
                                .supervisor = runner->supervisor,
                                .workspace = &execution->workspace,
                                .tracer = &execution->tracer,
                                .logs = execution->logs,
                                .cancel_fd = runner->cancel_fd,
                                .job_result = job_result,
                                .checkpoint = execution->checkpoint};
    TaskExit task_exit;
    bool has_exit_status = supervisor_start_task(runner->supervisor, options.root, &command_spec) &&
                           monitor_task(&task, &task_exit);
    job_result->seconds = get_seconds_since(start_time);
    if (!has_exit_status) {
        g_clear_pointer(&runner->supervisor, supervisor_stop);
        return job_result_set_failure(job_result, JOB_FAILED, "the supervisor process exited unexpectedly");
    }
    if (execution->tracer.needs_privileges)
        return false;
    options.force_shell = task_exit.start_error && command_spec.skips_shell && !command_spec.is_list;
    if (options.force_shell)
        return execute_command(execution, options);
    if (task_exit.start_error == ENOENT && options.environment && runner->supervisor->container_signature)
        job_result_set_failure(job_result, JOB_FAILED,
                               "the image %s has no %s; name a shell that it has, as in `shell: sh`",
                               options.environment->environment->specification, command_spec.program);
    record_exit(job_result, &task_exit, command_spec.program);
    task_environment_add_mount_hint(options.environment, execution->workspace.access_log, job_result);
    return job_result->status == JOB_DONE;
}

static void apply_untraced_fallback(void *data)
{
    LocalExecution *execution = data;
    execution->job_result->is_untraced = true;
    if (execution->job->runs_commands)
        access_log_materialize_path(execution->workspace.access_log, ".", ACCESS_UNTRACED);
    if (execution->environment)
        task_environment_verify_files(execution->environment);
    record_fallback_accesses(execution->workspace.access_log, execution->job);
    g_autoptr(GError) error = NULL;
    if (execution->checkpoint && !checkpoint_recorder_handle_untraced(execution->checkpoint, &error))
        job_result_set_error(execution->job_result, error);
}

static bool open_checkpoint(LocalExecution *execution)
{
    g_autoptr(GError) error = NULL;
    return !execution->job->checkpoint ||
           (execution->checkpoint =
                checkpoint_recorder_new(execution->runner->context, &execution->workspace, &error)) ||
           job_result_set_error(execution->job_result, error);
}

/* A container takes about a second to start, so it stays for the slot's later tasks. */
static void select_supervisor(Runner *runner, const char *container_signature, bool should_trace)
{
    Supervisor *current = runner->supervisor;
    if (!current || !current->container_signature != !container_signature) {
        runner->supervisor = runner->spare_supervisor;
        runner->spare_supervisor = current;
    }
    current = runner->supervisor;
    if (current && (current->is_tracing_requested != should_trace || !supervisor_is_alive(current) ||
                    g_strcmp0(current->container_signature, container_signature) != 0))
        g_clear_pointer(&runner->supervisor, supervisor_stop);
}

static bool acquire_supervisor(LocalExecution *execution, bool should_trace)
{
    Runner *runner = execution->runner;
    TaskEnvironment *environment = execution->environment;
    const char *signature = environment ? environment->container_signature : NULL;
    g_autoptr(GError) error = NULL;
    if (!task_environment_check_result(environment, execution->job_result))
        return false;
    select_supervisor(runner, signature, should_trace);
    if (!runner->supervisor && !g_atomic_int_get(&runner->is_cancelled))
        runner->supervisor = signature
                                 ? supervisor_start_in_container(environment, should_trace, runner->lock_fd,
                                                                 runner->cancel_fd, &error)
                                 : supervisor_start(should_trace, runner->lock_fd, &error);
    if (g_atomic_int_get(&runner->is_cancelled))
        return job_result_set_failure(execution->job_result, JOB_CANCELLED, "the task was cancelled");
    if (!runner->supervisor) {
        if (signature)
            task_environment_handle_start_failure(environment, error);
        return task_environment_check_result(environment, execution->job_result) &&
               job_result_set_error(execution->job_result, error);
    }
    execution->tracer.supervisor_pid = runner->supervisor->pid;
    bool can_resolve_paths =
        !signature || task_environment_attach_container(environment, runner->supervisor->pid);
    if (runner->supervisor->backend == TRACER_NONE || !can_resolve_paths)
        apply_untraced_fallback(execution);
    return task_environment_check_result(execution->environment, execution->job_result) &&
           execution->job_result->status == JOB_DONE;
}

/* Returns NULL if the task must be rerun without tracing. */
static JobResult *execute_job(Runner *runner, const Job *job, const FileContext *file_context,
                              const char *gpus, TaskEnvironment *environment, bool should_trace)
{
    g_autoptr(JobResult) job_result = job_result_new();
    job_result->start_time = get_unix_seconds();
    g_autoptr(AccessLog) access_log = access_log_new(file_context, job);
    LocalExecution execution = {
        .runner = runner,
        .job = job,
        .job_result = job_result,
        .workspace = {.job = job, .store = runner->context->store, .access_log = access_log},
        .tracer = {.log = access_log, .on_disabled = apply_untraced_fallback, .user_data = &execution},
        .logs = {log_file_open(job, false), log_file_open(job, true)},
        .environment = environment,
    };
    access_log->environment_scope = environment ? &environment->scope : NULL;
    if (workspace_open(&execution.workspace, job_result) && open_checkpoint(&execution) &&
        acquire_supervisor(&execution, should_trace)) {
        CheckpointRecorder *checkpoint = execution.checkpoint;
        bool succeeded = execute_command(
            &execution,
            (CommandOptions){.root = file_context->root,
                             .work_directory = execution.workspace.relative_path,
                             .gpus = gpus,
                             .environment = environment,
                             .checkpoint_directory =
                                 checkpoint ? checkpoint_recorder_get_files_directory(checkpoint) : NULL,
                             .is_traced = !job_result->is_untraced});
        if (checkpoint)
            checkpoint_recorder_finish_attempt(checkpoint, job_result);
        succeeded = succeeded && job_result->status == JOB_DONE;
        workspace_check_inputs(&execution.workspace, job_result);
        /* A failure can be accepted later, so it has dependencies too. */
        summarize_trace(access_log, succeeded || job_result->status == JOB_FAILED, job_result);
        if (checkpoint)
            checkpoint_recorder_add_earlier_reads(checkpoint, job_result);
        if (!job_result->is_untraced) /* otherwise its reads are unknown */
            record_attempt_packages(&runner->package_index, access_log, job_result);
        succeeded = task_environment_check_result(environment, job_result) && succeeded &&
                    workspace_collect_outputs(&execution.workspace, job_result);
        if (!succeeded)
            g_clear_pointer(&job_result->modified_input, g_free);
    }
    checkpoint_recorder_free(execution.checkpoint);
    job_result->changed_project =
        access_log->wrote_project || (job_result->is_untraced && job->runs_commands);
    job_result->wrote_stdout = log_file_close(&execution.logs[0]);
    job_result->wrote_stderr = log_file_close(&execution.logs[1]);
    int log_error = MAX(execution.logs[0].error, execution.logs[1].error);
    if (log_error && job_result->message) {
        g_autofree char *message = job_result->message;
        job_result->message =
            g_strdup_printf("%s; cannot write the task's log: %s", message, g_strerror(log_error));
    }
    bool should_restart = execution.tracer.needs_privileges && job_result->status == JOB_DONE;
    if (should_restart)
        job_result->status = JOB_CANCELLED;
    workspace_close(&execution.workspace, job_result);
    return should_restart ? NULL : g_steal_pointer(&job_result);
}

static void remove_logs(const Job *job)
{
    for (int stream = 0; stream < 2; stream++) {
        g_autofree char *log = job_format_log_path(job->log_prefix, stream);
        files_remove(log, NULL);
    }
}

static JobResult *execute_with_fallback(Runner *runner, const Job *job, const FileContext *file_context,
                                        const char *gpus, TaskEnvironment *environment)
{
    JobResult *job_result = execute_job(runner, job, file_context, gpus, environment, job->should_trace);
    if (job_result)
        return job_result;
    remove_logs(job);
    return execute_job(runner, job, file_context, gpus, environment, false);
}

static bool is_runner_cancelled(void *runner)
{
    return g_atomic_int_get(&((Runner *)runner)->is_cancelled);
}

static void report_environment_notice(void *runner, const char *message)
{
    const ExecutorContext *context = ((Runner *)runner)->context;
    const EnvironmentSupplier *supplier = ((Runner *)runner)->supplier;
    if (supplier)
        supplier->report_notice(supplier->user, message);
    else if (context->on_notice)
        context->on_notice(context->user, message);
}

/* If the task finds its environment altered, that is built again and the task restarts, once. */
static JobResult *execute_in_environment(Runner *runner, const Job *job, const FileContext *file_context,
                                         const char *gpus, bool may_restart)
{
    runner->supplier = job->exec_root ? job->exec_root->environment_supplier : NULL;
    const EnvironmentListener listener = {report_environment_notice, is_runner_cancelled, runner};
    g_autoptr(GError) error = NULL;
    double start_time = get_unix_seconds();
    TaskEnvironment *environment = task_environment_open(job, file_context, &listener, &error);
    JobResult *job_result =
        environment ? execute_with_fallback(runner, job, file_context, gpus, environment) : job_result_new();
    if (!environment) {
        job_result->start_time = start_time;
        if (is_runner_cancelled(runner))
            job_result_set_failure(job_result, JOB_CANCELLED, "the task was cancelled");
        job_result_set_error(job_result, error);
        return job_result;
    }
    bool is_altered = environment->scope.altered_path;
    if (is_altered)
        installation_invalidate(environment->installation);
    task_environment_close(environment);
    if (!is_altered || !may_restart || job_result->status == JOB_CANCELLED)
        return job_result;
    listener_report_notice(&listener, "%s", job_result->message);
    bool changed_project = job_result->changed_project;
    job_result_free(job_result);
    remove_logs(job);
    job_result = execute_in_environment(runner, job, file_context, gpus, false);
    job_result->changed_project |= changed_project;
    return job_result;
}

JobResult *runner_run_job(Runner *runner, const Job *job, const FileContext *file_context, const char *gpus)
{
    return job->action->environment ? execute_in_environment(runner, job, file_context, gpus, true)
                                    : execute_with_fallback(runner, job, file_context, gpus, NULL);
}
