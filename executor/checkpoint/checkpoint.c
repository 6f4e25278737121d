#include "executor/checkpoint/checkpoint.h"

#include "executor/checkpoint/untraced_writes.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define FORMAT_VERSION "1"
#define LATEST_FILE "latest"
#define UNTRACED_FILE "untraced"
/* The name of files/ between the two renames that replace it. */
#define REPLACED_SUFFIX ".replaced"

/* The records that CHECKPOINT_EARLIER_FILE starts with, in this order. Their paths are the values. */
enum { HEADER_TAG = '#' };
typedef enum { HEADER_VERSION, HEADER_ID, HEADER_TASK, HEADER_COUNT } HeaderField;

typedef struct {
    GBytes *earlier, *latest; /* `earlier` is NULL if the checkpoint is missing or damaged */
    const char *header[HEADER_COUNT];
} StoredLogs;

static void stored_logs_clear(StoredLogs *logs)
{
    g_bytes_unref(logs->earlier);
    g_bytes_unref(logs->latest);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StoredLogs, stored_logs_clear)

void checkpoint_init(Checkpoint *checkpoint, const char *root, const Digest *key)
{
    char *directory =
        g_strdup_printf("%s/" CHECKPOINTS_DIRECTORY "/%.32s", root, digest_format_hex(key).text);
    *checkpoint =
        (Checkpoint){.directory = directory, .files_directory = g_strconcat(directory, "/files", NULL)};
}

void checkpoint_clear(Checkpoint *checkpoint)
{
    g_clear_pointer(&checkpoint->directory, g_free);
    g_clear_pointer(&checkpoint->files_directory, g_free);
}

static StoredLogs load_logs(const char *directory)
{
    g_autofree char *earlier_path = g_build_filename(directory, CHECKPOINT_EARLIER_FILE, NULL);
    g_autofree char *latest_path = g_build_filename(directory, LATEST_FILE, NULL);
    /* In this order, so that a concurrent merge of `latest` into `earlier` hides nothing. */
    bool has_latest = access(latest_path, F_OK) == 0;
    StoredLogs logs = {.latest = has_latest ? files_read_with_limit(latest_path, G_MAXINT, NULL) : NULL};
    logs.earlier = has_latest && !logs.latest ? NULL : files_read_with_limit(earlier_path, G_MAXINT, NULL);
    EntryReader reader = entry_reader_open(logs.earlier);
    size_t count = 0;
    for (Entry entry; entry_reader_next(&reader, &entry);)
        if (entry.tag == HEADER_TAG && count < HEADER_COUNT)
            logs.header[count++] = entry.path;
    if (count < HEADER_COUNT || reader.remaining_size > 0 ||
        !g_str_equal(logs.header[HEADER_VERSION], FORMAT_VERSION))
        g_clear_pointer(&logs.earlier, g_bytes_unref);
    return logs;
}

/* Returns a descriptor of the new file, or -1 with errno set. */
static int replace_file(const char *directory, const char *name, GBytes *contents)
{
    g_autofree char *path = g_build_filename(directory, name, NULL),
                    *temp_path = g_strconcat(path, ".new", NULL);
    unlink(temp_path);
    int fd = open(temp_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    g_auto(Fd) directory_fd = fd < 0 ? -1 : open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory_fd >= 0 && fd_write_all(fd, g_bytes_get_data(contents, NULL), g_bytes_get_size(contents)) &&
        fdatasync(fd) == 0 && rename(temp_path, path) == 0) {
        fsync(directory_fd); /* some network file systems refuse this */
        return fd;
    }
    int error = errno;
    fd_clear(&fd);
    unlink(temp_path);
    errno = error;
    return -1;
}

int checkpoint_write_latest_reads(const Checkpoint *checkpoint, GBytes *entries)
{
    return replace_file(checkpoint->directory, LATEST_FILE, entries);
}

typedef struct {
    const Checkpoint *checkpoint;
    const CheckpointOptions *options;
    ReadLog *sibling_writes; /* loaded when first needed */
} SiblingSearch;

/* An attempt that is running or was killed has recorded its writes nowhere but in its own checkpoint.
 * `directories` is optional, and receives those of the checkpoints of `task`. */
