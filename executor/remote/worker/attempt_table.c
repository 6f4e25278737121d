#include "executor/local/local.h"
#include "executor/remote/protocol/blobs.h"
#include "executor/remote/worker/attempt_table_internal.h"
#include "executor/trace/portable_paths.h"
#include "support/files.h"

#include <signal.h>

enum { MAX_ATTEMPTS = 20000, MAX_DELETED_IDS = 4096, SIGNAL_GRACE_US = 200000 };

/* How long an attempt is retained without being polled. */
enum {
    FINISHED_TTL_SECONDS = 7 * 24 * 3600,
    WAITING_TTL_SECONDS = 3600,
    BLOCKING_TTL_SECONDS = 60,
    SUPERSEDED_TTL_SECONDS = 3
};

static void attempt_clear(gpointer data)
{
    WorkerAttempt *attempt = data;
    for (guint i = 0; i < attempt->pinned_digests->len; i++)
        blob_cache_unpin_blob(attempt->table->options.blob_cache,
                              &g_array_index(attempt->pinned_digests, Digest, i));
    const JobResult *job_result = attempt->remote_result.job_result;
    for (int i = 0; job_result && i < 2; i++) {
        g_autofree char *path = job_format_log_path(attempt->log_prefix, i);
        if (i ? job_result->wrote_stderr : job_result->wrote_stdout)
            files_remove(path, NULL);
    }
    attempt_free_checkpoint(attempt);
    job_request_free(attempt->job_request);
    remote_result_clear(&attempt->remote_result);
    g_array_unref(attempt->pinned_digests);
    g_array_unref(attempt->pending_contents);
    g_bytes_unref(attempt->queries);
    g_bytes_unref(attempt->responses);
    g_free(attempt->log_prefix);
    g_free(attempt->worker_error);
}

void attempt_unref(WorkerAttempt *attempt)
{
    g_rc_box_release_full(attempt, attempt_clear);
}

static void add_pending_contents(WorkerAttempt *attempt, const FileDigest *contents, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        blob_cache_pin_blob(attempt->table->options.blob_cache, &contents[i].digest);
        g_array_append_val(attempt->pinned_digests, contents[i].digest);
    }
    g_array_append_vals(attempt->pending_contents, contents, (guint)count);
}

static bool find_missing_blobs(WorkerAttempt *attempt, GArray *missing, GError **err)
{
    BlobCache *blob_cache = attempt->table->options.blob_cache;
    for (guint i = 0; i < attempt->pending_contents->len && missing->len < PROTOCOL_MAX_DIGESTS;) {
        FileDigest content = g_array_index(attempt->pending_contents, FileDigest, i);
        if (!blob_cache_find_blob(blob_cache, &content.digest)) {
            g_array_append_val(missing, content.digest);
            i++;
            continue;
        }
        if (content.kind == CONTENT_DIRECTORY) {
            g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(FileDigest));
            if (!blobs_list_tree_files(blob_cache_get_store(blob_cache), &content.digest, files, err))
                return false;
            add_pending_contents(attempt, (const FileDigest *)files->data, files->len);
        }
        g_array_remove_index_fast(attempt->pending_contents, i);
    }
    return true;
}

static bool is_aborted(const WorkerAttempt *attempt, GError **err)
{
    if (attempt->is_deleted || attempt->table->is_stopping)
        error_set(err, ERROR_TRANSIENT, "the task was cancelled");
    return attempt->is_deleted || attempt->table->is_stopping;
}

static GBytes *query_coordinator(void *user, GBytes *queries, GError **err)
{
    WorkerAttempt *attempt = user;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&attempt->table->lock);
    attempt->queries = g_bytes_ref(queries);
    attempt->round++;
    g_cond_broadcast(&attempt->changed);
    while (!attempt->responses && !is_aborted(attempt, err))
        g_cond_wait(&attempt->changed, &attempt->table->lock);
    g_clear_pointer(&attempt->queries, g_bytes_unref);
    return g_steal_pointer(&attempt->responses);
}

