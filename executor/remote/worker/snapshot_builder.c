#include "executor/remote/worker/snapshot_builder.h"

#include "executor/cas/digest_cache.h"
#include "executor/remote/worker/open_files.h"
#include "executor/trace/dependencies.h"
#include "support/files.h"

#include <fcntl.h>

enum {
    POLL_INTERVAL_US = 100 * 1000,
    /* Polls and copies take at most one part in this many of the task's time. */
    COST_RATIO = 10,
    /* How long a directory that keeps changing is given to stay the same for one poll. */
    MAX_QUIESCENCE_WAIT_US = G_USEC_PER_SEC,
    /* A file that stays open for longer is a log or a database, and not a save in progress. */
    MAX_SAVE_US = 10 * G_USEC_PER_SEC,
    /* A second write within this time of the last one may leave the mtime unchanged. */
    TIMESTAMP_RESOLUTION_US = 20 * 1000,
};

/* It holds a pin on its blob. */
typedef struct {
    BlobCache *blob_cache;
    Digest digest;
    uint64_t stat_hash; /* 0 if the file can change without that changing */
} CopiedFile;

struct SnapshotBuilder {
    BlobCache *blob_cache;
    char *root, *directory;
    GHashTable *copied_files; /* path to CopiedFile */
    GHashTable *open_times;   /* path to when it was first seen open for writing */
    Digest copied_state, polled_state;
    gint64 change_time; /* when the directory was first seen to differ from the last snapshot, or 0 */
    gint64 next_poll_time;
};

static void free_copied_file(gpointer data)
{
    CopiedFile *file = data;
    blob_cache_discard_blob(file->blob_cache, &file->digest);
    g_free(file);
}

static GHashTable *create_copied_files(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_copied_file);
}

