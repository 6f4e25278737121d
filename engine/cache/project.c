#include "engine/cache/project.h"

#include "executor/trace/paths.h"
#include "support/files.h"

#include <unistd.h>

char *project_get_path(const Project *project, const char *path)
{
    return get_absolute_path(project->root, path);
}

void project_restrict_store(Project *project, const char *relative_path)
{
    g_autofree char *path = project_get_path(project, relative_path);
    g_autofree char *state_directory = project_get_path(project, STATE_DIRECTORY);
    if (access(path, F_OK) == 0)
        store_add_mask(project->store, permissions_get_copy_mask(path, state_directory));
}

void project_preload_digests(Project *project, size_t file_count)
{
    if (project->preloaded_pages)
        return;
    project->preloaded_pages =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_bytes_unref);
    g_auto(Query) query =
        db_query(project->db, "SELECT id, page FROM digests LIMIT ?", "i", (int64_t)file_count);
    while (query_next(&query))
        g_hash_table_insert(project->preloaded_pages,
                            g_memdup2(&(int64_t){query_get_int(&query, 0)}, sizeof(int64_t)),
                            query_copy_bytes(&query, 1));
    if (g_hash_table_size(project->preloaded_pages) == file_count)
        g_clear_pointer(&project->preloaded_pages, g_hash_table_unref);
}

static GBytes *load_digest_page(int64_t id, void *user_data)
{
    Project *project = user_data;
    if (!project->preloaded_pages) {
        g_auto(Query) query = db_query(project->db, "SELECT page FROM digests WHERE id = ?", "i", id);
        return query_next(&query) ? query_copy_bytes(&query, 0) : NULL;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&project->preloaded_lock);
    g_autofree int64_t *key = NULL;
    GBytes *page = NULL;
    g_hash_table_steal_extended(project->preloaded_pages, &id, (gpointer *)&key, (gpointer *)&page);
    return page;
}

void project_open_digest_cache(Project *project)
{
    project->digest_cache = digest_cache_new(load_digest_page, project);
}

static void save_digest_page(int64_t id, const void *data, size_t size, void *db)
{
    db_execute_statement(db, "INSERT OR REPLACE INTO digests VALUES (?, ?)", "ib", id, data, size);
}

bool project_save_state(Project *project, GError **err)
{
    bool has_new_digests = !digest_cache_is_saved(project->digest_cache);
    if (has_new_digests && project->access == PROJECT_WRITE)
        digest_cache_save_pages(project->digest_cache, save_digest_page, project->db);
    if (!db_commit(project->db, err))
        return false;
    if (has_new_digests && project->access == PROJECT_CHECK && db_try_begin_write(project->db)) {
        digest_cache_save_pages(project->digest_cache, save_digest_page, project->db);
        /* The digests only save time later, so a full disk does not fail the check. */
        if (!db_commit(project->db, NULL) && db_is_unwritable(project->db))
            db_clear_failure(project->db);
    }
    return db_commit(project->db, err);
}

void project_close(Project *project)
{
    if (!project)
        return;
    digest_cache_free(project->digest_cache);
    g_clear_pointer(&project->preloaded_pages, g_hash_table_unref);
    db_close(project->db);
    store_close(project->store);
    fd_clear(&project->lock_fd);
    fd_clear(&project->root_fd);
    free(project->root);
    g_free(project);
}

char *project_format_log_prefix(int64_t run, const char *instance_path, int attempt_number)
{
    return g_strdup_printf(PROJECT_LOGS "/%" G_GINT64_FORMAT "/%s.%d", run, instance_path, attempt_number);
}