static bool fetch_blobs(void *user, const GArray *contents, GError **err)
{
    WorkerAttempt *attempt = user;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&attempt->table->lock);
    g_autoptr(GArray) missing = digest_array_new();
    add_pending_contents(attempt, (const FileDigest *)contents->data, contents->len);
    if (!find_missing_blobs(attempt, missing, err))
        return false;
    if (missing->len > 0)
        g_cond_broadcast(&attempt->changed);
    while (attempt->pending_contents->len > 0 && !is_aborted(attempt, err))
        g_cond_wait(&attempt->changed, &attempt->table->lock);
    return attempt->pending_contents->len == 0;
}

static void on_path_access(void *user, const char *path, unsigned access_flags)
{
    WorkerAttempt *attempt = user;
    g_autoptr(GError) error = NULL;
    if (attempt->worker_error || mirror_prepare_access(attempt->mirror, path, access_flags, &error))
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&attempt->table->lock);
    attempt->worker_error = g_strdup(error ? error->message : "the coordinator's response was empty");
    attempt->table->executor->ops->cancel_job(attempt->table->executor, &attempt->job_request->job);
}

static Mirror *acquire_mirror(AttemptTable *table)
{
    if (table->idle_mirrors->len > 0)
        return g_ptr_array_steal_index(table->idle_mirrors, table->idle_mirrors->len - 1);
    g_autofree char *root = g_strdup_printf("%s/slots/%u", table->options.directory, table->mirror_count++);
    return mirror_new(root, blob_cache_get_store(table->options.blob_cache), table->digests,
                      table->options.max_mirror_bytes);
}

static void start_attempt(WorkerAttempt *attempt)
{
    AttemptTable *table = attempt->table;
    attempt->exec_root =
        (ExecRoot){.root = table->options.xperimentor_root, .user = g_rc_box_acquire(attempt)};
    if (*attempt->job_request->coordinator_id.project) {
        attempt->mirror = acquire_mirror(table);
        const CoordinatorClient coordinator = {query_coordinator, fetch_blobs, attempt};
        mirror_begin_attempt(attempt->mirror, attempt->job_request, &coordinator);
        attempt->exec_root.root = mirror_get_root(attempt->mirror);
        attempt->exec_root.prepare_access = on_path_access;
        artifact_client_init(&attempt->artifact_client, &coordinator,
                             blob_cache_get_store(table->options.blob_cache));
        attempt->exec_root.environment_supplier = &attempt->artifact_client.supplier;
    }
    attempt->state = ATTEMPT_RUNNING;
    table->executor->ops->start_job(table->executor, &attempt->job_request->job);
}

static void start_queued_attempts(AttemptTable *table)
{
    for (const WorkerAttempt *next;
         !table->is_stopping && !g_atomic_int_get(&table->is_draining) &&
         (next = g_queue_peek_head(&table->queue)) &&
         table->executor->ops->get_available_cpus(table->executor, &next->job_request->job.needs, false) > 0;)
        start_attempt(g_queue_pop_head(&table->queue));
}

bool attempt_check_blobs(WorkerAttempt *attempt, GArray *missing, GError **err)
{
    bool had_pending_contents = attempt->pending_contents->len > 0;
    if (attempt->state == ATTEMPT_FINISHED || !find_missing_blobs(attempt, missing, err))
        return attempt->state == ATTEMPT_FINISHED;
    if (missing->len == 0 && attempt->state == ATTEMPT_WAITING) {
        attempt->state = ATTEMPT_QUEUED;
        attempt->enqueue_time = g_get_monotonic_time();
        g_queue_push_tail(&attempt->table->queue, attempt);
        start_queued_attempts(attempt->table);
    } else if (missing->len == 0 && had_pending_contents) {
        g_cond_broadcast(&attempt->changed);
    }
    return true;
}

