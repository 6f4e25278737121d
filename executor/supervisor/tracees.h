/* tracees.h: the threads that the supervisor is attached to with ptrace. The ptrace back end attaches to all
 * of a task's threads. The seccomp back end attaches only to processes whose calls may need restarting. */
#pragma once

#include "executor/supervisor/protocol.h"

#include <stddef.h>

typedef struct {
    TracerBackend backend;
    int detaching_thread; /* detached at its next stop; or 0 */
    int *waiting_threads; /* in a seccomp stop, oldest first */
    size_t waiting_count, waiting_capacity;
    bool is_event_pending; /* the runner has not replied to the last event yet */
} Tracees;

/* Checks, with a child process, that the ptrace back end receives system calls on this machine. */
bool tracees_probe_ptrace(void);
/* Attaches to one thread and to the threads and processes that it creates. */
bool tracees_attach_thread(const Tracees *tracees, int thread);
/* The same for all threads of the process of `thread`. */
void tracees_attach_process(const Tracees *tracees, int thread);
/* Returns false if `thread` is not attached. Otherwise it is detached at its next stop. */
bool tracees_request_detach(Tracees *tracees, int thread);

/* Handles a stop that wait() reported with `status`. */
void tracees_handle_stop(Tracees *tracees, int thread, int status);
/* Dequeues the oldest system call that waits for the runner. False if there is none, or one is pending. */
bool tracees_dequeue_event(Tracees *tracees, SyscallEvent *event);
/* Lets the pending call run, or fail with a non-zero `error`. */
void tracees_resume_thread(Tracees *tracees, int thread, int error);
/* Discards the state of a task whose processes have all exited. */
void tracees_reset(Tracees *tracees);
