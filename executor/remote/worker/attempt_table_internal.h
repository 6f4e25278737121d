/* attempt_table_internal.h: the private definitions of attempt_table.c, attempt_checkpoint.c and
 * status_poll.c. */
#pragma once

#include "executor/executor.h"
#include "executor/remote/worker/artifact_client.h"
#include "executor/remote/worker/attempt_table.h"
#include "executor/remote/worker/mirror.h"

typedef enum {
    ATTEMPT_WAITING /* for blobs */,
    ATTEMPT_QUEUED,
    ATTEMPT_RUNNING,
    ATTEMPT_FINISHED
} AttemptState;

typedef struct AttemptCheckpoint AttemptCheckpoint;

/* Reference-counted: one reference in the table, one while it runs, and one for each poll request. */
typedef struct {
    AttemptTable *table;
    char id[PROTOCOL_MAX_ID_LENGTH + 1];
    char session[PROTOCOL_MAX_ID_LENGTH + 1]; /* of the last poller */
    JobRequest *job_request;
    char *log_prefix;
    ExecRoot exec_root;
    ArtifactClient artifact_client;
    Mirror *mirror;                /* while it runs; NULL for Xperimentor's protocol */
    AttemptCheckpoint *checkpoint; /* or NULL */

    AttemptState state;
    GCond changed;
    GArray *pinned_digests;   /* Digests */
    GArray *pending_contents; /* FileDigests that the store lacks */
    GBytes *queries, *responses;
    uint32_t round;
    char *worker_error; /* the worker-side error that aborted the attempt */
    bool is_deleted;
    unsigned poller_count;
    gint64 last_poll_time, enqueue_time;
    RemoteResult remote_result;
} WorkerAttempt;

struct AttemptTable {
    AttemptTableOptions options;
    DigestCache *digests;
    Executor *executor;
    gint is_draining; /* atomic; no attempt starts once it is set */

    GMutex lock; /* guards the fields below, and each attempt from `state` on */
    GHashTable *attempts_by_id;
    GQueue queue;
    GPtrArray *idle_mirrors;
    unsigned mirror_count;
    GHashTable *deleted_ids; /* recently deleted ids, so that a delayed resubmission does not run */
    GQueue deleted_id_queue;
    bool is_stopping;
};

/* Call these with the lock. */
void attempt_unref(WorkerAttempt *attempt);
/* Makes a later submission of `id` do nothing. */
void attempt_table_block_id(AttemptTable *table, const char *id);
void attempt_delete(WorkerAttempt *attempt);
/* Appends the digests of absent blobs to `missing`. If there are none, queues or resumes `attempt`. */
bool attempt_check_blobs(WorkerAttempt *attempt, GArray *missing, GError **err);

/* attempt_checkpoint.c. Call these with the lock too. */
void attempt_create_checkpoint(WorkerAttempt *attempt);
void attempt_free_checkpoint(WorkerAttempt *attempt);
/* Fails if the coordinator no longer has the checkpoint that the attempt started from. */
bool attempt_acknowledge_snapshot(WorkerAttempt *attempt, const PollRequest *poll_request, GError **err);
bool attempt_has_new_snapshot(const WorkerAttempt *attempt);
/* Appends the checkpoint's fields of a JobStatus. */
void attempt_write_snapshot(const WorkerAttempt *attempt, GString *json);

/* Returns the real path of $HOME, unless a task with `dependencies` would use that same path on any machine.
 */
char *get_relocatable_home(GBytes *dependencies);
