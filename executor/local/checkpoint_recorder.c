#include "executor/local/checkpoint_recorder.h"

#include "executor/trace/analysis_rules.h"
#include "executor/trace/paths.h"
#include "executor/trace/trace_summary.h"
#include "support/files.h"

#include <errno.h>
#include <unistd.h>

/* Summaries take at most one part in SUMMARY_COST_RATIO of the time. */
enum { MIN_SUMMARY_INTERVAL_US = 200 * 1000, SUMMARY_COST_RATIO = 50 };

struct CheckpointRecorder {
    const Workspace *workspace;
    AccessLog *log;
    const CheckpointOptions *options;
    AccessObserver observer;
    Checkpoint checkpoint;
    char *traced_directory; /* the checkpoint, as the access log names it */
    bool has_writes, is_untraced, is_summarizing;
    GHashTable *read_back; /* the AccessRecords that the task wrote and has since only opened for reading */

    /* These are unused on a worker, whose disk does not outlive the attempt. */
    GHashTable *pending_records; /* path to the AccessRecord that the log does not cover yet */
    GHashTable *logged_flags;    /* AccessRecord to its flags when it was last appended */
    int log_fd;
    off_t log_size;
    Digest summary_digest; /* of the log if nothing has been appended to it, and otherwise zero */
    bool needs_summary;    /* before the current system call */
    bool needs_sync, has_unsynced_entries, is_summary_outdated;
    gint64 next_summary_time;
};

/* A path outside the project has two names if the task reached it both ways. */
static void add_record_entry(const AccessLog *log, DependencyList *list, const AccessRecord *record, char tag,
                             FileDigest content)
{
    dependency_list_add(list, tag, record->path, content);
    if (record->path[0] != '/' || !record->reached_by_relative_path)
        return;
    g_autofree char *relative_path = build_relative_path(log->file_context.root, record->path);
    dependency_list_add(list, tag, relative_path, content);
}

static void add_written_record(const CheckpointRecorder *recorder, DependencyList *list,
                               const AccessRecord *record, bool has_project_writes)
{
    const AccessLog *log = recorder->log;
    bool is_created = record->initial.type == FILE_MISSING;
    add_record_entry(log, list, record, READ_LOG_WRITTEN,
                     (FileDigest){.kind = is_created ? CONTENT_MISSING : CONTENT_OTHER});
    bool is_updated = reads_initial_contents(record) && record->initial.type == FILE_REGULAR &&
                      !g_str_has_suffix(record->path, "-shm");
    if (!is_updated && !(has_project_writes && g_hash_table_contains(recorder->read_back, record)))
        return;
    FileDigest current = evaluate_dependency(&log->file_context, DEPENDENCY_PATH, record->path);
    if (is_updated)
        add_record_entry(log, list, record, READ_LOG_ORIGINAL, record->initial.content);
    if (is_updated || file_digest_is_file(&current))
        add_record_entry(log, list, record, is_updated ? READ_LOG_UPDATED : DEPENDENCY_CREATED, current);
}

/* Access analysis predicts what the next run finds at a written path, which holds only for a complete
 * attempt.
 */
static bool is_read_dependency(const AccessLog *log, const Entry *dependency)
{
    if (!dependency_tag_has_path(dependency->tag) || dependency->tag == DEPENDENCY_LITERAL_PREFIX)
        return true;
    if (dependency->tag == DEPENDENCY_CREATED && g_str_has_suffix(dependency->path, "-wal"))
        return true; /* the database has no changes in its write-ahead log */
    g_autofree char *absolute_path = is_path_within(dependency->path, "..")
                                         ? g_canonicalize_filename(dependency->path, log->file_context.root)
                                         : NULL;
    const AccessRecord *record =
        access_log_find_record(log, absolute_path ? absolute_path : dependency->path);
    return !record || !access_record_is_written(record);
}

static void add_dependencies(const AccessLog *log, DependencyList *list, GBytes *dependencies)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(dependencies); entry_reader_next(&reader, &entry);) {
        if (!is_read_dependency(log, &entry))
            continue;
        dependency_list_add(list, entry.tag, entry.path, entry.content);
        const AccessRecord *directory =
            entry.tag == DEPENDENCY_TYPED_LISTING ? access_log_find_record(log, entry.path) : NULL;
        Entry child;
        for (EntryReader names = entry_reader_open(directory ? directory->listing : NULL);
             entry_reader_next(&names, &child);) {
            g_autofree char *path = join_path(entry.path, child.path);
            dependency_list_add(list, READ_LOG_LISTED, path, child.content);
        }
    }
}

