/* status_poll.c: the long-poll handler that reports an attempt's status to a coordinator. */
#include "executor/remote/protocol/blobs.h"
#include "executor/remote/worker/attempt_table_internal.h"
#include "support/files.h"
#include "support/json_writer.h"

#include <fcntl.h>
#include <unistd.h>

enum { LOG_POLL_INTERVAL_US = 100000, MAX_XPERIMENTOR_LOG_BYTES = 16 << 20, MAX_LISTED_ATTEMPTS = 10000 };

static GBytes *read_log(const WorkerAttempt *attempt, int stream, uint64_t offset, size_t max_size)
{
    g_autofree char *path = job_format_log_path(attempt->log_prefix, stream);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || (uint64_t)status.st_size <= offset)
        return NULL;
    size_t requested_size = MIN((uint64_t)status.st_size - offset, max_size);
    g_autofree char *data = g_malloc(requested_size);
    ssize_t size = pread(fd, data, requested_size, (off_t)offset);
    return size > 0 ? g_bytes_new_take(g_steal_pointer(&data), (gsize)size) : NULL;
}

/* Returns the size of the larger chunk. */
static size_t write_log_chunks(const WorkerAttempt *attempt, const JobResult *job_result,
                               const PollRequest *poll_request, GString *json)
{
    size_t max_chunk_size = 0;
    for (int i = 0; i < 2; i++) {
        bool is_empty = job_result && !(i ? job_result->wrote_stderr : job_result->wrote_stdout);
        g_autoptr(GBytes) chunk =
            is_empty ? NULL : read_log(attempt, i, poll_request->log_offsets[i], PROTOCOL_LOG_CHUNK_BYTES);
        protocol_write_bytes(json, i ? "stderr" : "stdout", chunk);
        max_chunk_size = MAX(max_chunk_size, chunk ? g_bytes_get_size(chunk) : 0);
    }
    return max_chunk_size;
}

static void write_result(const WorkerAttempt *attempt, GString *json)
{
    remote_result_write(json, &attempt->remote_result);
    g_autoptr(GArray) contents = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    g_autoptr(GHashTable) sent = g_hash_table_new(digest_hash_key, digest_key_equal);
    remote_result_list_contents(&attempt->remote_result, contents);
    json_open_container(json, "blobs", '{');
    for (size_t i = 0, start = json->len; i < contents->len && json->len - start < PROTOCOL_BATCH_BYTES;
         i++) {
        Digest *digest = &g_array_index(contents, FileDigest, i).digest;
        g_autofree char *path =
            store_format_blob_path(blob_cache_get_store(attempt->table->options.blob_cache), digest);
        g_autoptr(GBytes) bytes = g_hash_table_add(sent, digest)
                                      ? files_read_with_limit(path, PROTOCOL_SMALL_BLOB_BYTES, NULL)
                                      : NULL;
        blob_write_json(json, digest, bytes);
    }
    g_string_append_c(json, '}');
}

/* The result of an earlier run's attempt is invalid if its system dependencies have changed since. */
static bool has_stale_dependency(const WorkerAttempt *attempt)
{
    Entry entry;
    const FileContext file_context = {attempt->table->options.directory, attempt->table->digests};
    for (EntryReader reader = entry_reader_open(attempt->remote_result.job_result->system_deps);
         entry_reader_next(&reader, &entry);) {
        if (entry.path[0] != '/' || entry.tag == DEPENDENCY_RESOLVED_SYMLINK)
            continue;
        FileDigest current = evaluate_dependency(&file_context, entry.tag, entry.path);
        if (!dependency_is_satisfied(&entry, &current))
            return true;
    }
    return false;
}

static bool has_pending_queries(const WorkerAttempt *attempt)
{
    return attempt->queries && !attempt->responses;
}

static bool has_status_update(const WorkerAttempt *attempt)
{
    return attempt->is_deleted || attempt->state == ATTEMPT_FINISHED || attempt->pending_contents->len > 0 ||
           has_pending_queries(attempt) || attempt_has_new_snapshot(attempt);
}

static bool wait_for_status_update(WorkerAttempt *attempt, const PollRequest *poll_request, GString *json,
                                   GError **err)
{
    static const char *const states[] = {"waiting", "queued", "running", "ended"};
    g_autoptr(GArray) missing = digest_array_new();
    gint64 deadline = g_get_monotonic_time() + (gint64)(poll_request->wait_seconds * G_USEC_PER_SEC);
    for (bool is_done = false; !attempt->is_deleted;) {
        if (!attempt_check_blobs(attempt, missing, err))
            return false;
        if (is_done || has_status_update(attempt))
            break;
        gint64 wakeup_time = MIN(deadline, g_get_monotonic_time() + LOG_POLL_INTERVAL_US);
        if (!g_cond_wait_until(&attempt->changed, &attempt->table->lock, wakeup_time) &&
            !has_status_update(attempt))
            is_done = write_log_chunks(attempt, NULL, poll_request, json) > 0 || wakeup_time == deadline;
    }
    if (attempt->is_deleted)
        return fail_with_code(err, ERROR_TRANSIENT, "%s",
                              attempt->table->is_stopping ? PROTOCOL_STOPPED_MESSAGE
                                                          : "the attempt was cancelled");
    json_append_string_member(json, "state", states[attempt->state]);
    protocol_write_boolean(json, "stopping", attempt_table_is_stopping(attempt->table));
    if (missing->len > 0)
        protocol_write_digests(json, "missing", missing);
    else
        attempt_write_snapshot(attempt, json);
    if (has_pending_queries(attempt)) {
        protocol_write_bytes(json, "questions", attempt->queries);
        protocol_write_number(json, "round", attempt->round);
    }
    return true;
}

