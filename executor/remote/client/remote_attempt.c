/* An attempt has at most one request in flight, so only the thread that is in advance_attempt() uses it. */
#include "executor/remote/client/remote_attempt.h"

#include "executor/checkpoint/checkpoint.h"
#include "executor/local/log_file.h"
#include "executor/remote/client/blob_download.h"
#include "executor/remote/client/blob_locality.h"
#include "executor/remote/client/checkpoint_transfer.h"
#include "executor/remote/client/file_queries.h"
#include "executor/remote/client/result_import.h"
#include "executor/remote/client/worker_connection.h"
#include "executor/remote/client/worker_selection.h"
#include "executor/remote/client/write_back.h"
#include "executor/remote/protocol/job_request.h"
#include "support/files.h"
#include "support/json_writer.h"
#include "support/units.h"

static const double MAX_POLL_SECONDS = 3, RETRY_DELAY_SECONDS = 0.2, UPLOAD_WAIT_SECONDS = 0.05;
/* A worker that loses every task immediately, such as on a full disk, would exhaust each task's retries. */
enum { MAX_REQUEST_RETRIES = 3, MAX_CONSECUTIVE_LOSSES = 3, MAX_UNEXPLAINED_CONFLICTS = 5 };

typedef enum {
    STATE_PREPARING,   /* validates the checkpoint, if there is one */
    STATE_LOCATING,    /* queries which workers have the large inputs */
    STATE_ASSIGNING,   /* moves to the best worker, given their replies */
    STATE_POLLING,     /* submits the job, then long-polls for logs, file queries and the result */
    STATE_UPLOADING,   /* sends the blobs that the worker lacks, then polls again */
    STATE_DOWNLOADING, /* fetches the blobs of the result, or of a snapshot of the checkpoint */
    STATE_INSTALLING,  /* replaces the checkpoint with that snapshot, then polls again */
    STATE_IMPORTING,   /* validates the result and writes its changes back */
    STATE_RESTARTING,  /* discards the worker's attempt, and polls with a new id */
    STATE_FINISHED,    /* `job_result` is set */
} AttemptState;

typedef enum { CANCEL_NONE, CANCEL_REQUESTED, CANCEL_FORWARDED } CancelState;

struct RemoteAttempt {
    Pool *pool;
    const Job *job;
    WorkerReservation reservation;
    AttemptState state;
    gint cancel_state; /* a CancelState, which other threads read and set */
    char id[PROTOCOL_MAX_ID_LENGTH + 1];
    bool is_reattached, is_submitted;
    double start_time;
    LogFile logs[2];
    JobResult *job_result;

    /* For the request in flight. */
    int retry_count;
    double delay_seconds;
    GPtrArray *released_ids;
    guint completed_upload_count;

    PollRequest poll;
    JobStatus status;
    BlobUpload *upload;
    BlobDownload *download;
    CheckpointTransfer *checkpoint; /* or NULL */
    bool has_new_checkpoint, has_reported_snapshot_error;
    GMutexLocker *write_back_locker;
    int conflict_count; /* write conflicts since `project_change_count` last changed */
    gint project_change_count;
};

static RemoteWorker *get_worker(const RemoteAttempt *attempt)
{
    return attempt->reservation.worker;
}

static void generate_id(RemoteAttempt *attempt)
{
    g_snprintf(attempt->id, sizeof attempt->id, "%s-%d", attempt->pool->session_id,
               g_atomic_int_add(&attempt->pool->attempt_count, 1));
}

static bool is_worker_stopping(const RemoteAttempt *attempt)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&attempt->pool->lock);
    return get_worker(attempt)->is_stopping;
}

static AttemptState fail_attempt(RemoteAttempt *attempt, JobResultStatus status, const char *message)
{
    RemoteWorker *worker = get_worker(attempt);
    attempt->job_result = job_result_new();
    if (status == JOB_CANCELLED || attempt->poll.should_cancel) {
        job_result_set_failure(attempt->job_result, JOB_CANCELLED, "the task was cancelled");
    } else if (!worker) {
        job_result_set_failure(attempt->job_result, status, "%s", message);
    } else {
        attempt->job_result->was_preempted =
            status == JOB_LOST && (is_worker_stopping(attempt) || strstr(message, PROTOCOL_STOPPED_MESSAGE));
        if (status == JOB_LOST && !attempt->job_result->was_preempted &&
            reservation_is_valid(&attempt->reservation) &&
            g_atomic_int_add(&worker->consecutive_losses, 1) + 1 >= MAX_CONSECUTIVE_LOSSES)
            remote_worker_quarantine(worker, message);
        job_result_set_failure(attempt->job_result, status, "on the worker %s: %s", worker->name, message);
    }
    return STATE_FINISHED;
}

