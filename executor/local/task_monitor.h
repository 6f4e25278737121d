/* task_monitor.h: the event loop of one started task: system calls, output, timeout and cancellation. */
#pragma once

#include "executor/executor.h"
#include "executor/local/checkpoint_recorder.h"
#include "executor/local/log_file.h"
#include "executor/local/supervisor_client.h"
#include "executor/local/workspace.h"
#include "executor/trace/tracer.h"

typedef struct {
    const ExecutorContext *context;
    const Supervisor *supervisor;
    const Workspace *workspace;
    Tracer *tracer;        /* its `needs_privileges` is set if the task must restart without tracing */
    LogFile *logs;         /* standard output and standard error */
    int cancel_fd;         /* readable once the job is cancelled */
    JobResult *job_result; /* receives a timeout or cancellation */
    CheckpointRecorder *checkpoint; /* or NULL */
} MonitoredTask;

/* Returns once all of the task's processes have exited. False if the supervisor died. */
bool monitor_task(const MonitoredTask *task, TaskExit *exit);