/* Restoring the file does not undo what the task may have read meanwhile. */
static void add_modified_path(const AccessLog *log, DependencyList *list, const char *path)
{
    const AccessRecord *record = access_log_find_record(log, path);
    if (!record || !record->reads_verified || record->read_after_change)
        dependency_list_add(list, READ_LOG_MODIFIED, path, (FileDigest){.kind = CONTENT_OTHER});
}

static void add_modified_inputs(const CheckpointRecorder *recorder, DependencyList *list)
{
    GPtrArray *inputs = recorder->log->modified_inputs;
    gint initial_count = (gint)inputs->len;
    g_autoptr(JobResult) unused_result = job_result_new();
    workspace_check_inputs(recorder->workspace, unused_result);
    for (guint i = 0; i < inputs->len; i++) {
        const ActionFile *input = inputs->pdata[i];
        const AccessRecord *record = access_log_find_record(recorder->log, input->source);
        if (!record || !file_digest_equal(&record->initial.content, &input->content))
            dependency_list_add(list, READ_LOG_MODIFIED, input->source, (FileDigest){.kind = CONTENT_OTHER});
        add_modified_path(recorder->log, list, input->source);
    }
    g_ptr_array_set_size(inputs, initial_count);
}

/* `records` are the whole access log's, or some of them. */
static GBytes *build_entries(CheckpointRecorder *recorder, GHashTable *records, bool has_project_writes)
{
    AccessLog *log = recorder->log;
    DependencyList *list = dependency_list_new();
    g_autoptr(JobResult) analysis = job_result_new();
    analysis->is_untraced = recorder->is_untraced;
    recorder->is_summarizing = true;
    if (recorder->has_writes)
        summarize_running_trace(log, records, analysis);
    recorder->is_summarizing = false;
    add_dependencies(log, list, analysis->project_deps);
    add_dependencies(log, list, analysis->system_deps);
    Entry entry;
    for (EntryReader reader = entry_reader_open(analysis->modified_inputs);
         entry_reader_next(&reader, &entry);)
        add_modified_path(log, list, entry.path);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, records);
    for (const AccessRecord *record = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&record);) {
        if (record->read_after_change && recorder->has_writes)
            add_modified_path(log, list, record->path);
        if (access_record_is_written(record) && !record->is_declared)
            add_written_record(recorder, list, record, has_project_writes);
    }
    if (records == log->records && recorder->has_writes)
        add_modified_inputs(recorder, list);
    if (recorder->is_untraced) {
        dependency_list_add(list, READ_LOG_UNTRACED, ".", (FileDigest){.kind = CONTENT_OTHER});
    }
    return dependency_list_finish(list);
}

GBytes *checkpoint_recorder_summarize(CheckpointRecorder *recorder, bool has_project_writes)
{
    return build_entries(recorder, recorder->log->records, has_project_writes);
}

/* False with errno set, in which case the log is as it was. */
static bool write_summary(CheckpointRecorder *recorder)
{
    gint64 start_time = g_get_monotonic_time();
    g_autoptr(GBytes) entries = checkpoint_recorder_summarize(recorder, true);
    Digest digest = compute_bytes_digest(entries);
    gint64 end_time = g_get_monotonic_time();
    recorder->next_summary_time =
        end_time + MAX(MIN_SUMMARY_INTERVAL_US, SUMMARY_COST_RATIO * (end_time - start_time));
    if (!digest_equal(&digest, &recorder->summary_digest)) {
        int fd = checkpoint_write_latest_reads(&recorder->checkpoint, entries);
        if (fd < 0)
            return false;
        fd_clear(&recorder->log_fd);
        recorder->log_fd = fd;
        recorder->log_size = (off_t)g_bytes_get_size(entries);
        recorder->summary_digest = digest;
    }
    g_hash_table_remove_all(recorder->pending_records);
    g_hash_table_remove_all(recorder->logged_flags);
    recorder->needs_summary = recorder->has_unsynced_entries = recorder->is_summary_outdated = false;
    return true;
}

