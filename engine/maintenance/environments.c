#include "engine/maintenance/environments.h"

#include "engine/history/retention_queries.h"
#include "engine/maintenance/gc_mark.h"
#include "engine/maintenance/store_usage.h"
#include "executor/environment/installation.h"
#include "support/files.h"
#include "support/json_read.h"
#include "support/units.h"

#include <sys/file.h>
#include <unistd.h>

/* The digests of the environments of `result_ids`, or of all results if that is NULL. */
static GHashTable *collect_digests(const Project *project, GHashTable *result_ids)
{
    GHashTable *digests = digest_sizes_new();
    g_auto(Query) cursor = history_query_result_environments(project->db);
    int64_t result = 0;
    for (Digest digest; history_next_result_environment(&cursor, &result, &digest);)
        if (!result_ids || id_set_contains(result_ids, result))
            digest_sizes_set(digests, &digest, 0);
    return digests;
}

static bool has_digest_in(const Installation *installation, GHashTable *digests)
{
    const char *id = installation ? json_get_string_field(installation->record, "id") : NULL;
    Digest digest;
    return id && environment_parse_id(id, &digest) && g_hash_table_contains(digests, &digest);
}

/* The directory may be shared with other files, so only the names that a build gives count. */
static GPtrArray *list_installation_directories(void)
{
    g_autofree char *base = environment_get_base_directory();
    g_autoptr(GPtrArray) names = files_list_directory(base);
    GPtrArray *directories = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(base, names->pdata[i], NULL);
        if (g_regex_match_simple("^[a-z]+-[0-9a-f]{32}-", names->pdata[i], G_REGEX_RAW, 0) &&
            g_file_test(path, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(directories, g_steal_pointer(&path));
    }
    return directories;
}

static bool is_older_than(const char *path, double seconds)
{
    struct stat status;
    return stat(path, &status) != 0 || get_unix_seconds() - (double)status.st_mtime >= seconds;
}

/* The lock file stays, as a process may be waiting on it. */
static bool collect_installation(const char *directory, GHashTable *live_digests, const GcOptions *options,
                                 json_t *document, GError **err)
{
    g_autofree char *lock_path = g_strconcat(directory, ".lock", NULL);
    bool is_old = is_older_than(lock_path, options->max_age_seconds);
    g_auto(Fd) lock_fd = installation_open_lock(directory);
    bool is_idle = lock_fd >= 0 && flock(lock_fd, LOCK_EX | LOCK_NB) == 0;
    g_autoptr(Installation) installation = installation_open(directory);
    bool should_remove = is_idle && (!installation || (is_old && !has_digest_in(installation, live_digests)));
    json_array_append_new(
        json_object_get(document, should_remove ? "removed" : "kept"),
        json_pack("{so so sI}", "specification",
                  json_from_string(installation ? json_get_string_field(installation->record, "specification")
                                                : NULL),
                  "directory", json_from_string(directory), "bytes",
                  (json_int_t)store_usage_measure_path(directory)));
    if (!should_remove || options->is_dry_run)
        return true;
    g_autofree char *tool =
        installation && installation->kind->remove_image ? kind_find_tool(installation->kind, NULL) : NULL;
    if (installation)
        installation_invalidate(installation);
    if (tool)
        installation->kind->remove_image(tool, installation->image);
    return files_remove(directory, err);
}

/* Both directories are caches, whose files are made again when they are missing. */
static bool remove_cached_files(const char *name, double max_age_seconds, GError **err)
{
    g_autofree char *base = environment_get_base_directory(), *directory = g_build_filename(base, name, NULL);
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        if (strspn(names->pdata[i], "0123456789abcdef") == DIGEST_HEX_LENGTH &&
            is_older_than(path, max_age_seconds) && !files_remove(path, err))
            return false;
    }
    return true;
}

json_t *remove_unused_environments(const Project *project, const GcOptions *options, GError **err)
{
    g_auto(LiveSet) live_set = {0};
    gc_mark_live_set(&live_set, project, options);
    g_autoptr(GHashTable) live_digests = collect_digests(project, live_set.results);
    if (!db_commit(project->db, err)) /* after a read failure the live set is empty */
        return NULL;
    json_auto_t *document = json_pack("{sb s[] s[]}", "dry_run", options->is_dry_run, "removed", "kept");
    g_autoptr(GPtrArray) directories = list_installation_directories();
    for (guint i = 0; i < directories->len; i++)
        if (!collect_installation(directories->pdata[i], live_digests, options, document, err))
            return NULL;
    return options->is_dry_run || (remove_cached_files(DOWNLOADS_DIRECTORY, options->max_age_seconds, err) &&
                                   remove_cached_files(CHECKED_DIRECTORY, options->max_age_seconds, err))
               ? json_incref(document)
               : NULL;
}

void verify_environments(const Project *project, bool should_repair, AlteredEnvironmentCallback *callback,
                         void *user)
{
    g_autoptr(GHashTable) digests = collect_digests(project, NULL);
    g_autoptr(GPtrArray) directories = g_hash_table_size(digests) ? list_installation_directories() : NULL;
    for (guint i = 0; directories && i < directories->len; i++) {
        g_auto(Fd) lock_fd = installation_open_lock(directories->pdata[i]);
        g_autoptr(Installation) installation = lock_fd >= 0 && flock(lock_fd, LOCK_SH | LOCK_NB) == 0
                                                   ? installation_open(directories->pdata[i])
                                                   : NULL;
        g_autofree char *path =
            has_digest_in(installation, digests)
                ? file_manifest_find_difference(installation->manifest, project->digest_cache)
                : NULL;
        if (!installation || !path)
            continue;
        callback(user, json_get_string_field(installation->record, "specification"), path);
        if (should_repair)
            installation_invalidate(installation);
    }
}