static WorkerAttempt *acquire_attempt(AttemptTable *table, const char *id)
{
    WorkerAttempt *attempt = g_hash_table_lookup(table->attempts_by_id, id);
    if (attempt) {
        g_rc_box_acquire(attempt);
        attempt->poller_count++;
    }
    return attempt;
}

static void release_attempt(WorkerAttempt *attempt)
{
    attempt->poller_count--;
    attempt->last_poll_time = g_get_monotonic_time();
    attempt_unref(attempt);
}

bool attempt_table_poll_status(AttemptTable *table, const char *id, const char *session,
                               const PollRequest *poll_request, GString *json, GError **err)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    WorkerAttempt *attempt = acquire_attempt(table, id);
    if (!attempt && poll_request->should_cancel)
        attempt_table_block_id(table, id); /* its submission may still be in transit */
    if (!attempt)
        return fail_with_code(err, ERROR_TRANSIENT, "the worker has no attempt %s", id);
    bool is_reattached = session && !g_str_equal(attempt->job_request->coordinator_id.session, session);
    if (session)
        g_strlcpy(attempt->session, session, sizeof attempt->session);
    if (poll_request->responses && poll_request->round == attempt->round && has_pending_queries(attempt)) {
        attempt->responses = g_bytes_ref(poll_request->responses);
        g_cond_broadcast(&attempt->changed);
    }
    if (poll_request->should_cancel && attempt->state == ATTEMPT_RUNNING)
        table->executor->ops->cancel_job(table->executor, &attempt->job_request->job);
    else if (poll_request->should_cancel && attempt->state != ATTEMPT_FINISHED)
        attempt_delete(attempt);
    bool is_valid = attempt_acknowledge_snapshot(attempt, poll_request, err) &&
                    wait_for_status_update(attempt, poll_request, json, err);
    if (is_valid && attempt->state == ATTEMPT_FINISHED && !attempt_has_new_snapshot(attempt)) {
        g_mutex_unlock(&table->lock); /* the result is immutable */
        if (is_reattached && has_stale_dependency(attempt))
            is_valid =
                fail_with_code(err, ERROR_TRANSIENT, "a dependency of the attempt has changed on the worker");
        else if (write_log_chunks(attempt, attempt->remote_result.job_result, poll_request, json) <
                 PROTOCOL_LOG_CHUNK_BYTES)
            write_result(attempt, json);
        g_mutex_lock(&table->lock);
    }
    if (!is_valid)
        attempt_delete(attempt);
    release_attempt(attempt);
    return is_valid;
}

void attempt_table_write_reattachable(AttemptTable *table, const char *project, GString *json)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    json_open_container(json, "attempts", '{');
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->attempts_by_id);
    size_t count = 0;
    for (const WorkerAttempt *attempt = NULL;
         count < MAX_LISTED_ATTEMPTS && g_hash_table_iter_next(&iterator, NULL, (gpointer *)&attempt);) {
        bool is_reattachable = attempt->state == ATTEMPT_FINISHED
                                   ? attempt->remote_result.job_result->status == JOB_DONE
                                   : attempt->state != ATTEMPT_WAITING;
        if (is_reattachable && g_str_equal(attempt->job_request->coordinator_id.project, project)) {
            json_append_string_member(json, attempt->id,
                                      digest_format_hex(&attempt->job_request->job.key).text);
            count++;
        }
    }
    g_string_append_c(json, '}');
}

static void write_xperimentor_result(const WorkerAttempt *attempt, GString *json)
{
    const JobResult *job_result = attempt ? attempt->remote_result.job_result : NULL;
    bool has_run = job_result && job_result->exit_code >= 0;
    protocol_write_number(json, "return_code", has_run ? job_result->exit_code : -1);
    for (int i = 0; i < 2; i++) {
        g_autoptr(GBytes) log = has_run ? read_log(attempt, i, 0, MAX_XPERIMENTOR_LOG_BYTES) : NULL;
        g_autofree char *text =
            log ? g_utf8_make_valid(g_bytes_get_data(log, NULL), (gssize)g_bytes_get_size(log)) : NULL;
        const char *error_message = job_result ? job_result->message : PROTOCOL_STOPPED_MESSAGE;
        json_append_string_member(json, i ? "stderr" : "stdout",
                                  text            ? text
                                  : i && !has_run ? error_message
                                                  : "");
    }
}

bool attempt_table_poll_xperimentor(AttemptTable *table, const char *id, GString *json)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    WorkerAttempt *attempt = acquire_attempt(table, id);
    g_autoptr(GArray) missing = digest_array_new();
    if (attempt && attempt_check_blobs(attempt, missing, NULL) && !has_status_update(attempt))
        g_cond_wait_until(&attempt->changed, &table->lock, g_get_monotonic_time() + G_USEC_PER_SEC);
    bool is_finished = !attempt || attempt->is_deleted || attempt->state == ATTEMPT_FINISHED;
    if (is_finished)
        write_xperimentor_result(attempt, json);
    if (attempt)
        release_attempt(attempt);
    return is_finished;
}