static ReadLog *load_task_writes(const char *parent, const char *task, GPtrArray *directories)
{
    ReadLog *writes = read_log_new();

    g_autoptr(GPtrArray) names = files_list_directory(parent);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *directory = g_build_filename(parent, names->pdata[i], NULL);
        g_auto(StoredLogs) logs = load_logs(directory);
        if (!logs.earlier || !g_str_equal(logs.header[HEADER_TASK], task))
            continue;
        read_log_add_writes(writes, logs.earlier);
        read_log_add_writes(writes, logs.latest);
        g_autofree char *untraced_path = g_build_filename(directory, UNTRACED_FILE, NULL);
        g_autoptr(GBytes) untraced = files_read_with_limit(untraced_path, G_MAXINT, NULL);
        read_log_add_writes(writes, untraced);
        if (directories)
            g_ptr_array_add(directories, g_steal_pointer(&directory));
    }
    return writes;
}

void checkpoint_record_untraced_writes(const char *root, const char *task, double start_time)
{
    g_autofree char *parent = g_build_filename(root, CHECKPOINTS_DIRECTORY, NULL);
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(ReadLog) writes = load_task_writes(parent, task, directories);
    g_autoptr(GBytes) entries = find_untraced_writes(root, writes, start_time);
    for (guint i = 0; g_bytes_get_size(entries) > 0 && i < directories->len; i++) {
        g_autofree char *path = g_build_filename(directories->pdata[i], UNTRACED_FILE, NULL);
        g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
        fd_write_all(fd, g_bytes_get_data(entries, NULL), g_bytes_get_size(entries));
    }
}

static bool is_sibling_output(void *user, const char *path)
{
    SiblingSearch *search = user;
    if (search->options->is_task_output(search->options->user, path))
        return true;
    g_autofree char *parent = g_path_get_dirname(search->checkpoint->directory);
    if (!search->sibling_writes)
        search->sibling_writes = load_task_writes(parent, search->options->task, NULL);
    return read_log_has_created(search->sibling_writes, path);
}

static ReadLogValidation validate_log(const Checkpoint *checkpoint, const FileContext *file_context,
                                      const CheckpointOptions *options, const ReadLog *log)
{
    SiblingSearch search = {checkpoint, options, NULL};
    ReadLogValidation validation =
        read_log_validate(log, &(ValidationContext){file_context, is_sibling_output, &search});
    read_log_free(search.sibling_writes);
    return validation;
}

static ReadLogValidation validate_stored_logs(const Checkpoint *checkpoint, const FileContext *file_context,
                                              const CheckpointOptions *options, const StoredLogs *logs)
{
    if (options->should_discard || !logs->earlier)
        return (ReadLogValidation){
            .reason = g_strdup(logs->earlier ? "the rerun is forced" : "its record is missing or damaged")};
    g_autoptr(ReadLog) log = read_log_new();
    read_log_add_entries(log, logs->earlier);
    read_log_add_entries(log, logs->latest);
    return validate_log(checkpoint, file_context, options, log);
}

bool checkpoint_has_files(const Checkpoint *checkpoint)
{
    g_autoptr(GPtrArray) names = files_list_directory(checkpoint->files_directory);
    return names && names->len > 0;
}

bool checkpoint_remove_directory(const char *directory, GError **err)
{
    g_autofree char *earlier_path = g_build_filename(directory, CHECKPOINT_EARLIER_FILE, NULL);
    return files_remove(earlier_path, err) && files_remove(directory, err);
}

bool checkpoint_replace_files(const Checkpoint *checkpoint, const char *replacement, GError **err)
{
    g_autofree char *replaced = g_strconcat(checkpoint->files_directory, REPLACED_SUFFIX, NULL);
    if (!files_remove(replaced, err))
        return false;
    if (rename(checkpoint->files_directory, replaced) != 0 ||
        rename(replacement, checkpoint->files_directory) != 0)
        return fail_errno(err, "cannot replace %s", checkpoint->files_directory);
    return files_remove(replaced, err);
}

static bool write_earlier_reads(Checkpoint *checkpoint, const char *task, GBytes *entries, GError **err)
{
    const char *const header[HEADER_COUNT] = {FORMAT_VERSION, checkpoint->id, task};
    GByteArray *list = g_byte_array_new();
    for (size_t i = 0; i < HEADER_COUNT; i++)
        entries_append(list, &(Entry){HEADER_TAG, {.kind = CONTENT_OTHER}, header[i]});
    checkpoint->has_earlier_reads = entries && g_bytes_get_size(entries) > 0;
    if (checkpoint->has_earlier_reads)
        g_byte_array_append(list, g_bytes_get_data(entries, NULL), (guint)g_bytes_get_size(entries));
    g_autoptr(GBytes) contents = g_byte_array_free_to_bytes(list);
    g_auto(Fd) fd = replace_file(checkpoint->directory, CHECKPOINT_EARLIER_FILE, contents);
    g_autofree char *latest_path = g_build_filename(checkpoint->directory, LATEST_FILE, NULL);
    return fd >= 0 ? files_remove(latest_path, err)
                   : fail_errno(err, "cannot write the checkpoint %s", checkpoint->directory);
}

