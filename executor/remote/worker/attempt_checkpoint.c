/* attempt_checkpoint.c: offers the snapshots of an attempt's checkpoint to the coordinator, and keeps a
 * worker that is told to stop running until the last ones have been collected. */
#include "executor/local/checkpoint_recorder.h"
#include "executor/remote/worker/attempt_table_internal.h"
#include "executor/remote/worker/snapshot_builder.h"

/* A batch system signals a task and its worker in an unspecified order. */
enum { SIGNAL_SKEW_US = 50 * 1000 };

struct AttemptCheckpoint {
    CheckpointOptions options;
    SnapshotBuilder *builder; /* only for the thread that runs the task */

    /* The table's lock guards these. */
    Snapshot snapshot;
    GBytes *previous_manifest; /* which the coordinator may still be downloading */
    uint32_t received_number;
    char *error; /* why the latest snapshot failed */
};

static void visit_blobs(const WorkerAttempt *attempt, GBytes *manifest,
                        void (*visit_blob)(BlobCache *cache, const Digest *digest))
{
    g_autoptr(GArray) contents = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    manifest_list_contents(manifest, contents);
    for (guint i = 0; i < contents->len; i++)
        visit_blob(attempt->table->options.blob_cache, &g_array_index(contents, FileDigest, i).digest);
}

static void release_manifest(const WorkerAttempt *attempt, GBytes **manifest)
{
    visit_blobs(attempt, *manifest, blob_cache_discard_blob);
    g_clear_pointer(manifest, g_bytes_unref);
}

/* Takes ownership of `manifest`. */
static void offer_snapshot(WorkerAttempt *attempt, GBytes *manifest, GBytes *reads)
{
    AttemptCheckpoint *checkpoint = attempt->checkpoint;
    visit_blobs(attempt, manifest, blob_cache_pin_blob);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&attempt->table->lock);
    uint32_t number = checkpoint->snapshot.number + 1;
    release_manifest(attempt, &checkpoint->previous_manifest);
    checkpoint->previous_manifest = g_steal_pointer(&checkpoint->snapshot.manifest);
    snapshot_clear(&checkpoint->snapshot);
    checkpoint->snapshot = (Snapshot){number, manifest, g_bytes_ref(reads), get_relocatable_home(reads)};
    g_cond_broadcast(&attempt->changed);
}

/* Takes ownership of `manifest` and `error`, of which at most one is set. */
static void handle_copy(WorkerAttempt *attempt, CheckpointRecorder *recorder, GBytes *manifest, GError *error,
                        bool has_project_writes)
{
    if (manifest) {
        g_autoptr(GBytes) reads = checkpoint_recorder_summarize(recorder, has_project_writes);
        offer_snapshot(attempt, manifest, reads);
    } else if (error) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&attempt->table->lock);
        g_free(attempt->checkpoint->error);
        attempt->checkpoint->error = g_strdup(error->message);
        g_error_free(error);
    }
}

static bool restore_files(void *user, const char *directory, GError **err)
{
    const WorkerAttempt *attempt = user;
    return snapshot_builder_restore_files(attempt->checkpoint->builder,
                                          attempt->job_request->checkpoint_manifest, attempt->exec_root.root,
                                          directory, err);
}

static void poll_files(void *user, CheckpointRecorder *recorder, int supervisor_pid)
{
    WorkerAttempt *attempt = user;
    AttemptCheckpoint *checkpoint = attempt->checkpoint;
    if (!checkpoint_recorder_has_writes(recorder) || attempt->worker_error)
        return;
    g_mutex_lock(&attempt->table->lock);
    bool is_received = checkpoint->received_number == checkpoint->snapshot.number;
    g_mutex_unlock(&attempt->table->lock);
    GError *error = NULL;
    GBytes *manifest =
        is_received ? snapshot_builder_poll_files(checkpoint->builder, supervisor_pid, &error) : NULL;
    handle_copy(attempt, recorder, manifest, error, false);
}

