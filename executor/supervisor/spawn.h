/* spawn.h: starts one process of a task. */
#pragma once

#include "executor/supervisor/tracees.h"

typedef struct {
    const char *program; /* NULL to start the shell at once */
    char **arguments, **env, **redirections;
    int input_fd, output_fd; /* or -1 */
    /* Optional: if the program cannot be started, `shell` runs `shell_code`, and so reports that as usual. */
    const char *shell, *shell_code;
    int *start_error; /* in shared memory; holds the errno of a failed start once the process has exited */
} SpawnRequest;

/* Returns the process id, or -1. */
int spawn_process(const SpawnRequest *request, const Tracees *tracees);