/* A failure caused by this machine is reported as JOB_LOST, so that the job is retried elsewhere. */
static void mark_result_lost(JobResult *job_result, const char *reason)
{
    g_autofree char *previous_message = job_result->message;
    job_result->message = g_strdup(reason);
    job_result->status = JOB_LOST;
    g_clear_pointer(&job_result->outputs, g_bytes_unref);
}

static bool has_missing_input(const WorkerAttempt *attempt)
{
    const Action *action = &attempt->job_request->action;
    for (size_t i = 0; i < action->file_count; i++)
        if (!store_has_content(blob_cache_get_store(attempt->table->options.blob_cache),
                               &action->files[i].content))
            return true;
    return false;
}

static void classify_failure(const WorkerAttempt *attempt, JobResult *job_result)
{
    bool failed = job_result->status == JOB_FAILED;
    /* A batch system or a shutdown signals the tasks and the worker in an unspecified order. */
    if (failed && (job_result->exit_code == 128 + SIGTERM || job_result->exit_code < 0))
        g_usleep(SIGNAL_GRACE_US);
    if (job_result->status != JOB_DONE && attempt_table_is_stopping(attempt->table))
        mark_result_lost(job_result, PROTOCOL_STOPPED_MESSAGE);
    else if (attempt->worker_error)
        mark_result_lost(job_result, attempt->worker_error);
    else if (failed && job_result->exit_code < 0 && has_missing_input(attempt))
        mark_result_lost(job_result, "an input was corrupt in the worker's store");
    else if (failed && job_result->is_machine_failure)
        mark_result_lost(job_result, job_result->message);
}

static GBytes *store_partial_outputs(const WorkerAttempt *attempt)
{
    g_autofree char *directory = g_strconcat(attempt->log_prefix, ".files", NULL);
    Entry entry = {.tag = ENTRY_DEFAULT, .path = "."};
    bool stored =
        attempt->mirror && store_put_path(blob_cache_get_store(attempt->table->options.blob_cache), directory,
                                          STORE_OWNED | STORE_CONSUME, &entry.content, NULL);
    files_remove(directory, NULL);
    GByteArray *list = g_byte_array_new();
    if (stored)
        entries_append(list, &entry);
    return g_byte_array_free_to_bytes(list);
}

char *get_relocatable_home(GBytes *dependencies)
{
    g_autofree char *home = get_home_directory();
    Entry entry;
    for (EntryReader reader = entry_reader_open(dependencies); home && entry_reader_next(&reader, &entry);)
        if (entry.tag == DEPENDENCY_LITERAL_PREFIX && g_str_equal(entry.path, home))
            return NULL;
    return home ? realpath(home, NULL) : NULL;
}

static void on_job_done(void *user, const Job *job, JobResult *job_result)
{
    AttemptTable *table = user;
    WorkerAttempt *attempt = job->exec_root->user;
    RemoteResult remote_result = {.job_result = job_result,
                                  .partial_outputs =
                                      job_result->status != JOB_DONE ? store_partial_outputs(attempt) : NULL,
                                  .home = get_relocatable_home(job_result->system_deps)};
    classify_failure(attempt, job_result);
    g_autoptr(GError) error = NULL;
    if (attempt->mirror && !mirror_end_attempt(attempt->mirror, &remote_result, &error))
        mark_result_lost(job_result, error->message);
    g_autoptr(GArray) produced_contents = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    g_autoptr(GArray) evicted_digests = digest_array_new();
    remote_result_list_contents(&remote_result, produced_contents);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    g_array_set_size(attempt->pending_contents, 0);
    add_pending_contents(attempt, (const FileDigest *)produced_contents->data, produced_contents->len);
    if (!find_missing_blobs(attempt, evicted_digests, NULL) || evicted_digests->len > 0)
        mark_result_lost(job_result, "the worker's store evicted an output for lack of space");
    if (attempt->mirror)
        g_ptr_array_add(table->idle_mirrors, g_steal_pointer(&attempt->mirror));
    attempt->remote_result = remote_result;
    attempt->state = ATTEMPT_FINISHED;
    g_cond_broadcast(&attempt->changed);
    attempt_unref(attempt);
    start_queued_attempts(table);
}