static void finish_attempt(void *user, CheckpointRecorder *recorder, JobResult *job_result)
{
    WorkerAttempt *attempt = user;
    if (job_result->status != JOB_CANCELLED)
        g_usleep(SIGNAL_SKEW_US);
    /* A task that saves its state on SIGTERM may well exit with 0. */
    bool is_preempted = attempt_table_is_stopping(attempt->table);
    if (is_preempted)
        job_result_set_failure(job_result, JOB_LOST, PROTOCOL_STOPPED_MESSAGE);
    /* After a worker error the task may have read a file that was not the project's. */
    if (job_result->status == JOB_DONE || !checkpoint_recorder_has_writes(recorder) || attempt->worker_error)
        return;
    GError *error = NULL;
    GBytes *manifest = snapshot_builder_copy_final_files(attempt->checkpoint->builder, &error);
    handle_copy(attempt, recorder, manifest, error, !is_preempted);
}

void attempt_create_checkpoint(WorkerAttempt *attempt)
{
    static const CheckpointWorkerOps ops = {restore_files, poll_files, finish_attempt};
    attempt->checkpoint = g_new(AttemptCheckpoint, 1);
    *attempt->checkpoint =
        (AttemptCheckpoint){.options = {.worker_ops = &ops, .user = attempt},
                            .builder = snapshot_builder_new(attempt->table->options.blob_cache)};
    attempt->job_request->job.checkpoint = &attempt->checkpoint->options;
}

void attempt_free_checkpoint(WorkerAttempt *attempt)
{
    AttemptCheckpoint *checkpoint = attempt->checkpoint;
    if (!checkpoint)
        return;
    snapshot_builder_free(checkpoint->builder);
    release_manifest(attempt, &checkpoint->previous_manifest);
    release_manifest(attempt, &checkpoint->snapshot.manifest);
    snapshot_clear(&checkpoint->snapshot);
    g_free(checkpoint->error);
    g_free(checkpoint);
}

bool attempt_acknowledge_snapshot(WorkerAttempt *attempt, const PollRequest *poll_request, GError **err)
{
    AttemptCheckpoint *checkpoint = attempt->checkpoint;
    if (!checkpoint)
        return true;
    if (g_strcmp0(poll_request->checkpoint_id, attempt->job_request->checkpoint_id) != 0)
        return fail_with_code(err, ERROR_TRANSIENT,
                              "the attempt started from a checkpoint that has been discarded");
    checkpoint->received_number = MIN(poll_request->snapshot_number, checkpoint->snapshot.number);
    if (checkpoint->received_number == checkpoint->snapshot.number)
        release_manifest(attempt, &checkpoint->previous_manifest);
    return true;
}

bool attempt_has_new_snapshot(const WorkerAttempt *attempt)
{
    const AttemptCheckpoint *checkpoint = attempt->checkpoint;
    const JobResult *job_result = attempt->remote_result.job_result;
    return checkpoint && checkpoint->received_number < checkpoint->snapshot.number &&
           !(job_result && job_result->status == JOB_DONE);
}

void attempt_write_snapshot(const WorkerAttempt *attempt, GString *json)
{
    if (attempt_has_new_snapshot(attempt))
        snapshot_write(json, &attempt->checkpoint->snapshot);
    if (attempt->checkpoint)
        protocol_write_string(json, "snapshot_error", attempt->checkpoint->error);
}

bool attempt_table_is_stopping(AttemptTable *table)
{
    return g_atomic_int_get(&table->is_draining) || table->options.is_interrupted(NULL);
}

double attempt_table_get_max_checkpoint_grace(AttemptTable *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    double seconds = -1;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->attempts_by_id);
    for (const WorkerAttempt *attempt = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&attempt);)
        if (attempt->checkpoint && attempt->state == ATTEMPT_RUNNING)
            seconds = MAX(seconds, attempt->job_request->job.grace_seconds);
    return seconds;
}

bool attempt_table_drain_checkpoints(AttemptTable *table, double max_unpolled_seconds)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    g_atomic_int_set(&table->is_draining, TRUE);
    bool is_drained = true;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->attempts_by_id);
    for (WorkerAttempt *attempt = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&attempt);) {
        if (!attempt->checkpoint || attempt->state < ATTEMPT_RUNNING)
            continue;
        if (attempt->state == ATTEMPT_RUNNING)
            table->executor->ops->cancel_job(table->executor, &attempt->job_request->job);
        is_drained &=
            attempt->poller_count == 0 && (double)(g_get_monotonic_time() - attempt->last_poll_time) >
                                              max_unpolled_seconds * G_USEC_PER_SEC;
    }
    return is_drained;
}
