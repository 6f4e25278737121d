/* interactive.h: runs a job on this process's terminal, without tracing, a timeout or a result. */
#pragma once

#include "executor/executor.h"

typedef struct {
    const char *gpus;             /* comma separated; or NULL */
    const char *checkpoint_files; /* a directory that the task gets a copy of; or NULL */
    bool opens_shell;             /* in place of the command */
    /* Called when the inputs are staged, with the command as it can be typed. */
    void (*on_start)(void *user, const char *command);
    void *user;
} InteractiveOptions;

/* Uses a work directory of its own, so the same action may be running. What the task leaves there is moved
 * to the job's PREFIX.files. Returns the exit status, or -1. */
int interactive_run_job(const ExecutorContext *context, const Job *job, const InteractiveOptions *options,
                        GError **err);
