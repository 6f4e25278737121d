/* attempt_table.h: a worker's attempts, from submission to deletion. Thread-safe. */
#pragma once

#include "executor/local/capacity.h"
#include "executor/remote/protocol/job_request.h"
#include "executor/remote/worker/blob_cache.h"

typedef struct AttemptTable AttemptTable;

typedef struct {
    const char *directory;          /* real and absolute, for slots and logs */
    const char *xperimentor_root;   /* where commands from Xperimentor's protocol run */
    const json_t *builtin_versions; /* task name to digest */
    const Capacity *capacity;
    BlobCache *blob_cache;
    uint64_t max_mirror_bytes; /* for each slot */
    int lock_fd;               /* see runner_new() */
    bool (*is_interrupted)(void *unused);
} AttemptTableOptions;

AttemptTable *attempt_table_new(const AttemptTableOptions *options);
/* True once the worker has been told to stop. It takes no lock. */
bool attempt_table_is_stopping(AttemptTable *table);
/* The longest grace period among the running attempts that have a checkpoint; negative if there is none. */
double attempt_table_get_max_checkpoint_grace(AttemptTable *table);
/* Terminates those attempts, and starts no more. Returns true once each has been collected, or has not been
 * polled for `max_unpolled_seconds`. */
bool attempt_table_drain_checkpoints(AttemptTable *table, double max_unpolled_seconds);
/* Terminates the tasks, and wakes every blocked call. */
void attempt_table_stop(AttemptTable *table);
void attempt_table_free(AttemptTable *table);
/* Call it about once a second. Deletes the attempts that have not been polled within their TTL. */
void attempt_table_evict_abandoned(AttemptTable *table);

/* Takes ownership of `job_request`. Does nothing for a known `id`. */
bool attempt_table_submit_job(AttemptTable *table, const char *id, JobRequest *job_request, GError **err);
/* Cancels the attempt if it is running, and waits up to `timeout_seconds` for its task to exit. */
void attempt_table_delete_attempt(AttemptTable *table, const char *id, double timeout_seconds);

/* Waits for a status change, and appends the fields of a JobStatus. ERROR_TRANSIENT if `id` is unknown. */
bool attempt_table_poll_status(AttemptTable *table, const char *id, const char *session,
                               const PollRequest *poll_request, GString *json, GError **err);
/* Appends "attempts": the queued, running or successful attempts of `project`, which a new run can reattach
 * to. */
void attempt_table_write_reattachable(AttemptTable *table, const char *project, GString *json);
/* Waits up to one second. If the attempt has finished, appends a Task Executor's reply fields and returns
 * true. */
bool attempt_table_poll_xperimentor(AttemptTable *table, const char *id, GString *json);
