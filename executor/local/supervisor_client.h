/* supervisor_client.h: the runner's client of the supervisor process, which starts its tasks. */
#pragma once

#include "executor/local/command_spec.h"
#include "executor/supervisor/protocol.h"

typedef struct {
    int pid;
    int socket;
    bool is_tracing_requested;
    TracerBackend backend;
    int listener;              /* -1 unless the back end is TRACER_SECCOMP */
    int output[2];             /* the tasks' standard output and error; reading does not block */
    int tool_pid;              /* of the container tool that runs it, or 0 */
    char *container_signature; /* NULL outside a container */
} Supervisor;

/* The supervisor holds `lock_fd` open until its tasks have exited. -1 for none. */
Supervisor *supervisor_start(bool should_trace, int lock_fd, GError **err);
/* The same inside the container of `environment`. It gives up once `cancel_fd` is readable. */
Supervisor *supervisor_start_in_container(const TaskEnvironment *environment, bool should_trace, int lock_fd,
                                          int cancel_fd, GError **err);
/* Terminates the supervisor and any running task. Accepts NULL. */
void supervisor_stop(Supervisor *supervisor);
bool supervisor_is_alive(const Supervisor *supervisor);

/* Starts a supervisor to test whether any tracer back end works on this machine. */
bool supervisor_can_trace(void);

bool supervisor_start_task(const Supervisor *supervisor, const char *directory,
                           const CommandSpec *command_spec);
void supervisor_send_request(const Supervisor *supervisor, SupervisorRequest request);
/* Call it when the socket is readable. False if the supervisor has died. */
bool supervisor_receive_message(const Supervisor *supervisor, SupervisorMessage *message);