static AttemptState reject_invalid_reply(RemoteAttempt *attempt, const GError *error)
{
    g_autofree char *message = g_strconcat("invalid reply: ", error->message, NULL);
    remote_worker_quarantine(get_worker(attempt), message);
    return fail_attempt(attempt, JOB_LOST, message);
}

static void report_snapshot_error(RemoteAttempt *attempt, const char *message)
{
    if (attempt->checkpoint && !attempt->has_reported_snapshot_error)
        pool_report_notice(attempt->pool, "cannot copy the checkpoint of %s from the worker %s: %s",
                           attempt->job->checkpoint->instance, get_worker(attempt)->name, message);
    attempt->has_reported_snapshot_error = true;
}

/* `error` is NULL if the snapshot was installed. The task goes on either way. */
static AttemptState finish_snapshot(RemoteAttempt *attempt, const GError *error)
{
    g_clear_pointer(&attempt->download, blob_download_free);
    if (error)
        report_snapshot_error(attempt, error->message);
    attempt->has_new_checkpoint |= !error;
    attempt->poll.snapshot_number = attempt->status.snapshot.number;
    return STATE_POLLING;
}

/* Returns the state that follows a step of the upload or the download. */
static AttemptState handle_transfer_status(RemoteAttempt *attempt, TransferStatus status, const GError *error)
{
    bool is_snapshot = attempt->download && attempt->status.snapshot.number;
    if (is_snapshot && status == TRANSFER_FAILED)
        return finish_snapshot(attempt, error);
    switch (status) {
    case TRANSFER_OK:
        return attempt->download ? STATE_DOWNLOADING : STATE_UPLOADING;
    case TRANSFER_COMPLETE:
        if (attempt->download)
            return is_snapshot ? STATE_INSTALLING : STATE_IMPORTING;
        attempt->delay_seconds = blob_upload_has_progress(attempt->upload) ? 0 : UPLOAD_WAIT_SECONDS;
        return STATE_POLLING;
    case TRANSFER_PEER_INVALID:
        return reject_invalid_reply(attempt, error);
    case TRANSFER_SOURCE_MODIFIED:
        attempt->job_result = job_result_new();
        attempt->job_result->modified_input = g_strdup(error->message);
        job_result_set_failure(attempt->job_result, JOB_FAILED,
                               "%s changed while it was being sent to a worker", error->message);
        return STATE_FINISHED;
    default:
        return fail_attempt(attempt, status == TRANSFER_PEER_FAILED ? JOB_LOST : JOB_FAILED, error->message);
    }
}

static char *find_upload_path(void *user, const Digest *digest)
{
    const RemoteAttempt *attempt = user;
    char *path = attempt->checkpoint ? checkpoint_transfer_find_path(attempt->checkpoint, digest) : NULL;
    return path ? path : pool_find_disclosed_path(attempt->pool, digest);
}

static UploadSources get_upload_sources(RemoteAttempt *attempt)
{
    const Action *action = attempt->job->action;
    return (UploadSources){&attempt->pool->context, action->files, action->file_count, find_upload_path,
                           attempt};
}

/* Returns `next_state` unless it fails. */
static AttemptState prepare_checkpoint(RemoteAttempt *attempt, AttemptState next_state)
{
    if (!attempt->job->checkpoint)
        return next_state;
    g_autoptr(GError) error = NULL;
    checkpoint_transfer_free(attempt->checkpoint);
    attempt->checkpoint = checkpoint_transfer_new(&attempt->pool->context, attempt->job, &error);
    attempt->poll.checkpoint_id =
        attempt->checkpoint ? checkpoint_transfer_get_id(attempt->checkpoint) : NULL;
    return attempt->checkpoint ? next_state : fail_attempt(attempt, JOB_FAILED, error->message);
}

static AttemptState assign_worker(RemoteAttempt *attempt, bool may_move)
{
    g_mutex_lock(&attempt->pool->lock);
    if (may_move)
        reservation_move_to_best_worker(&attempt->reservation, attempt->job);
    if (get_worker(attempt))
        blob_locality_add_inputs(get_worker(attempt), attempt->job->action);
    g_mutex_unlock(&attempt->pool->lock);
    return get_worker(attempt)
               ? STATE_POLLING
               : fail_attempt(attempt, JOB_LOST, "the worker was lost before the task started");
}

