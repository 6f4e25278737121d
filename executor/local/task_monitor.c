#include "executor/local/task_monitor.h"

#include "executor/local/background.h"
#include "executor/local/seccomp_backend.h"
#include "executor/trace/syscalls.h"
#include "support/units.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    /* Time is counted in polls of at most this length, so a suspension adds no more than one of them. */
    MAX_POLL_US = 50 * 1000,
    /* The context switches of one traced call, which are not the task's time; and the least that it costs. */
    SECCOMP_OVERHEAD_US = 5,
    PTRACE_OVERHEAD_US = 60,
    MIN_SYSCALL_US = 2,
    MIN_BACKGROUND_INTERVAL_US = 20 * 1000,
    MAX_BACKGROUND_INTERVAL_US = 500 * 1000,
    BACKGROUND_NOTICE_US = 5 * G_USEC_PER_SEC,
};

typedef enum { TASK_RUNNING, TASK_TERMINATING, TASK_KILLED, TASK_FINISHED, TASK_SUPERVISOR_LOST } TaskState;

typedef struct {
    const MonitoredTask *task;
    TaskState state;
    TaskExit exit;
    SeccompBackend seccomp;
    gint64 clock_us;    /* time spent waiting for the task: neither tracing nor suspension counts */
    gint64 task_us;     /* the same, less the overhead of traced calls */
    gint64 kill_at_us;  /* in TASK_TERMINATING */
    bool made_syscalls; /* since the last check of background processes */
    bool is_in_background, is_background_reported;
    gint64 background_start_us, last_check_us, next_check_us;
    BackgroundWait background;
} Monitor;

static void kill_task(Monitor *monitor)
{
    supervisor_send_request(monitor->task->supervisor, (SupervisorRequest){.command = SUPERVISOR_KILL});
    monitor->state = TASK_KILLED;
}

static void start_grace_period(Monitor *monitor)
{
    monitor->state = TASK_TERMINATING;
    monitor->kill_at_us =
        monitor->clock_us + (gint64)(monitor->task->workspace->job->grace_seconds * G_USEC_PER_SEC);
}

static void terminate_task(Monitor *monitor)
{
    const Supervisor *supervisor = monitor->task->supervisor;
    g_autoptr(GArray) processes = process_list_descendants(supervisor->pid);
    supervisor_send_request(supervisor, (SupervisorRequest){.command = SUPERVISOR_STOP});
    for (guint i = 0; i < processes->len; i++)
        if (g_array_index(processes, ProcessInfo, i).group != supervisor->pid)
            kill(g_array_index(processes, ProcessInfo, i).pid, SIGTERM);
    start_grace_period(monitor);
}

/* A thread has one tracer at most, so a debugger or LeakSanitizer cannot work under the ptrace back end. */
static int handle_ptrace_syscall(Tracer *tracer, const SyscallEvent *event)
{
    if (event->arch != NATIVE_AUDIT_ARCH || (event->number != SYS_ptrace && event->number != SYS_clone))
        return tracer_handle_syscall(tracer, event);
    tracer->needs_privileges = true;
    return EPERM;
}

static void handle_command_exit(Monitor *monitor, const TaskExit *exit)
{
    if (monitor->state != TASK_RUNNING)
        return; /* the remaining processes have the rest of the grace period */
    /* A batch system signals all processes at once, and the shell dies while its child saves a checkpoint. */
    if (monitor->task->checkpoint && WIFSIGNALED(exit->status) && WTERMSIG(exit->status) == SIGTERM) {
        start_grace_period(monitor);
        return;
    }
    if (exit->status != 0) {
        kill_task(monitor);
        return;
    }
    monitor->is_in_background = true;
    monitor->background_start_us = monitor->last_check_us = monitor->next_check_us = monitor->clock_us;
}

/* Returns true if the message was a system call. */
static bool handle_message(Monitor *monitor)
{
    const MonitoredTask *task = monitor->task;
    SupervisorMessage message;
    if (!supervisor_receive_message(task->supervisor, &message)) {
        monitor->state = TASK_SUPERVISOR_LOST;
        return false;
    }
    if (message.kind == SUPERVISOR_SYSCALL) {
        int error = handle_ptrace_syscall(task->tracer, &message.event);
        if (!task->tracer->needs_privileges)
            supervisor_send_request(task->supervisor, (SupervisorRequest){.command = SUPERVISOR_RESUME,
                                                                          .thread = message.event.thread,
                                                                          .error = error});
    } else if (message.kind == SUPERVISOR_COMMAND_EXITED) {
        handle_command_exit(monitor, &message.exit);
    } else if (message.kind == SUPERVISOR_FINISHED) {
        monitor->exit = message.exit;
        monitor->state = TASK_FINISHED;
    } else {
        seccomp_handle_reply(&monitor->seccomp, message.kind);
    }
    return message.kind == SUPERVISOR_SYSCALL;
}

static void check_background_processes(Monitor *monitor)
{
    if (!background_should_wait(&monitor->background, monitor->clock_us - monitor->last_check_us,
                                monitor->made_syscalls)) {
        kill_task(monitor);
        return;
    }
    gint64 waited_us = monitor->clock_us - monitor->background_start_us;
    monitor->made_syscalls = false;
    monitor->last_check_us = monitor->clock_us;
    monitor->next_check_us =
        monitor->clock_us + CLAMP(waited_us / 4, MIN_BACKGROUND_INTERVAL_US, MAX_BACKGROUND_INTERVAL_US);
    const ProcessInfo *writer = &monitor->background.writer;
    const ExecutorContext *context = monitor->task->context;
    if (!writer->pid || waited_us < BACKGROUND_NOTICE_US || monitor->is_background_reported ||
        !context->on_notice)
        return;
    g_autofree char *text = g_strdup_printf(
        "a task's command has exited; waiting for its background process %d (%s), which is writing an output",
        writer->pid, writer->name);
    context->on_notice(context->user, text);
    monitor->is_background_reported = true;
}

