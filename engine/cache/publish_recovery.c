#include "engine/cache/publish_recovery.h"

#include "engine/cache/publish_log.h"
#include "executor/cas/file_state.h"
#include "support/files.h"

/* The digest that the index records for the published `output_path`; its kind is 0 if there is none. */
static FileDigest get_published_digest(Db *db, const char *directory, const char *output_path)
{
    g_auto(GStrv) components = g_strsplit(directory, "/", 3);
    g_auto(Query) row =
        db_query(db, "SELECT outputs FROM latest WHERE workflow = ? AND path = ? AND published", "ss",
                 components[1], components[1] ? components[2] : NULL);
    g_autoptr(GBytes) outputs = query_next(&row) ? query_copy_bytes(&row, 0) : NULL;
    Entry output;
    for (EntryReader reader = entry_reader_open(outputs); entry_reader_next(&reader, &output);)
        if (g_str_equal(output.path, output_path))
            return output.content;
    return (FileDigest){0};
}

static bool recover_output(PublishTarget target, const Entry *logged_output, bool include_edited,
                           GError **err)
{
    FileDigest published_digest =
        get_published_digest(target.project->db, target.directory, logged_output->path);
    if (file_digest_equal(&published_digest, &logged_output->content))
        return true;
    g_autofree char *path =
        g_strconcat(target.project->root, "/", target.directory, "/", logged_output->path, NULL);
    FileState state = {0};
    file_state_read(target.project->digest_cache, path, &state, NULL);
    if (!file_digest_equal(&state.content, &logged_output->content) &&
        (published_digest.kind || !include_edited))
        return true;
    g_autoptr(GByteArray) outputs = g_byte_array_new();
    entries_append(outputs, logged_output);
    g_autofree Result *uncommitted_result = g_malloc0(sizeof *uncommitted_result + outputs->len);
    uncommitted_result->outputs_size = outputs->len;
    memcpy(uncommitted_result->outputs, outputs->data, outputs->len);
    target.previous_result = uncommitted_result;
    return db_commit(target.project->db, err) && unpublish_result(&target, true, err);
}

static bool recover_log(const PublishTarget *base_target, int slot, GError **err)
{
    size_t size = 0;
    g_autofree char *path = publish_log_get_path(base_target->project, slot);
    g_autofree char *log_contents = files_read(path, &size, NULL);
    /* A path may be logged twice, so a file counts as edited only after it has matched no log entry. */
    for (int include_edited = 0; include_edited < 2; include_edited++) {
        PublishTarget target = *base_target;
        Entry entry;
        for (EntryReader reader = {(const uint8_t *)log_contents, size};
             entry_reader_next(&reader, &entry) && is_safe_relative_path(entry.path);) {
            if (entry.tag == TAG_DIRECTORY)
                target.directory = g_str_has_prefix(entry.path, RESULTS_DIRECTORY "/") ? entry.path : NULL;
            else if (target.directory && !recover_output(target, &entry, include_edited, err))
                return false;
        }
    }
    return files_remove(path, err);
}

/* The slots, as int, that have a log and no other owner than this process. */
static GArray *list_abandoned_logs(const Project *project)
{
    GArray *slots = project_list_slot_files(project->root, PUBLISH_LOG_NAME);
    for (guint i = slots->len; i-- > 0;)
        if (lock_file_is_held(project->lock_fd, LOCK_FIRST_SLOT + g_array_index(slots, int, i), 1))
            g_array_remove_index_fast(slots, i);
    return slots;
}

bool publish_has_abandoned_logs(const Project *project)
{
    g_autoptr(GArray) slots = list_abandoned_logs(project);
    return slots->len > 0;
}

/* A run recovers every abandoned log before it publishes, so none of those is of a workflow that is running.
 */
bool publish_recover_uncommitted(const PublishTarget *base_target, GError **err)
{
    const Project *project = base_target->project;
    bool succeeded =
        lock_file_try_acquire(project->lock_fd, LOCK_STARTUP, LOCK_EXCLUSIVE) ||
        (db_commit(project->db, err) &&
         project_lock_acquire_byte(project->lock_fd, LOCK_STARTUP, LOCK_EXCLUSIVE, NULL, NULL, err));
    g_autoptr(GArray) slots = list_abandoned_logs(project);
    for (guint i = 0; succeeded && i < slots->len; i++)
        succeeded = recover_log(base_target, g_array_index(slots, int, i), err);
    lock_file_release(project->lock_fd, LOCK_STARTUP);
    return succeeded;
}