static bool validate_job_request(AttemptTable *table, const JobRequest *job_request, GError **err)
{
    if (table->is_stopping)
        return fail_with_code(err, ERROR_TRANSIENT, PROTOCOL_STOPPED_MESSAGE);
    const json_t *version = json_object_get(table->options.builtin_versions, job_request->action.builtin);
    if (job_request->action.builtin &&
        g_strcmp0(job_request->action.version, json_string_value(version)) != 0)
        return fail(
            err,
            "the coordinator's built-in tasks differ from this worker's; install the same xpflow on both");
    if (g_hash_table_size(table->attempts_by_id) >= MAX_ATTEMPTS)
        return fail_with_code(err, ERROR_SYSTEM, "the worker already has %d attempts", MAX_ATTEMPTS);
    return table->executor->ops->can_fit(table->executor, &job_request->job.needs, false, err);
}

bool attempt_table_submit_job(AttemptTable *table, const char *id, JobRequest *job_request, GError **err)
{
    g_autoptr(JobRequest) owned_request = job_request;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    if (g_hash_table_contains(table->attempts_by_id, id) || g_hash_table_contains(table->deleted_ids, id))
        return true;
    if (!validate_job_request(table, job_request, err))
        return false;
    WorkerAttempt *attempt = g_rc_box_new(WorkerAttempt);
    *attempt = (WorkerAttempt){.table = table,
                               .job_request = g_steal_pointer(&owned_request),
                               .log_prefix = g_strdup_printf("%s/logs/%s", table->options.directory, id),
                               .pinned_digests = digest_array_new(),
                               .pending_contents = g_array_new(FALSE, FALSE, sizeof(FileDigest)),
                               .last_poll_time = g_get_monotonic_time()};
    g_strlcpy(attempt->id, id, sizeof attempt->id);
    g_strlcpy(attempt->session, job_request->coordinator_id.session, sizeof attempt->session);
    job_request->job.log_prefix = attempt->log_prefix;
    job_request->job.exec_root = &attempt->exec_root;
    for (size_t i = 0; i < job_request->action.file_count; i++)
        add_pending_contents(attempt, &job_request->action.files[i].content, 1);
    if (job_request->action.has_checkpoint) {
        g_autoptr(GArray) contents = g_array_new(FALSE, FALSE, sizeof(FileDigest));
        manifest_list_contents(job_request->checkpoint_manifest, contents);
        add_pending_contents(attempt, (const FileDigest *)contents->data, contents->len);
        attempt_create_checkpoint(attempt);
    }
    g_hash_table_insert(table->attempts_by_id, attempt->id, attempt);
    return true;
}

void attempt_table_block_id(AttemptTable *table, const char *id)
{
    if (g_hash_table_contains(table->deleted_ids, id))
        return;
    g_queue_push_tail(&table->deleted_id_queue, g_strdup(id));
    g_hash_table_add(table->deleted_ids, g_queue_peek_tail(&table->deleted_id_queue));
    if (table->deleted_id_queue.length > MAX_DELETED_IDS)
        g_hash_table_remove(table->deleted_ids, g_queue_pop_head(&table->deleted_id_queue));
}

void attempt_delete(WorkerAttempt *attempt)
{
    AttemptTable *table = attempt->table;
    if (attempt->is_deleted)
        return;
    attempt->is_deleted = true;
    if (attempt->state == ATTEMPT_QUEUED)
        g_queue_remove(&table->queue, attempt);
    if (attempt->state == ATTEMPT_RUNNING)
        table->executor->ops->cancel_job(table->executor, &attempt->job_request->job);
    g_cond_broadcast(&attempt->changed);
    attempt_table_block_id(table, attempt->id);
    g_hash_table_remove(table->attempts_by_id, attempt->id);
    attempt_unref(attempt);
    start_queued_attempts(table);
}