/* The submission is also the first poll. Sets `*path`, which `request` refers to. */
static AttemptState build_poll_request(RemoteAttempt *attempt, HttpRequest *request, char **path)
{
    Pool *pool = attempt->pool;
    g_autoptr(GString) json = g_string_append_c(g_string_sized_new(2000), '{');
    g_autoptr(GError) error = NULL;
    CoordinatorId coordinator_id = {pool->project_id, pool->session_id,
                                    (uint32_t)g_atomic_int_get(&pool->project_generation)};
    UploadSources sources = get_upload_sources(attempt);
    if (attempt->is_submitted) {
        json_append_string_member(json, "session", pool->session_id);
    } else if (job_request_write(json, attempt->job, &coordinator_id, &error)) {
        blob_upload_write_inline(&sources, json);
        file_queries_write_input_metadata(&pool->context, attempt->job->action, json);
        if (attempt->checkpoint)
            checkpoint_transfer_write_request(attempt->checkpoint, json);
    }
    poll_request_write(json, &attempt->poll);
    if (error || json->len > PROTOCOL_MAX_MESSAGE_BYTES - PROTOCOL_BATCH_BYTES)
        return fail_attempt(
            attempt, JOB_FAILED,
            error ? error->message
                  : "the task names too many files to send; declare their directory as one input");
    attempt->released_ids = remote_worker_write_released_ids(get_worker(attempt), json);
    attempt->completed_upload_count = upload_registry_get_completed_count(get_worker(attempt)->uploads);
    *path =
        g_strconcat(PROTOCOL_PREFIX "/attempts/", attempt->id, attempt->is_submitted ? "/follow" : "", NULL);
    *request = (HttpRequest){.method = attempt->is_submitted ? "POST" : "PUT",
                             .path = *path,
                             .body = g_string_append_c(g_steal_pointer(&json), '}')};
    return STATE_POLLING;
}

static double get_poll_seconds(const Pool *pool)
{
    return MIN(MAX_POLL_SECONDS, pool->options.timeout_seconds / 4);
}

static void append_logs(RemoteAttempt *attempt)
{
    attempt->poll.wait_seconds = get_poll_seconds(attempt->pool);
    for (int i = 0; i < 2; i++) {
        size_t size = 0;
        const void *data = attempt->status.logs[i] ? g_bytes_get_data(attempt->status.logs[i], &size) : NULL;
        log_file_write(&attempt->logs[i], data, size); /* masks the secrets of other tasks too */
        attempt->poll.log_offsets[i] += size;
        if (size >= PROTOCOL_LOG_CHUNK_BYTES) /* more log data is available */
            attempt->poll.wait_seconds = 0;
    }
}

static AttemptState handle_result(RemoteAttempt *attempt, const json_t *message)
{
    const JobResult *job_result = attempt->status.remote_result.job_result;
    bool is_own_cancellation = job_result->status == JOB_CANCELLED && attempt->poll.should_cancel;
    if (attempt->is_reattached && job_result->status != JOB_DONE && !is_own_cancellation)
        return STATE_RESTARTING;
    if (job_result->status == JOB_LOST || (job_result->status == JOB_CANCELLED && !is_own_cancellation))
        return fail_attempt(attempt, JOB_LOST, job_result->message);
    GArray *contents = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    remote_result_list_contents(&attempt->status.remote_result, contents);
    attempt->download =
        blob_download_new(attempt->pool->context.store, contents, job_result_should_sync(job_result));
    g_autoptr(GError) error = NULL;
    TransferStatus status = blob_download_store_inline(attempt->download, message, &error);
    return handle_transfer_status(attempt, status, error);
}