/* Acts on the timers that have expired. Returns the microseconds until the next one, or -1 if there is none.
 */
static gint64 run_timers(Monitor *monitor)
{
    double timeout = monitor->task->workspace->job->timeout_seconds;
    gint64 remaining_us = (gint64)MIN(timeout * G_USEC_PER_SEC - (double)monitor->task_us, MAX_POLL_US);
    if (monitor->state == TASK_RUNNING && timeout > 0 && remaining_us <= 0) {
        g_autofree char *limit = format_duration(timeout);
        job_result_set_failure(monitor->task->job_result, JOB_FAILED, "timed out after %s", limit);
        terminate_task(monitor);
    }
    if (monitor->state == TASK_TERMINATING && monitor->clock_us >= monitor->kill_at_us)
        kill_task(monitor);
    if (monitor->state == TASK_RUNNING && monitor->is_in_background &&
        monitor->clock_us >= monitor->next_check_us)
        check_background_processes(monitor);
    if (monitor->state != TASK_RUNNING)
        return monitor->state == TASK_TERMINATING ? MAX_POLL_US : -1;
    return monitor->is_in_background ? MIN_BACKGROUND_INTERVAL_US : timeout > 0 ? remaining_us : -1;
}

enum { POLL_LISTENER, POLL_SUPERVISOR, POLL_STDOUT, POLL_STDERR, POLL_CANCEL, POLL_COUNT };

/* Returns the overhead of the traced call that it handled, or 0. */
static gint64 handle_events(Monitor *monitor, const struct pollfd poll_fds[POLL_COUNT])
{
    const MonitoredTask *task = monitor->task;
    gint64 overhead_us = 0;
    if (poll_fds[POLL_LISTENER].revents & POLLIN) {
        seccomp_handle_notification(&monitor->seccomp);
        overhead_us = SECCOMP_OVERHEAD_US;
    }
    if (poll_fds[POLL_SUPERVISOR].revents && handle_message(monitor))
        overhead_us = PTRACE_OVERHEAD_US;
    for (int i = 0; i < 2; i++)
        if (poll_fds[POLL_STDOUT + i].revents)
            while (log_file_read_pipe(&task->logs[i], task->supervisor->output[i]) &&
                   monitor->state == TASK_FINISHED)
                continue;
    const EnvironmentScope *scope = task->tracer->log->environment_scope;
    if (monitor->state < TASK_KILLED && (task->tracer->needs_privileges || (scope && scope->altered_path))) {
        kill_task(monitor);
    } else if (monitor->state == TASK_RUNNING && poll_fds[POLL_CANCEL].revents) {
        job_result_set_failure(task->job_result, JOB_CANCELLED, "the task was cancelled");
        terminate_task(monitor);
    }
    return overhead_us;
}

bool monitor_task(const MonitoredTask *task, TaskExit *exit)
{
    const Supervisor *supervisor = task->supervisor;
    ReadVerifier *verifier = task->tracer->log->verifier;
    Monitor monitor = {.task = task,
                       .seccomp = {.supervisor = supervisor, .tracer = task->tracer},
                       .background = {.workspace = task->workspace, .supervisor_pid = supervisor->pid}};
    struct pollfd poll_fds[POLL_COUNT] = {{supervisor->listener, POLLIN, 0},
                                          {supervisor->socket, POLLIN, 0},
                                          {supervisor->output[0], POLLIN, 0},
                                          {supervisor->output[1], POLLIN, 0},
                                          {task->cancel_fd, POLLIN, 0}};
    while (monitor.state < TASK_FINISHED) {
        if (read_verifier_is_due(verifier))
            read_verifier_scan_processes(verifier, supervisor->pid);
        gint64 timeout_us = run_timers(&monitor);
        int timeout_ms =
            read_verifier_limit_timeout(verifier, timeout_us < 0 ? -1 : (int)((timeout_us + 999) / 1000));
        if (task->checkpoint) {
            checkpoint_recorder_run_timers(task->checkpoint, supervisor->pid);
            timeout_ms = timeout_ms < 0 ? CHECKPOINT_POLL_MS : MIN(timeout_ms, CHECKPOINT_POLL_MS);
        }
        gint64 start_us = timeout_us < 0 ? 0 : g_get_monotonic_time();
        int ready_count =
            poll(poll_fds, monitor.state == TASK_RUNNING ? POLL_COUNT : POLL_CANCEL, timeout_ms);
        gint64 waited_us = timeout_us < 0 ? 0 : MIN(g_get_monotonic_time() - start_us, MAX_POLL_US + 1000);
        monitor.clock_us += waited_us;
        gint64 overhead_us = ready_count > 0 ? handle_events(&monitor, poll_fds) : 0;
        monitor.task_us += overhead_us ? MAX(waited_us - overhead_us, MIN_SYSCALL_US) : waited_us;
        monitor.made_syscalls |= overhead_us > 0;
    }
    seccomp_backend_clear(&monitor.seccomp);
    *exit = monitor.exit;
    return monitor.state == TASK_FINISHED;
}
