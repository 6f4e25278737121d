/* checkpoint.h: the state that one action's attempts pass on to each other. CHECKPOINTS_DIRECTORY/KEY has:
 *
 *   files/    $XPFLOW_CHECKPOINT_DIR
 *   earlier   a header, and the read log (read_log.h) of all but the latest attempt
 *   latest    the read log of the latest attempt, which is on disk before files/ can depend on it
 *   untraced  optional: a read log with the paths that `xpflow debug` created
 *
 * Without `earlier` the rest is invalid, so removing that file discards a checkpoint atomically. */
#pragma once

#include "executor/cas/store.h"
#include "executor/cas/tree.h"
#include "executor/checkpoint/read_log.h"
#include "executor/executor.h"

#define CHECKPOINTS_DIRECTORY STATE_DIRECTORY "/checkpoints"
#define CHECKPOINT_EARLIER_FILE "earlier"

enum { CHECKPOINT_ID_LENGTH = 36 };

typedef struct CheckpointRecorder CheckpointRecorder;

/* A worker keeps no checkpoint of its own. These are called on the thread that runs the task. */
typedef struct {
    /* Fills the empty `directory` with the coordinator's copy. */
    bool (*restore_files)(void *user, const char *directory, GError **err);
    /* Called many times a second. The task's traced system calls wait until it returns. */
    void (*poll_files)(void *user, CheckpointRecorder *recorder, int supervisor_pid);
    /* Called once the task's processes have exited. It may change `job_result` to a failure. */
    void (*finish_attempt)(void *user, CheckpointRecorder *recorder, JobResult *job_result);
} CheckpointWorkerOps;

typedef struct CheckpointOptions {
    const char *task;     /* WORKFLOW/TASK */
    const char *instance; /* for messages */
    bool should_discard;
    /* True if a completed attempt of the same task created the project path. Called from any thread. */
    bool (*is_task_output)(void *user, const char *path);
    const CheckpointWorkerOps *worker_ops; /* on a worker, in place of the fields above */
    void *user;
} CheckpointOptions;

typedef struct {
    char *directory, *files_directory; /* absolute */
    char id[CHECKPOINT_ID_LENGTH + 1]; /* changes whenever the checkpoint is discarded */
    bool has_earlier_reads;
} Checkpoint;

/* Sets the paths, and accesses no file. */
void checkpoint_init(Checkpoint *checkpoint, const char *root, const Digest *key);
void checkpoint_clear(Checkpoint *checkpoint);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Checkpoint, checkpoint_clear)

/* Before an attempt: creates the checkpoint, or empties it unless all that it depends on is unchanged. */
bool checkpoint_prepare(Checkpoint *checkpoint, const ExecutorContext *context, const Job *job, GError **err);
/* Atomically and durably replaces the read log of the latest attempt. Returns a descriptor that is open for
 * appending to it, or -1 with errno set. */
int checkpoint_write_latest_reads(const Checkpoint *checkpoint, GBytes *entries);
/* Atomically replaces the files with the directory `replacement`, which is in `checkpoint->directory`. */
bool checkpoint_replace_files(const Checkpoint *checkpoint, const char *replacement, GError **err);
bool checkpoint_has_files(const Checkpoint *checkpoint);
/* After an attempt: makes `job_result` depend on what the earlier attempts read, and adds their side outputs.
 */
void checkpoint_add_earlier_reads(const Checkpoint *checkpoint, const FileContext *file_context,
                                  const CheckpointOptions *options, JobResult *job_result);

/* True if the next attempt would find files. Changes nothing. Sets `*save_time` to when they last changed, in
 * seconds since 1970. */
bool checkpoint_is_resumable(const Checkpoint *checkpoint, const FileContext *file_context,
                             const CheckpointOptions *options, double *save_time);
/* After `task` has run without tracing since `start_time`: keeps the new entries of its log directories from
 * outdating its checkpoints. */
void checkpoint_record_untraced_writes(const char *root, const char *task, double start_time);
/* `directory` is an entry of CHECKPOINTS_DIRECTORY. */
bool checkpoint_remove_directory(const char *directory, GError **err);
/* The latest mtime of `path` and of anything under it, in seconds since 1970. */
double checkpoint_get_change_time(const char *path);