static void report_outcome(const ExecutorContext *context, const Job *job, const char *discard_reason)
{
    g_autofree char *text =
        discard_reason ? g_strdup_printf("%s cannot resume from its checkpoint: %s",
                                         job->checkpoint->instance, discard_reason)
                       : g_strdup_printf("%s resumes from its checkpoint", job->checkpoint->instance);
    context->on_notice(context->user, text);
}

bool checkpoint_prepare(Checkpoint *checkpoint, const ExecutorContext *context, const Job *job, GError **err)
{
    g_autofree char *replaced = g_strconcat(checkpoint->files_directory, REPLACED_SUFFIX, NULL);
    if (access(checkpoint->files_directory, F_OK) != 0)
        rename(replaced, checkpoint->files_directory);
    g_auto(StoredLogs) logs = load_logs(checkpoint->directory);
    g_auto(ReadLogValidation) validation = validate_stored_logs(
        checkpoint, &(FileContext){context->root, context->digests}, job->checkpoint, &logs);
    if (checkpoint_has_files(checkpoint))
        report_outcome(context, job, validation.reason);
    if (validation.reason && !checkpoint_remove_directory(checkpoint->directory, err))
        return false;
    g_autofree char *new_id = g_uuid_string_random();
    g_strlcpy(checkpoint->id, validation.reason ? new_id : logs.header[HEADER_ID], sizeof checkpoint->id);
    return files_create_directory(checkpoint->files_directory, err) &&
           write_earlier_reads(checkpoint, job->checkpoint->task,
                               validation.reason ? NULL : validation.entries, err);
}

double checkpoint_get_change_time(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return 0;
    double time = (double)get_mtime_ns(&status) / 1e9;
    g_autoptr(GPtrArray) names = S_ISDIR(status.st_mode) ? files_list_directory(path) : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *child = g_build_filename(path, names->pdata[i], NULL);
        double child_time = checkpoint_get_change_time(child);
        time = MAX(time, child_time);
    }
    return time;
}

bool checkpoint_is_resumable(const Checkpoint *checkpoint, const FileContext *file_context,
                             const CheckpointOptions *options, double *save_time)
{
    if (!checkpoint_has_files(checkpoint))
        return false;
    g_auto(StoredLogs) logs = load_logs(checkpoint->directory);
    g_auto(ReadLogValidation) validation = validate_stored_logs(checkpoint, file_context, options, &logs);
    *save_time = checkpoint_get_change_time(checkpoint->files_directory);
    return !validation.reason;
}

/* Builds the result's lists. Of two entries for one tag and path, the first is retained. */
typedef struct {
    DependencyList *project_deps, *system_deps, *listed_paths, *side_outputs;
} ResultLists;

static void add_earlier_entry(const ResultLists *lists, const Entry *entry)
{
    char tag = entry->tag == READ_LOG_ORIGINAL ? (char)DEPENDENCY_PATH : entry->tag;
    bool is_in_project = dependency_tag_has_path(tag) && is_project_relative_path(entry->path);
    /* As in access analysis, missing files, directories and symlinks go in the set that instances share. */
    bool is_shared =
        tag == DEPENDENCY_SYMLINK || (tag == DEPENDENCY_PATH && !file_digest_is_file(&entry->content));
    if (tag == READ_LOG_LISTED && is_in_project)
        dependency_list_add(lists->listed_paths, ENTRY_DEFAULT, entry->path, entry->content);
    else if (dependency_tag_is_valid(tag))
        dependency_list_add(is_in_project && !is_shared ? lists->project_deps : lists->system_deps, tag,
                            entry->path, entry->content);
}

/* A file that an earlier attempt created and the last one extended, such as a log, is no source of the task.
 */
static void add_final_dependencies(DependencyList *list, GBytes *dependencies, const ReadLog *log,
                                   GHashTable *final_writes)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(dependencies); entry_reader_next(&reader, &entry);)
        if (entry.tag != DEPENDENCY_PATH || !g_hash_table_contains(final_writes, entry.path) ||
            !read_log_has_created(log, entry.path))
            dependency_list_add(list, entry.tag, entry.path, entry.content);
}

