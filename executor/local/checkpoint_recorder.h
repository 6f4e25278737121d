/* checkpoint_recorder.h: keeps the read log of a running attempt ahead of its checkpoint.
 *
 * Nothing is recorded until the task first writes to its checkpoint. That call waits for a summary of all
 * accesses so far. From then on each new access is appended before it takes effect, and a new summary, which
 * is more precise than the appended entries, replaces them from time to time. */
#pragma once

#include "executor/checkpoint/checkpoint.h"
#include "executor/local/workspace.h"

/* Prepares the checkpoint of `workspace->job`, and observes the workspace's access log until it is freed. */
CheckpointRecorder *checkpoint_recorder_new(const ExecutorContext *context, const Workspace *workspace,
                                            GError **err);
void checkpoint_recorder_free(CheckpointRecorder *recorder); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheckpointRecorder, checkpoint_recorder_free)

const char *checkpoint_recorder_get_files_directory(const CheckpointRecorder *recorder);
/* Call it once the untraced fallback has been recorded: any later write to the checkpoint goes unnoticed. */
bool checkpoint_recorder_handle_untraced(CheckpointRecorder *recorder, GError **err);

/* Call it at least every CHECKPOINT_POLL_MS while the task runs. */
enum { CHECKPOINT_POLL_MS = 100 };
void checkpoint_recorder_run_timers(CheckpointRecorder *recorder, int supervisor_pid);
/* Call it once the task's processes have exited, before summarize_trace(). It may fail `job_result`. */
void checkpoint_recorder_finish_attempt(CheckpointRecorder *recorder, JobResult *job_result);
/* Call it after summarize_trace(). */
void checkpoint_recorder_add_earlier_reads(const CheckpointRecorder *recorder, JobResult *job_result);

/* False while the task cannot have written to its checkpoint. */
bool checkpoint_recorder_has_writes(const CheckpointRecorder *recorder);
/* Returns the attempt's read log. `has_project_writes` says whether the project has the task's side outputs,
 * which it does not if the attempt's worker is lost. */
GBytes *checkpoint_recorder_summarize(CheckpointRecorder *recorder, bool has_project_writes);