SnapshotBuilder *snapshot_builder_new(BlobCache *blob_cache)
{
    SnapshotBuilder *builder = g_new(SnapshotBuilder, 1);
    *builder =
        (SnapshotBuilder){.blob_cache = blob_cache,
                          .copied_files = create_copied_files(),
                          .open_times = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return builder;
}

void snapshot_builder_free(SnapshotBuilder *builder)
{
    if (!builder)
        return;
    g_hash_table_unref(builder->copied_files);
    g_hash_table_unref(builder->open_times);
    g_free(builder->root);
    g_free(builder->directory);
    g_free(builder);
}

static void add_copied_file(BlobCache *blob_cache, GHashTable *files, const char *path, Digest digest,
                            uint64_t stat_hash)
{
    blob_cache_pin_blob(blob_cache, &digest);
    g_hash_table_insert(files, g_strdup(path),
                        g_memdup2(&(CopiedFile){blob_cache, digest, stat_hash}, sizeof(CopiedFile)));
}

static OpenMode get_open_mode(GHashTable *open_files, const char *path)
{
    return open_files ? (OpenMode)GPOINTER_TO_INT(g_hash_table_lookup(open_files, path)) : 0;
}

/* Any prefix of a file in `open_files` that is only appended to is a state that it had, so it does not count.
 */
static Digest compute_state(const GArray *files, GHashTable *open_files)
{
    Hasher *hasher = hasher_new();
    for (guint i = 0; i < files->len; i++) {
        const ListedFile *file = &g_array_index(files, ListedFile, i);
        uint64_t stat_hash = get_open_mode(open_files, file->path) == OPEN_FOR_APPENDING
                                 ? 0
                                 : compute_stat_hash(&file->status);
        hasher_add_bytes(hasher, file->path, strlen(file->path) + 1);
        hasher_add_bytes(hasher, &stat_hash, sizeof stat_hash);
    }
    return hasher_finish_digest(hasher);
}

static bool extract_blob(void *store, const Entry *entry, const char *path, GError **err)
{
    return store_extract_content(store, &entry->content, path, err);
}

bool snapshot_builder_restore_files(SnapshotBuilder *builder, GBytes *manifest, const char *root,
                                    const char *directory, GError **err)
{
    g_free(builder->root);
    g_free(builder->directory);
    builder->root = g_strdup(root);
    builder->directory = g_strdup(directory);
    if (!manifest_extract_files(manifest, root, directory, extract_blob,
                                blob_cache_get_store(builder->blob_cache), err))
        return false;
    Entry entry;
    for (EntryReader reader = entry_reader_open(manifest); entry_reader_next(&reader, &entry);) {
        g_autofree char *path = g_build_filename(directory, entry.path, NULL);
        struct stat status;
        if (entry.tag == ENTRY_DEFAULT && file_digest_is_file(&entry.content) && lstat(path, &status) == 0)
            add_copied_file(builder->blob_cache, builder->copied_files, entry.path, entry.content.digest,
                            compute_stat_hash(&status));
    }
    g_autoptr(GArray) files = manifest_list_files(directory);
    builder->copied_state = compute_state(files, NULL);
    return true;
}

static bool is_recently_written(const ListedFile *file, gint64 now)
{
    return ABS(now - get_mtime_ns(&file->status) / 1000) < TIMESTAMP_RESOLUTION_US;
}

/* Adds `file` to `copies`. */
static bool copy_file(const SnapshotBuilder *builder, const ListedFile *file, bool is_stable,
                      GHashTable *copies, GError **err)
{
    const CopiedFile *previous = g_hash_table_lookup(builder->copied_files, file->path);
    uint64_t stat_hash = is_stable ? compute_stat_hash(&file->status) : 0;
    bool is_unchanged = is_stable && previous && previous->stat_hash == stat_hash;
    FileDigest content = {.kind = CONTENT_FILE};
    if (is_unchanged)
        content.digest = previous->digest;
    g_autofree char *path = g_build_filename(builder->directory, file->path, NULL);
    if (!is_unchanged &&
        !store_put_path(blob_cache_get_store(builder->blob_cache), path, STORE_COPY, &content, err))
        return false;
    add_copied_file(builder->blob_cache, copies, file->path, content.digest, stat_hash);
    if (blob_cache_find_blob(builder->blob_cache, &content.digest))
        return true;
    g_hash_table_remove(copies, file->path);
    return fail_with_code(err, ERROR_SYSTEM, "the worker's store evicted %s for lack of space", file->path);
}

/* A write through a mapping, or just after another one, changes no timestamp. */
static bool has_copied_contents(const SnapshotBuilder *builder, const char *relative_path)
{
    g_autofree char *path = g_build_filename(builder->directory, relative_path, NULL);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const CopiedFile *copy = g_hash_table_lookup(builder->copied_files, relative_path);
    Digest digest;
    return copy && fd >= 0 && digest_hash_stream(fd, -1, &digest) && digest_equal(&digest, &copy->digest);
}

static bool is_still_current(const SnapshotBuilder *builder, const GArray *files, GHashTable *open_files)
{
    for (guint i = 0; i < files->len; i++) {
        const char *path = g_array_index(files, ListedFile, i).path;
        if (get_open_mode(open_files, path) == OPEN_FOR_WRITING && !has_copied_contents(builder, path))
            return false;
    }
    g_autoptr(GArray) current_files = manifest_list_files(builder->directory);
    Digest state = compute_state(files, open_files), current_state = compute_state(current_files, open_files);
    return digest_equal(&state, &current_state);
}

/* `open_files` is NULL if the task has exited. Returns NULL without an error if it wrote meanwhile; the next
 * call then copies only what has changed. */
static GBytes *copy_files(SnapshotBuilder *builder, const GArray *files, GHashTable *open_files, GError **err)
{
    GHashTable *copies = create_copied_files();
    g_autoptr(GByteArray) manifest = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    gint64 now = g_get_real_time();
    bool has_recent_write = false;
    for (guint i = 0; !error && i < files->len; i++) {
        const ListedFile *file = &g_array_index(files, ListedFile, i);
        has_recent_write |= is_recently_written(file, now);
        bool is_stable = !is_recently_written(file, now) && !get_open_mode(open_files, file->path);
        if (S_ISREG(file->status.st_mode) && !copy_file(builder, file, is_stable, copies, &error))
            break;
        const CopiedFile *copy = g_hash_table_lookup(copies, file->path);
        manifest_append_file(manifest, builder->root, builder->directory, file, copy ? &copy->digest : NULL);
    }
    g_hash_table_unref(builder->copied_files);
    builder->copied_files = copies;
    if (open_files && !is_still_current(builder, files, open_files))
        return NULL;
    if (error) {
        g_propagate_error(err, g_steal_pointer(&error));
        return NULL;
    }
    builder->copied_state = has_recent_write ? (Digest){0} : compute_state(files, NULL);
    builder->change_time = 0;
    return g_byte_array_free_to_bytes(g_steal_pointer(&manifest));
}

static gboolean is_closed(gpointer path, gpointer open_time G_GNUC_UNUSED, gpointer open_files)
{
    return get_open_mode(open_files, path) != OPEN_FOR_WRITING;
}

static bool is_save_in_progress(SnapshotBuilder *builder, GHashTable *open_files, gint64 now)
{
    g_hash_table_foreach_remove(builder->open_times, is_closed, open_files);
    bool is_in_progress = false;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, open_files);
    for (const char *path = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&path, NULL);) {
        if (get_open_mode(open_files, path) != OPEN_FOR_WRITING)
            continue;
        if (!g_hash_table_contains(builder->open_times, path))
            g_hash_table_insert(builder->open_times, g_strdup(path), g_memdup2(&now, sizeof now));
        is_in_progress |= now - *(const gint64 *)g_hash_table_lookup(builder->open_times, path) < MAX_SAVE_US;
    }
    return is_in_progress;
}

static GBytes *copy_changed_files(SnapshotBuilder *builder, int supervisor_pid, gint64 now, GError **err)
{
    g_autoptr(GArray) files = manifest_list_files(builder->directory);
    Digest state = compute_state(files, NULL);
    bool is_quiescent = digest_equal(&state, &builder->polled_state);
    builder->polled_state = state;
    if (digest_equal(&state, &builder->copied_state))
        return NULL;
    builder->change_time = builder->change_time ? builder->change_time : now;
    if (!is_quiescent && now - builder->change_time < MAX_QUIESCENCE_WAIT_US)
        return NULL;
    g_autoptr(GHashTable) open_files = list_writable_files(supervisor_pid, builder->directory);
    return is_save_in_progress(builder, open_files, now) ? NULL : copy_files(builder, files, open_files, err);
}

GBytes *snapshot_builder_poll_files(SnapshotBuilder *builder, int supervisor_pid, GError **err)
{
    gint64 start_time = g_get_monotonic_time();
    if (start_time < builder->next_poll_time)
        return NULL;
    GBytes *manifest = copy_changed_files(builder, supervisor_pid, start_time, err);
    gint64 duration = g_get_monotonic_time() - start_time;
    builder->next_poll_time = start_time + MAX(POLL_INTERVAL_US, COST_RATIO * duration);
    return manifest;
}

GBytes *snapshot_builder_copy_final_files(SnapshotBuilder *builder, GError **err)
{
    g_autoptr(GArray) files = manifest_list_files(builder->directory);
    return copy_files(builder, files, NULL, err);
}