void attempt_table_delete_attempt(AttemptTable *table, const char *id, double timeout_seconds)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    attempt_table_block_id(table, id);
    WorkerAttempt *attempt = g_hash_table_lookup(table->attempts_by_id, id);
    if (!attempt)
        return;
    attempt_delete(g_rc_box_acquire(attempt));
    gint64 deadline = g_get_monotonic_time() + (gint64)(timeout_seconds * G_USEC_PER_SEC);
    while (attempt->state == ATTEMPT_RUNNING && g_cond_wait_until(&attempt->changed, &table->lock, deadline))
        continue;
    attempt_unref(attempt);
}

static bool is_abandoned(AttemptTable *table, const WorkerAttempt *attempt, gint64 now)
{
    gint64 unpolled_seconds = attempt->poller_count ? 0 : (now - attempt->last_poll_time) / G_USEC_PER_SEC;
    if (attempt->state == ATTEMPT_WAITING)
        return unpolled_seconds > WAITING_TTL_SECONDS;
    if (attempt->state == ATTEMPT_FINISHED)
        return unpolled_seconds > FINISHED_TTL_SECONDS ||
               (unpolled_seconds > WAITING_TTL_SECONDS &&
                blob_cache_is_over_limit(table->options.blob_cache));
    const WorkerAttempt *next = g_queue_peek_head(&table->queue);
    if (!next || next->poller_count == 0 || attempt->state != ATTEMPT_RUNNING)
        return attempt->state == ATTEMPT_QUEUED && unpolled_seconds > BLOCKING_TTL_SECONDS;
    /* The attempt's own run no longer polls it, and the new run has had time to reattach to it. */
    bool is_superseded =
        *next->job_request->coordinator_id.project && !g_str_equal(next->session, attempt->session) &&
        g_str_equal(next->job_request->coordinator_id.project, attempt->job_request->coordinator_id.project);
    return unpolled_seconds > BLOCKING_TTL_SECONDS ||
           (is_superseded && unpolled_seconds > 0 &&
            (now - next->enqueue_time) / G_USEC_PER_SEC >= SUPERSEDED_TTL_SECONDS);
}

void attempt_table_evict_abandoned(AttemptTable *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    g_autoptr(GList) attempts = g_hash_table_get_values(table->attempts_by_id);
    bool evicted = false;
    for (const GList *node = attempts; node; node = node->next) {
        WorkerAttempt *attempt = node->data;
        bool running = attempt->state == ATTEMPT_RUNNING;
        if (!(running && evicted) && is_abandoned(table, attempt, g_get_monotonic_time())) {
            evicted |= running;
            attempt_delete(attempt);
        }
    }
}

AttemptTable *attempt_table_new(const AttemptTableOptions *options)
{
    AttemptTable *table = g_new(AttemptTable, 1);
    *table = (AttemptTable){.options = *options,
                            .digests = digest_cache_new(NULL, NULL),
                            .attempts_by_id = g_hash_table_new(g_str_hash, g_str_equal),
                            .idle_mirrors = g_ptr_array_new_with_free_func((GDestroyNotify)mirror_free),
                            .deleted_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    ExecutorContext context = {.store = blob_cache_get_store(options->blob_cache),
                               .digests = table->digests,
                               .on_job_done = on_job_done,
                               .user = table};
    table->executor = local_executor_new(&context, options->capacity, options->lock_fd);
    return table;
}

void attempt_table_stop(AttemptTable *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    table->is_stopping = true;
    g_autoptr(GList) attempts = g_hash_table_get_values(table->attempts_by_id);
    for (const GList *node = attempts; node; node = node->next)
        attempt_delete(node->data);
}

void attempt_table_free(AttemptTable *table)
{
    attempt_table_stop(table);
    table->executor->ops->destroy(table->executor);
    g_hash_table_unref(table->attempts_by_id);
    g_ptr_array_unref(table->idle_mirrors);
    g_hash_table_unref(table->deleted_ids);
    g_queue_clear(&table->deleted_id_queue);
    digest_cache_free(table->digests);
    g_free(table);
}