static void add_earlier_side_output(DependencyList *side_outputs, const char *root, const Entry *write)
{
    g_autofree char *path = get_absolute_path(root, write->path);
    struct stat status;
    if (is_project_relative_path(write->path) && !is_path_within(write->path, RESULTS_DIRECTORY) &&
        write->content.kind == CONTENT_MISSING && lstat(path, &status) == 0)
        dependency_list_add(side_outputs, SIDE_OUTPUT_CREATED, write->path,
                            (FileDigest){.kind = get_content_kind(&status)});
}

/* Replaces `*list`, which becomes NULL if it is optional and would be empty. */
static void replace_list(GBytes **list, DependencyList *replacement, bool is_optional)
{
    g_bytes_unref(*list);
    *list = dependency_list_finish(replacement);
    if (is_optional && g_bytes_get_size(*list) == 0)
        g_clear_pointer(list, g_bytes_unref);
}

static void merge_into_result(const ReadLogValidation *validation, const ReadLog *log,
                              GHashTable *final_writes, const char *root, JobResult *job_result)
{
    ResultLists lists = {dependency_list_new(), dependency_list_new(), dependency_list_new(),
                         dependency_list_new()};
    Entry entry;
    for (EntryReader reader = entry_reader_open(validation->unsatisfied); entry_reader_next(&reader, &entry);)
        add_earlier_entry(&lists, &entry);
    add_final_dependencies(lists.project_deps, job_result->project_deps, log, final_writes);
    add_final_dependencies(lists.system_deps, job_result->system_deps, log, final_writes);
    for (EntryReader reader = entry_reader_open(job_result->listed_paths);
         entry_reader_next(&reader, &entry);)
        dependency_list_add(lists.listed_paths, entry.tag, entry.path, entry.content);
    for (EntryReader reader = entry_reader_open(job_result->side_outputs);
         entry_reader_next(&reader, &entry);)
        dependency_list_add(lists.side_outputs, entry.tag, entry.path, entry.content);
    for (EntryReader reader = entry_reader_open(validation->entries); entry_reader_next(&reader, &entry);) {
        add_earlier_entry(&lists, &entry);
        job_result->is_untraced |= entry.tag == READ_LOG_UNTRACED;
        if (entry.tag == READ_LOG_WRITTEN && !g_hash_table_contains(final_writes, entry.path))
            add_earlier_side_output(lists.side_outputs, root, &entry);
    }
    replace_list(&job_result->project_deps, lists.project_deps, false);
    replace_list(&job_result->system_deps, lists.system_deps, false);
    replace_list(&job_result->listed_paths, lists.listed_paths, true);
    replace_list(&job_result->side_outputs, lists.side_outputs, true);
}

void checkpoint_add_earlier_reads(const Checkpoint *checkpoint, const FileContext *file_context,
                                  const CheckpointOptions *options, JobResult *job_result)
{
    if (!checkpoint->has_earlier_reads || !job_result->project_deps)
        return;
    g_auto(StoredLogs) logs = load_logs(checkpoint->directory);
    if (!logs.earlier && !job_result->uncacheable_reason)
        job_result->uncacheable_reason =
            g_strdup("the record of the task's checkpoint was deleted while it ran");
    g_autoptr(GHashTable) final_writes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GByteArray *list = g_byte_array_new();
    Entry entry;
    for (EntryReader reader = entry_reader_open(job_result->side_outputs);
         entry_reader_next(&reader, &entry);) {
        g_hash_table_add(final_writes, g_strdup(entry.path));
        entries_append(list, &(Entry){READ_LOG_WRITTEN, {.kind = CONTENT_OTHER}, entry.path});
    }
    g_autoptr(GBytes) side_writes = g_byte_array_free_to_bytes(list);
    g_autoptr(ReadLog) log = read_log_new();
    read_log_add_entries(log, logs.earlier);
    read_log_add_writes(log, logs.latest);
    read_log_add_writes(log, side_writes);
    g_auto(ReadLogValidation) validation = validate_log(checkpoint, file_context, options, log);
    merge_into_result(&validation, log, final_writes, file_context->root, job_result);
    if (!validation.modified_path || job_result->status != JOB_DONE || job_result->uncacheable_reason)
        return;
    job_result->read_only_old_contents = false;
    if (!job_result->modified_input)
        job_result->modified_input = g_steal_pointer(&validation.modified_path);
}
