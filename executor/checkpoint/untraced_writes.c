#include "executor/checkpoint/untraced_writes.h"

#include "executor/checkpoint/checkpoint.h"
#include "executor/trace/logger_paths.h"
#include "executor/trace/paths.h"
#include "support/files.h"

static bool has_similar_path(const GList *paths, const char *path)
{
    while (paths && !differ_only_in_digits(paths->data, path))
        paths = paths->next;
    return paths;
}

GBytes *find_untraced_writes(const char *root, const ReadLog *traced_writes, double start_time)
{
    GByteArray *entries = g_byte_array_new();
    g_autoptr(GList) created_paths = read_log_list_created(traced_writes);
    g_autoptr(GHashTable) parents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const GList *node = created_paths; node; node = node->next) {
        g_autofree char *parent = g_path_get_dirname(node->data);
        g_autofree char *directory = get_absolute_path(root, parent);
        g_autoptr(GPtrArray) names =
            g_hash_table_add(parents, g_strdup(parent)) ? files_list_directory(directory) : NULL;
        for (guint i = 0; names && i < names->len; i++) {
            g_autofree char *path = join_path(parent, names->pdata[i]);
            g_autofree char *absolute_path = get_absolute_path(root, path);
            if (!read_log_has_created(traced_writes, path) &&
                (read_log_has_created(traced_writes, parent) || has_similar_path(created_paths, path)) &&
                checkpoint_get_change_time(absolute_path) >= start_time)
                entries_append(entries, &(Entry){READ_LOG_WRITTEN, {.kind = CONTENT_MISSING}, path});
        }
    }
    return g_byte_array_free_to_bytes(entries);
}