static AttemptState handle_poll_reply(RemoteAttempt *attempt, const HttpReply *reply, const json_t *message)
{
    JobStatus *status = &attempt->status;
    job_status_clear(status);
    poll_request_clear(&attempt->poll);
    if (reply->error && (attempt->is_reattached || attempt->poll.should_cancel))
        return STATE_RESTARTING;
    if (reply->error) {
        /* The worker has restarted or changed. Registering it again establishes what it can run. */
        remote_worker_record_failure(get_worker(attempt), attempt->reservation.generation, WORKER_DOWN,
                                     reply->error);
        return fail_attempt(attempt, JOB_LOST, reply->error);
    }
    g_autoptr(GError) error = NULL;
    if (!job_status_read(message, attempt->job->action, status, &error))
        return reject_invalid_reply(attempt, error);
    attempt->is_submitted = true;
    append_logs(attempt);
    if (status->is_stopping) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&attempt->pool->lock);
        get_worker(attempt)->is_stopping = true;
    }
    if (status->snapshot_error)
        report_snapshot_error(attempt, status->snapshot_error);
    if (status->remote_result.job_result) {
        snapshot_clear(&status->snapshot);
        return handle_result(attempt, message);
    }
    if (status->queries && artifact_provider_handles_queries(status->queries)) {
        attempt->poll.responses =
            artifact_provider_respond(attempt->pool->artifacts, attempt->job->action->environment,
                                      get_worker(attempt)->name, status->queries);
        attempt->poll.round = status->round;
    } else if (status->queries) {
        attempt->poll.responses = file_queries_respond(&attempt->pool->context, status->queries);
        attempt->poll.round = status->round;
        pool_add_disclosed_paths(attempt->pool, attempt->poll.responses);
    }
    if (status->snapshot.number) {
        attempt->download = checkpoint_transfer_start_download(attempt->checkpoint, &status->snapshot);
        return STATE_DOWNLOADING;
    }
    if (status->queries || status->missing->len == 0)
        return STATE_POLLING;
    if (attempt->is_reattached)
        return STATE_RESTARTING;
    UploadSources sources = get_upload_sources(attempt);
    if (!attempt->upload)
        attempt->upload = blob_upload_new(&sources, get_worker(attempt)->uploads);
    blob_upload_start(attempt->upload, status->missing, attempt->completed_upload_count);
    return STATE_UPLOADING;
}

/* Of the attempts that update one file, one succeeds each time, so their restarts need no limit. Any other
 * writer might never stop. */
static AttemptState handle_write_conflict(RemoteAttempt *attempt, const char *path)
{
    gint change_count = g_atomic_int_get(&attempt->pool->project_change_count);
    attempt->conflict_count = change_count == attempt->project_change_count ? attempt->conflict_count + 1 : 0;
    attempt->project_change_count = change_count;
    g_atomic_int_inc(&attempt->pool->project_generation);
    if (attempt->conflict_count < MAX_UNEXPLAINED_CONFLICTS)
        return STATE_RESTARTING;
    g_autofree char *message =
        g_strdup_printf("%s was modified on this machine each time that the task updated it", path);
    return fail_attempt(attempt, JOB_FAILED, message);
}

static AttemptState import_result(RemoteAttempt *attempt)
{
    RemoteResult *result = &attempt->status.remote_result;
    g_atomic_int_set(&get_worker(attempt)->consecutive_losses, 0);
    if (result->changes && g_bytes_get_size(result->changes) > 0)
        attempt->write_back_locker = write_back_acquire_lock();
    const char *conflict = write_back_find_conflict(&attempt->pool->context, result->changes);
    if (conflict && result->job_result->status != JOB_CANCELLED)
        return handle_write_conflict(attempt, conflict);
    if (conflict) {
        g_clear_pointer(&result->changes, g_bytes_unref);
        g_clear_pointer(&result->job_result->side_outputs, g_bytes_unref);
    }
    if (!import_remote_result(get_worker(attempt), attempt->job, result, attempt->is_reattached))
        return STATE_RESTARTING;
    if (attempt->checkpoint)
        checkpoint_transfer_add_earlier_reads(attempt->checkpoint, result->job_result);
    attempt->job_result = g_steal_pointer(&result->job_result);
    return STATE_FINISHED;
}

static void abandon_transfers(RemoteAttempt *attempt)
{
    g_clear_pointer(&attempt->upload, blob_upload_free);
    g_clear_pointer(&attempt->download, blob_download_free);
}

static AttemptState restart_attempt(RemoteAttempt *attempt)
{
    g_clear_pointer(&attempt->write_back_locker, g_mutex_locker_free);
    if (attempt->poll.should_cancel)
        return fail_attempt(attempt, JOB_CANCELLED, NULL);
    abandon_transfers(attempt);
    g_mutex_lock(&attempt->pool->lock);
    g_ptr_array_add(get_worker(attempt)->released_ids, g_strdup(attempt->id));
    g_mutex_unlock(&attempt->pool->lock);
    for (int i = 0; i < 2; i++) {
        g_autofree char *path = job_format_log_path(attempt->job->log_prefix, i);
        log_file_close(&attempt->logs[i]);
        files_remove(path, NULL);
    }
    poll_request_clear(&attempt->poll);
    attempt->poll = (PollRequest){.wait_seconds = get_poll_seconds(attempt->pool)};
    attempt->is_reattached = attempt->is_submitted = false;
    generate_id(attempt);
    return prepare_checkpoint(attempt, STATE_POLLING);
}

