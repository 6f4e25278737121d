/* seccomp_backend.h: receives a task's system calls from a seccomp listener.
 *
 * A signal interrupts the wait for a listener, so stat() could return EINTR to a program whose handler lacks
 * SA_RESTART. The supervisor attaches ptrace to a process that installs such a handler, and restarts those
 * calls. It detaches when a debugger needs the process. */
#pragma once

#include "executor/local/supervisor_client.h"
#include "executor/trace/tracer.h"

typedef struct {
    const Supervisor *supervisor;
    Tracer *tracer;
    GQueue requests; /* to attach or detach; the supervisor is handling the first one */
} SeccompBackend;

/* Makes each notification a direct switch to the thread that waits for it, where the kernel can. */
void seccomp_enable_sync_wakeup(int listener_fd);
/* Handles one notification. Call it when the listener is readable. */
void seccomp_handle_notification(SeccompBackend *backend);
/* Handles the supervisor's SUPERVISOR_ACK or SUPERVISOR_RETRY. */
void seccomp_handle_reply(SeccompBackend *backend, SupervisorMessageKind reply);
void seccomp_backend_clear(SeccompBackend *backend);
