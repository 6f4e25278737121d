/* pool_internal.h: the state that the files of this directory share. From the top down, pool.c uses
 * remote_attempt.c, which uses worker_selection.c, worker_connection.c, blob_locality.c and result_import.c.
 */
#pragma once

#include "executor/remote/client/artifact_provider.h"
#include "executor/remote/client/blob_upload.h"
#include "executor/remote/client/dependency_mapping.h"
#include "executor/remote/client/pool_types.h"

struct RemoteWorker {
    Pool *pool;
    HttpPeer peer;
    char *name;
    UploadRegistry *uploads;
    gint generation; /* incremented on leaving WORKER_UP, which aborts earlier attempts */
    gint consecutive_losses;

    WorkerState state;
    gint64 state_start_time, idle_start_time;
    bool is_probed, is_quarantined, has_software_warning;
    char *error;
    const char *host;
    Resources capacity, used;
    bool runs_builtins;
    bool is_stopping; /* it only delivers the results and checkpoints that it has */
    size_t job_count, checkpoint_job_count;
    size_t consecutive_short_tasks;
    GHashTable *large_blobs; /* a set of the LargeBlobs that it is assumed to have */
    GPtrArray *released_ids; /* of attempts that it may delete */
};

/* A large file or directory. */
typedef struct {
    Digest digest;
    uint64_t size;
} LargeBlob;

/* An attempt on a worker that no RemoteAttempt is polling. */
typedef struct {
    Digest key;
    RemoteWorker *worker;
    char id[PROTOCOL_MAX_ID_LENGTH + 1];
} DetachedAttempt;

struct Pool {
    Executor executor;
    ExecutorContext context;
    PoolOptions options;
    HttpClient *client;
    ArtifactProvider *artifacts;
    char project_id[PROTOCOL_MAX_ID_LENGTH + 1], session_id[PROTOCOL_MAX_ID_LENGTH + 1];
    gint project_generation;   /* incremented to invalidate the workers' metadata caches */
    gint project_change_count; /* finished attempts that may have written to the project */
    gint attempt_count;
    gint is_closing;

    GMutex lock; /* guards the fields below, and those of each RemoteWorker from `state` on */
    GCond worker_state_changed;
    bool is_starting;        /* pool_wait_for_workers() will report the workers' states */
    size_t queued_job_count; /* jobs that are ready and found no capacity */
    GPtrArray *workers;
    GHashTable *attempts;          /* Job to RemoteAttempt */
    GHashTable *large_blobs;       /* by digest */
    GHashTable *detached_attempts; /* by action key */
    GHashTable *disclosed_paths;   /* a Digest that a worker was sent, to the path of that project file */
    GHashTable *mapped_sets;       /* the Digest of a worker's dependency set, to its MappedDependencies */
    GHashTable *warned_paths;
    GStringChunk *strings;
};

/* Call it without the lock. */
void pool_report_notice(Pool *pool, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Call it with the lock. */
void pool_add_detached_attempt(Pool *pool, RemoteWorker *worker, const char *id, const Digest *key);

/* A worker may download a project file once it has been sent the digest. Call these without the lock. */
void pool_add_disclosed_paths(Pool *pool, GBytes *query_responses);
/* Implements UploadSources.find_path. */
char *pool_find_disclosed_path(void *pool, const Digest *digest);