/* False with errno set. A partial write is overwritten by the next call, which has the same records. */
static bool append_pending_records(CheckpointRecorder *recorder)
{
    g_autoptr(GBytes) entries = build_entries(recorder, recorder->pending_records, true);
    size_t size = g_bytes_get_size(entries);
    recorder->summary_digest = (Digest){0};
    if (size > 0 && (lseek(recorder->log_fd, recorder->log_size, SEEK_SET) < 0 ||
                     !fd_write_all(recorder->log_fd, g_bytes_get_data(entries, NULL), size)))
        return false;
    recorder->log_size += (off_t)size;
    recorder->has_unsynced_entries = recorder->is_summary_outdated = true;
    g_hash_table_remove_all(recorder->pending_records);
    return true;
}

static int flush_log(void *user)
{
    CheckpointRecorder *recorder = user;
    bool has_pending_records = g_hash_table_size(recorder->pending_records) > 0;
    if (recorder->needs_summary || (has_pending_records && recorder->log_fd < 0))
        return write_summary(recorder) ? 0 : errno;
    if (has_pending_records && !append_pending_records(recorder))
        return errno;
    if (recorder->needs_sync && recorder->has_unsynced_entries && fdatasync(recorder->log_fd) != 0)
        return errno;
    recorder->has_unsynced_entries &= !recorder->needs_sync;
    recorder->needs_sync = false;
    return 0;
}

static void record_checkpoint_write(CheckpointRecorder *recorder)
{
    bool is_local = !recorder->options->worker_ops;
    recorder->needs_summary |= is_local && !recorder->has_writes;
    recorder->has_writes = recorder->needs_sync = recorder->is_summary_outdated = true;
}

static void on_access(void *user, const char *path, AccessRecord *record, unsigned flags)
{
    CheckpointRecorder *recorder = user;
    if ((flags & (ACCESS_WRITES | ACCESS_SETATTR)) && is_path_within(path, recorder->traced_directory))
        record_checkpoint_write(recorder);
    if (!record || recorder->is_summarizing)
        return;
    bool is_written = access_record_is_written(record);
    bool is_new = flags & ACCESS_WRITES
                      ? g_hash_table_remove(recorder->read_back, record)
                      : is_written && (flags & ACCESS_READ) && g_hash_table_add(recorder->read_back, record);
    /* An earlier attempt's dependencies must not count this one's writes as changes. */
    if (recorder->options->worker_ops ||
        !(recorder->has_writes || (is_written && recorder->checkpoint.has_earlier_reads)))
        return;
    if (flags & ACCESS_LISTS)
        record->is_lookup_listing = false; /* until the next summary has attributed this listing */
    unsigned logged_flags = GPOINTER_TO_UINT(g_hash_table_lookup(recorder->logged_flags, record));
    if (!is_new && !record->read_after_change && logged_flags == record->flags)
        return;
    g_hash_table_insert(recorder->logged_flags, record, GUINT_TO_POINTER(record->flags));
    g_hash_table_insert(recorder->pending_records, (gpointer)record->path, record);
}

static bool copy_seed(const CheckpointRecorder *recorder, const ActionFile *seed, GError **err)
{
    Store *store = recorder->workspace->store;
    FileDigest content = seed->content;
    if (seed->source && !store_has_content(store, &content)) {
        g_autofree char *source = get_absolute_path(recorder->log->file_context.root, seed->source);
        if (!store_put_path(store, source, STORE_COPY, &content, err))
            return false;
    }
    g_autofree char *copy = g_build_filename(recorder->checkpoint.directory, "seed", NULL);
    return files_remove(copy, err) && store_extract_content(store, &seed->content, copy, err) &&
           checkpoint_replace_files(&recorder->checkpoint, copy, err);
}

static bool prepare_files(CheckpointRecorder *recorder, const ExecutorContext *context, GError **err)
{
    const Job *job = recorder->workspace->job;
    const CheckpointWorkerOps *worker_ops = recorder->options->worker_ops;
    Checkpoint *checkpoint = &recorder->checkpoint;
    if (worker_ops ? !files_remove(checkpoint->directory, err) ||
                         !files_create_directory(checkpoint->files_directory, err) ||
                         !worker_ops->restore_files(recorder->options->user, checkpoint->files_directory, err)
                   : !checkpoint_prepare(checkpoint, context, job, err))
        return false;
    const ActionFile *seed = action_find_checkpoint_seed(job->action);
    return !seed || checkpoint_has_files(checkpoint) || copy_seed(recorder, seed, err);
}

