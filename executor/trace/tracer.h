/* tracer.h: decodes a task's system calls, and records them in an access log. */
#pragma once

#include "executor/trace/access_log.h"
#include "executor/trace/syscall_event.h"

typedef struct {
    AccessLog *log;
    int supervisor_pid;                   /* its own calls are not the task's */
    int exec_count;                       /* started so far */
    bool changed_directory;               /* some process has left the project directory */
    bool is_disabled;                     /* the task has made a call that cannot be traced */
    bool needs_privileges;                /* it ran a setuid program, which cannot work under the filter */
    void (*on_disabled)(void *user_data); /* called once, before the task continues */
    void *user_data;
} Tracer;

/* Call it while the thread is stopped at the call's entry. Returns the errno that the call must fail with, or
 * 0 to run it. A call that a signal interrupts is restarted, so the same event can arrive again. */
int tracer_handle_syscall(Tracer *tracer, const SyscallEvent *event);
