#include "engine/maintenance/store_usage.h"

#include "engine/cache/index_maintenance.h"
#include "engine/history/retention_queries.h"
#include "executor/checkpoint/checkpoint.h"
#include "support/files.h"

GHashTable *digest_sizes_new(void)
{
    return g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL);
}

void digest_sizes_set(GHashTable *sizes, const Digest *digest, uint64_t size)
{
    g_hash_table_insert(sizes, g_memdup2(digest, sizeof *digest), GSIZE_TO_POINTER(size));
}

GHashTable *store_usage_measure_blobs(const Store *store)
{
    GHashTable *blobs = digest_sizes_new();
    g_autoptr(GArray) digests = store_list_blobs(store);
    for (guint i = 0; i < digests->len; i++) {
        const Digest *digest = &g_array_index(digests, Digest, i);
        g_autofree char *path = store_format_blob_path(store, digest);
        digest_sizes_set(blobs, digest, store_usage_measure_path(path));
    }
    return blobs;
}

GHashTable *store_usage_measure_copies(Db *db)
{
    GHashTable *copies = digest_sizes_new();
    g_auto(Query) cursor = index_query_copies(db);
    for (CopyRow row; index_next_copy(&cursor, &row);)
        if (row.has_digest)
            digest_sizes_set(copies, &row.digest, row.size);
    return copies;
}

uint64_t store_usage_measure_path(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return 0;
    if (!S_ISDIR(status.st_mode))
        return (uint64_t)status.st_size;
    uint64_t size = 0;
    g_autoptr(GPtrArray) names = files_list_directory(path);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *child_path = g_build_filename(path, names->pdata[i], NULL);
        size += store_usage_measure_path(child_path);
    }
    return size;
}

const char *const log_suffixes[] = {".out", ".err", ".files", NULL};

GHashTable *store_usage_measure_logs(const Project *project)
{
    GHashTable *sizes = g_hash_table_new(NULL, NULL);
    g_auto(Query) cursor = history_query_attempt_usage(project->db, 0);
    for (AttemptUsageRow row; history_next_attempt_usage(&cursor, &row);) {
        g_autofree char *prefix = project_format_log_prefix(row.run, row.path, row.number);
        uint64_t size = 0;
        for (const char *const *suffix = log_suffixes; *suffix; suffix++) {
            g_autofree char *path = g_strconcat(project->root, "/", prefix, *suffix, NULL);
            size += store_usage_measure_path(path);
        }
        if (size > 0)
            g_hash_table_insert(sizes, GSIZE_TO_POINTER(row.attempt), GSIZE_TO_POINTER(size));
    }
    return sizes;
}

static void clear_checkpoint_usage(gpointer usage)
{
    g_free(((CheckpointUsage *)usage)->directory);
}

static int compare_change_times(gconstpointer left, gconstpointer right)
{
    const CheckpointUsage *a = left, *b = right;
    return (a->change_time < b->change_time) - (a->change_time > b->change_time);
}

GArray *store_usage_measure_checkpoints(const Project *project)
{
    GArray *checkpoints = g_array_new(FALSE, FALSE, sizeof(CheckpointUsage));
    g_array_set_clear_func(checkpoints, clear_checkpoint_usage);
    g_autofree char *parent = project_get_path(project, CHECKPOINTS_DIRECTORY);
    g_autoptr(GPtrArray) names = files_list_directory(parent);
    for (guint i = 0; names && i < names->len; i++) {
        char *directory = g_build_filename(parent, names->pdata[i], NULL);
        CheckpointUsage usage = {directory, store_usage_measure_path(directory),
                                 checkpoint_get_change_time(directory)};
        g_array_append_val(checkpoints, usage);
    }
    g_array_sort(checkpoints, compare_change_times);
    return checkpoints;
}
