#include "engine/cache/killed_runs.h"

#include "engine/cache/write_journal.h"
#include "support/files.h"

#include <unistd.h>

#define WORK_DIRECTORY STATE_DIRECTORY "/work"

/* `key` starts with the name of a work directory. A lock on the whole file is this process's own. */
static bool is_action_running(const Project *project, const char *key)
{
    g_autofree char *hex = g_strndup(key, 2 * sizeof(uint64_t));
    uint64_t prefix = GUINT64_TO_BE(g_ascii_strtoull(hex, NULL, 16));
    Digest digest = {0};
    memcpy(&digest, &prefix, sizeof prefix);
    return project->is_shared && project_is_byte_locked(project->root, lock_file_get_digest_offset(&digest));
}

/* An attempt's command names its work directory, unless it has no outputs. */
static void save_partial_outputs(const Project *project, int64_t run)
{
    g_auto(Query) attempt =
        db_query(project->db,
                 "SELECT path, number, command FROM attempts WHERE run = ? AND state = 'running'", "i", run);
    while (query_next(&attempt)) {
        const char *work_directory =
            query_get_text(&attempt, 2) ? strstr(query_get_text(&attempt, 2), WORK_DIRECTORY "/") : NULL;
        if (!work_directory)
            continue;
        const char *key = work_directory + strlen(WORK_DIRECTORY "/");
        g_autofree char *source_path = g_strdup_printf("%s/" WORK_DIRECTORY "/%.*s", project->root,
                                                       (int)strspn(key, "0123456789abcdef"), key);
        g_autofree char *log_prefix =
            project_format_log_prefix(run, query_get_text(&attempt, 0), (int)query_get_int(&attempt, 1));
        g_autofree char *destination_path = g_strconcat(project->root, "/", log_prefix, ".files", NULL);
        if (g_ascii_isxdigit(*key) && !is_action_running(project, key) && rmdir(source_path) != 0 &&
            access(source_path, F_OK) == 0)
            files_rename(source_path, destination_path);
    }
}

void clean_up_killed_runs(const Project *project, int64_t own_run_id)
{
    g_autoptr(GRecMutexLocker) transaction = db_defer_commits(project->db);
    g_autoptr(GArray) runs = query_collect_ids(
        db_query(project->db, "SELECT id FROM runs WHERE status = 'running' AND id != ?", "i", own_run_id));
    for (guint i = 0; i < runs->len; i++) {
        int64_t run = g_array_index(runs, int64_t, i);
        if (lock_file_is_held(project->lock_fd, lock_file_get_run_offset(run), 1))
            continue;
        save_partial_outputs(project, run);
        db_execute_statement(project->db, "UPDATE runs SET status = 'killed' WHERE id = ?", "i", run);
        db_execute_statement(project->db,
                             "UPDATE attempts SET state = 'killed' WHERE run = ? AND state = 'running'", "i",
                             run);
    }
}

bool clean_up_temporary_files(const Project *project, GError **err)
{
    store_remove_temp_files(project->store);
    unlinkat(project->root_fd, WRITE_JOURNAL_PATH, 0);
    g_autofree char *work_directory = project_get_path(project, WORK_DIRECTORY);
    if (files_remove(work_directory, NULL))
        return true;
    /* Only its owner can remove a private directory that another user's task left. */
    g_autofree char *temp_path = store_create_temp_path(project->store);
    return files_rename(work_directory, temp_path) || fail_errno(err, "cannot remove %s", work_directory);
}
