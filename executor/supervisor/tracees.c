#include "executor/supervisor/tracees.h"

#include "executor/supervisor/filter.h"
#include "executor/supervisor/registers.h"
#include "executor/supervisor/restart.h"
#include "executor/trace/syscalls.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

bool tracees_attach_thread(const Tracees *tracees, int thread)
{
    long options = PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK;
    /* execve() resets signal handlers, so the seccomp back end detaches there and skips vfork() children. */
    options |=
        tracees->backend == TRACER_PTRACE ? PTRACE_O_TRACEVFORK | PTRACE_O_TRACESECCOMP : PTRACE_O_TRACEEXEC;
    return ptrace(PTRACE_SEIZE, thread, 0, options) == 0;
}

/* An outer seccomp listener takes precedence over ptrace, so the probe requires an actual event. */
bool tracees_probe_ptrace(void)
{
    int sync_pipe[2];
    if (pipe(sync_pipe) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        close(sync_pipe[1]);
        if (read(sync_pipe[0], &(char){0}, 1) == 0 && filter_install_tracing())
            open("/", O_PATH);
        _exit(0);
    }
    bool is_attached = child > 0 && tracees_attach_thread(&(Tracees){.backend = TRACER_PTRACE}, child);
    close(sync_pipe[0]);
    close(sync_pipe[1]);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFSTOPPED(status))
        return false;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return is_attached && status >> 16 == PTRACE_EVENT_SECCOMP;
}

void tracees_attach_process(const Tracees *tracees, int thread)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", thread);
    DIR *threads = tracees_attach_thread(tracees, thread) ? opendir(path) : NULL;
    if (!threads)
        return;
    /* A thread that is not attached yet can create others during a pass. */
    for (bool has_attached = true; has_attached; rewinddir(threads)) {
        has_attached = false;
        for (const struct dirent *entry; (entry = readdir(threads));) {
            int other = (int)strtol(entry->d_name, NULL, 10);
            has_attached |= other > 0 && other != thread && tracees_attach_thread(tracees, other);
        }
    }
    closedir(threads);
}

bool tracees_request_detach(Tracees *tracees, int thread)
{
    tracees->detaching_thread = ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0 ? thread : 0;
    return tracees->detaching_thread != 0;
}

static void enqueue_thread(Tracees *tracees, int thread)
{
    if (tracees->waiting_count == tracees->waiting_capacity) {
        tracees->waiting_capacity = 2 * tracees->waiting_capacity + 16;
        int *threads = reallocarray(tracees->waiting_threads, tracees->waiting_capacity, sizeof *threads);
        if (!threads)
            abort();
        tracees->waiting_threads = threads;
    }
    tracees->waiting_threads[tracees->waiting_count++] = thread;
}

void tracees_handle_stop(Tracees *tracees, int thread, int status)
{
    int event = status >> 16;
    long signal = event ? 0 : WSTOPSIG(status);
    if (signal)
        restart_interrupted_syscall(thread, tracees->backend);
    if (event == PTRACE_EVENT_SECCOMP) {
        enqueue_thread(tracees, thread);
    } else if (thread == tracees->detaching_thread) {
        tracees->detaching_thread = 0;
        ptrace(PTRACE_DETACH, thread, 0, signal);
    } else if (event == PTRACE_EVENT_EXEC) {
        ptrace(PTRACE_DETACH, thread, 0, 0);
    } else if (event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP) {
        ptrace(PTRACE_LISTEN, thread, 0, 0); /* a group stop lasts until SIGCONT */
    } else {
        ptrace(PTRACE_CONT, thread, 0, signal);
    }
}

bool tracees_dequeue_event(Tracees *tracees, SyscallEvent *event)
{
    while (!tracees->is_event_pending && tracees->waiting_count > 0) {
        int *threads = tracees->waiting_threads;
        *event = (SyscallEvent){.thread = threads[0]};
        memmove(threads, threads + 1, --tracees->waiting_count * sizeof *threads);
        unsigned long message = 0;
        if (ptrace(PTRACE_GETEVENTMSG, event->thread, 0, &message) != 0 ||
            !registers_read_syscall(event, &(int64_t){0}))
            continue; /* killed while it waited */
        event->arch = message == FILTER_FOREIGN_ARCH ? 0 : NATIVE_AUDIT_ARCH;
        tracees->is_event_pending = true;
        return true;
    }
    return false;
}

void tracees_resume_thread(Tracees *tracees, int thread, int error)
{
    if (error)
        registers_fail_syscall(thread, error);
    ptrace(PTRACE_CONT, thread, 0, 0);
    tracees->is_event_pending = false;
}

void tracees_reset(Tracees *tracees)
{
    free(tracees->waiting_threads);
    *tracees = (Tracees){.backend = tracees->backend};
}