static void finish_attempt(RemoteAttempt *attempt)
{
    Pool *pool = attempt->pool;
    RemoteWorker *worker = get_worker(attempt);
    const Job *job = attempt->job;
    JobResult *job_result = attempt->job_result;
    abandon_transfers(attempt);
    checkpoint_transfer_free(attempt->checkpoint);
    job_result->has_new_checkpoint = attempt->has_new_checkpoint;
    g_mutex_lock(&pool->lock);
    g_hash_table_remove(pool->attempts, job);
    /* A worker that was only disconnected may reconnect, with the result, before another one has capacity. */
    if (worker && !reservation_is_valid(&attempt->reservation) &&
        g_atomic_int_get(&attempt->cancel_state) == CANCEL_NONE)
        pool_add_detached_attempt(pool, worker, attempt->id, &job->key);
    else if (worker)
        g_ptr_array_add(worker->released_ids, g_strdup(attempt->id));
    job_result->executor = g_strdup(worker ? worker->name : "workers");
    job_result->host = g_strdup(worker ? worker->host : NULL);
    reservation_finish(&attempt->reservation, job_result);
    g_mutex_unlock(&pool->lock);
    job_result->start_time = attempt->start_time;
    log_file_close(&attempt->logs[0]);
    log_file_close(&attempt->logs[1]);
    job_result->wrote_stdout = attempt->poll.log_offsets[0] > 0;
    job_result->wrote_stderr = attempt->poll.log_offsets[1] > 0;
    /* The worker's cached metadata may be the cause, and the user may have fixed the file since. */
    job_result->changed_project |= job_result->status == JOB_FAILED || job_result->modified_input;

    /* The engine hashes the side outputs in on_job_done(), before another attempt may replace them. */
    g_autoptr(GMutexLocker) write_back_locker = attempt->write_back_locker;
    poll_request_clear(&attempt->poll);
    job_status_clear(&attempt->status);
    g_free(attempt);
    pool->context.on_job_done(pool->context.user, job, job_result);
}

static bool should_abort(void *user)
{
    RemoteAttempt *attempt = user;
    return g_atomic_int_get(&attempt->cancel_state) == CANCEL_REQUESTED ||
           !reservation_is_valid(&attempt->reservation);
}

/* The job was cancelled, or the worker is lost. */
static AttemptState handle_abort(RemoteAttempt *attempt)
{
    abandon_transfers(attempt);
    if (g_atomic_int_get(&attempt->cancel_state) == CANCEL_REQUESTED) {
        /* The worker may have started the job without acknowledging it yet. Polling on fetches what the task
         * has written so far. */
        g_atomic_int_set(&attempt->cancel_state, CANCEL_FORWARDED);
        attempt->poll.should_cancel = attempt->is_submitted = true;
        return STATE_POLLING;
    }
    g_mutex_lock(&attempt->pool->lock);
    g_autofree char *error = g_strdup(get_worker(attempt)->error);
    g_mutex_unlock(&attempt->pool->lock);
    return fail_attempt(attempt, JOB_LOST, error ? error : "the worker was unreachable");
}

/* Returns the state that follows the reply to the current state's request. */
static AttemptState handle_reply(RemoteAttempt *attempt, const HttpReply *reply)
{
    json_auto_t *message =
        reply->code ? NULL : protocol_parse_message(reply->body->str, reply->body->len, NULL);
    /* An error status that is not the worker's own comes from a proxy. */
    bool is_network_error = reply->error && (reply->status == 401 || !json_object_get(message, "error"));
    g_autoptr(GPtrArray) released_ids = g_steal_pointer(&attempt->released_ids);
    if (reply->error)
        remote_worker_restore_released_ids(get_worker(attempt), g_steal_pointer(&released_ids));
    if (is_network_error && !should_abort(attempt)) {
        if (reply->code != CURLE_OPERATION_TIMEDOUT && reply->code != CURLE_COULDNT_CONNECT &&
            attempt->retry_count < MAX_REQUEST_RETRIES) {
            attempt->delay_seconds = RETRY_DELAY_SECONDS * attempt->retry_count++;
            return attempt->state;
        }
        remote_worker_record_failure(get_worker(attempt), attempt->reservation.generation, WORKER_DOWN,
                                     reply->error);
    }
    attempt->retry_count = 0;
    if (is_network_error || should_abort(attempt))
        return handle_abort(attempt);
    if (attempt->state == STATE_POLLING)
        return handle_poll_reply(attempt, reply, message);
    g_autoptr(GError) error = NULL;
    TransferStatus status = attempt->state == STATE_UPLOADING
                                ? blob_upload_handle_reply(attempt->upload, reply, &error)
                                : blob_download_handle_reply(attempt->download, reply, message, &error);
    return handle_transfer_status(attempt, status, error);
}

