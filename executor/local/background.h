/* background.h: decides how long to wait for the processes that remain after a task's command has exited. */
#pragma once

#include "executor/local/process_tree.h"
#include "executor/local/workspace.h"

typedef struct {
    const Workspace *workspace;
    int supervisor_pid;
    gint64 inactive_us;   /* since an output was last open or changed */
    int idle_check_count; /* consecutive checks that found every process sleeping */
    uint64_t output_stat_hash;
    ProcessInfo writer; /* the process that the last check waited for without a limit; otherwise `pid` is 0 */
} BackgroundWait;

/* True while a remaining process is writing an output, or may be about to. `elapsed_us` is the time since the
 * last check, and `made_syscalls` says whether the task made a traced call in that time. */
bool background_should_wait(BackgroundWait *wait, gint64 elapsed_us, bool made_syscalls);
