/* runner.h: runs one job at a time on this machine, in the calling thread. */
#pragma once

#include "executor/executor.h"
#include "executor/trace/dependencies.h"

typedef struct Runner Runner;

/* `lock_fd` stays open until all of the runner's tasks have exited, even if this process is killed. -1 for
 * none. */
Runner *runner_new(const ExecutorContext *context, int lock_fd);
void runner_free(Runner *runner); /* accepts NULL */

/* Runs `job` in `file_context->root`. `gpus` lists its devices, or is NULL. */
JobResult *runner_run_job(Runner *runner, const Job *job, const FileContext *file_context, const char *gpus);

/* Thread-safe. Applies to the current job and all later ones, until runner_reset_cancellation(). */
void runner_cancel_jobs(Runner *runner);
void runner_reset_cancellation(Runner *runner);