static void resume_attempt(void *attempt);

/* Handles `reply`, unless that is NULL, and then runs states until one has to wait. */
static void advance_attempt(void *user, const HttpReply *reply)
{
    RemoteAttempt *attempt = user;
    HttpRequest request = {0};
    g_autofree char *path = NULL;
    if (reply)
        attempt->state = handle_reply(attempt, reply);
    while (!request.method) {
        g_autoptr(GError) error = NULL;
        TransferStatus status = TRANSFER_OK;
        switch (attempt->state) {
        case STATE_PREPARING:
            attempt->state =
                prepare_checkpoint(attempt, attempt->is_reattached ? STATE_POLLING : STATE_LOCATING);
            break;
        case STATE_LOCATING:
            attempt->state = STATE_ASSIGNING; /* first, as another thread may resume the attempt at once */
            if (get_worker(attempt) &&
                blob_locality_query(attempt->pool, attempt->job->action, resume_attempt, attempt))
                return;
            attempt->state = assign_worker(attempt, false);
            break;
        case STATE_ASSIGNING:
            attempt->state = assign_worker(attempt, true);
            break;
        case STATE_POLLING:
            attempt->state = build_poll_request(attempt, &request, &path);
            break;
        case STATE_UPLOADING:
            status = blob_upload_next_request(attempt->upload, &request, &error);
            attempt->state = handle_transfer_status(attempt, status, error);
            break;
        case STATE_DOWNLOADING:
            status = blob_download_next_request(attempt->download, &request, &error);
            attempt->state = handle_transfer_status(attempt, status, error);
            break;
        case STATE_INSTALLING:
            checkpoint_transfer_install_snapshot(attempt->checkpoint, &attempt->status.snapshot, &error);
            attempt->state = finish_snapshot(attempt, error);
            break;
        case STATE_IMPORTING:
            attempt->state = import_result(attempt);
            break;
        case STATE_RESTARTING:
            attempt->state = restart_attempt(attempt);
            break;
        case STATE_FINISHED:
            finish_attempt(attempt);
            return;
        }
    }
    request.peer = &get_worker(attempt)->peer;
    request.delay_seconds = attempt->delay_seconds;
    request.timeout_seconds = attempt->pool->options.timeout_seconds;
    request.should_abort = should_abort;
    request.on_reply = advance_attempt;
    request.user = attempt;
    attempt->delay_seconds = 0;
    http_client_send_request(attempt->pool->client, &request);
}

static void resume_attempt(void *attempt)
{
    advance_attempt(attempt, NULL);
}

void remote_attempt_start(Pool *pool, const Job *job, const DetachedAttempt *detached)
{
    RemoteAttempt *attempt = g_new(RemoteAttempt, 1);
    *attempt = (RemoteAttempt){
        .pool = pool,
        .job = job,
        .reservation = reserve_worker(detached ? detached->worker : select_worker(pool, job), job),
        .state = STATE_PREPARING,
        .is_reattached = detached,
        .is_submitted = detached,
        .start_time = get_unix_seconds(),
        .logs = {log_file_open(job, false), log_file_open(job, true)},
        .poll.wait_seconds = get_poll_seconds(pool)};
    if (detached)
        g_strlcpy(attempt->id, detached->id, sizeof attempt->id);
    else
        generate_id(attempt);
    g_hash_table_insert(pool->attempts, (gpointer)job, attempt);
    http_client_defer_call(pool->client, resume_attempt, attempt);
}

void remote_attempt_cancel(RemoteAttempt *attempt)
{
    g_atomic_int_compare_and_exchange(&attempt->cancel_state, CANCEL_NONE, CANCEL_REQUESTED);
}

const RemoteWorker *remote_attempt_get_worker(const RemoteAttempt *attempt)
{
    return get_worker(attempt);
}