CheckpointRecorder *checkpoint_recorder_new(const ExecutorContext *context, const Workspace *workspace,
                                            GError **err)
{
    g_autoptr(CheckpointRecorder) recorder = g_new(CheckpointRecorder, 1);
    *recorder = (CheckpointRecorder){.workspace = workspace,
                                     .log = workspace->access_log,
                                     .options = workspace->job->checkpoint,
                                     .observer = {on_access, flush_log, recorder},
                                     .read_back = g_hash_table_new(NULL, NULL),
                                     .pending_records = g_hash_table_new(g_str_hash, g_str_equal),
                                     .logged_flags = g_hash_table_new(NULL, NULL),
                                     .log_fd = -1};
    checkpoint_init(&recorder->checkpoint, recorder->log->file_context.root, &workspace->job->key);
    if (!prepare_files(recorder, context, err))
        return NULL;
    recorder->traced_directory = access_log_resolve_path(recorder->log, recorder->checkpoint.directory);
    recorder->log->observer = &recorder->observer;
    return g_steal_pointer(&recorder);
}

void checkpoint_recorder_free(CheckpointRecorder *recorder)
{
    if (!recorder)
        return;
    recorder->log->observer = NULL;
    if (recorder->options->worker_ops)
        files_remove(recorder->checkpoint.directory, NULL);
    fd_clear(&recorder->log_fd);
    g_hash_table_unref(recorder->read_back);
    g_hash_table_unref(recorder->pending_records);
    g_hash_table_unref(recorder->logged_flags);
    g_free(recorder->traced_directory);
    checkpoint_clear(&recorder->checkpoint);
    g_free(recorder);
}

const char *checkpoint_recorder_get_files_directory(const CheckpointRecorder *recorder)
{
    return recorder->checkpoint.files_directory;
}

bool checkpoint_recorder_has_writes(const CheckpointRecorder *recorder)
{
    return recorder->has_writes;
}

bool checkpoint_recorder_handle_untraced(CheckpointRecorder *recorder, GError **err)
{
    recorder->is_untraced = true;
    record_checkpoint_write(recorder);
    recorder->needs_summary = !recorder->options->worker_ops;
    errno = flush_log(recorder);
    return errno == 0 || fail_errno(err, "cannot write the checkpoint %s", recorder->checkpoint.directory);
}

void checkpoint_recorder_run_timers(CheckpointRecorder *recorder, int supervisor_pid)
{
    if (recorder->options->worker_ops)
        recorder->options->worker_ops->poll_files(recorder->options->user, recorder, supervisor_pid);
    else if (recorder->is_summary_outdated && g_get_monotonic_time() >= recorder->next_summary_time)
        write_summary(recorder); /* after a failure the appended entries remain valid */
}

/* The store follows the symlink, so the checkpoint stays intact until the result has been recorded. */
static void link_output(const CheckpointRecorder *recorder, JobResult *job_result)
{
    const Action *action = recorder->workspace->job->action;
    const char *name = key_value_list_get_value(action->outputs, action->checkpoint_output);
    g_autofree char *path = g_canonicalize_filename(name ? name : ".", recorder->workspace->path);
    if (!name || !files_remove(path, NULL) || symlink(recorder->checkpoint.files_directory, path) != 0)
        job_result_set_failure(job_result, JOB_FAILED, "cannot store the checkpoint as the output '%s'",
                               action->checkpoint_output);
}

void checkpoint_recorder_finish_attempt(CheckpointRecorder *recorder, JobResult *job_result)
{
    if (recorder->options->worker_ops)
        recorder->options->worker_ops->finish_attempt(recorder->options->user, recorder, job_result);
    else if (recorder->log_fd >= 0)
        write_summary(recorder);
    if (job_result->status == JOB_DONE && recorder->workspace->job->action->checkpoint_output)
        link_output(recorder, job_result);
    recorder->log->observer = NULL;
}

void checkpoint_recorder_add_earlier_reads(const CheckpointRecorder *recorder, JobResult *job_result)
{
    checkpoint_add_earlier_reads(&recorder->checkpoint, &recorder->log->file_context, recorder->options,
                                 job_result);
}
