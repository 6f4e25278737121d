/* changes.c: finds a task's changes to the project's files in its mirror. */
#include "executor/cas/tree.h"
#include "executor/remote/worker/mirror_internal.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

char mirror_stat_path(const Mirror *mirror, const char *path, struct stat *status)
{
    g_autofree char *file = get_absolute_path(mirror->root, path), *directory = g_path_get_dirname(file);
    char real_directory[PATH_MAX];
    return lstat(file, status) == 0 && realpath(directory, real_directory) &&
                   g_str_equal(directory, real_directory)
               ? get_content_kind(status)
               : CONTENT_MISSING;
}

static void add_descendants(const Mirror *mirror, const char *path, GPtrArray *paths)
{
    g_autofree char *directory = get_absolute_path(mirror->root, path);
    struct stat status;
    bool is_directory = lstat(directory, &status) == 0 && S_ISDIR(status.st_mode);
    g_autoptr(GPtrArray) children = is_directory ? tree_list_names(directory) : NULL;
    for (guint i = 0; children && i < children->len; i++) {
        char *child = join_project_path(path, children->pdata[i]);
        g_ptr_array_add(paths, child);
        add_descendants(mirror, child, paths);
    }
}

/* Sorted, so that a directory precedes its contents. A path may be repeated. */
static GPtrArray *list_candidate_paths(const Mirror *mirror)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GList) accessed = g_hash_table_get_keys(mirror->entries);
    bool check_all = mirror->is_untraced;
    for (const GList *node = accessed; node; node = node->next) {
        const MirrorEntry *entry = g_hash_table_lookup(mirror->entries, node->data);
        check_all |= entry->content.kind == CONTENT_DIRECTORY && (entry->access_flags & ACCESS_REMOVE);
        if (entry->access_flags & ACCESS_RENAME_TARGET)
            add_descendants(mirror, node->data, paths);
    }
    for (const GList *node = accessed; node; node = node->next) {
        const MirrorEntry *entry = g_hash_table_lookup(mirror->entries, node->data);
        if (check_all || (entry->access_flags & (ACCESS_WRITES | ACCESS_SETATTR)))
            g_ptr_array_add(paths, g_strdup(node->data));
    }
    if (mirror->is_untraced)
        add_descendants(mirror, ".", paths);
    g_ptr_array_sort(paths, compare_strings);
    return paths;
}

static bool store_appended_bytes(Store *store, const char *file, uint64_t offset, FileDigest *content,
                                 GError **err)
{
    g_autofree char *temp_path = store_create_temp_path(store);
    g_auto(Fd) source = open(file, O_RDONLY | O_CLOEXEC);
    g_auto(Fd) tail = open(temp_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_stored = source >= 0 && tail >= 0 && lseek(source, (off_t)offset, SEEK_SET) >= 0 &&
                     digest_hash_stream(source, tail, &content->digest) && close(g_steal_fd(&tail)) == 0;
    is_stored = (is_stored || fail_errno(err, "cannot store the end of %s", file)) &&
                store_put_path(store, temp_path, STORE_OWNED | STORE_CONSUME, content, err);
    unlink(temp_path);
    return is_stored;
}

static bool is_unchanged(const MirrorEntry *original, const FileDigest *content, const FileMetadata *metadata)
{
    if (metadata->symlink_target || original->metadata.symlink_target)
        return g_strcmp0(metadata->symlink_target, original->metadata.symlink_target) == 0;
    return file_digest_equal(content, &original->content) &&
           (content->kind == CONTENT_MISSING || metadata->mode == original->metadata.mode);
}

/* Appends from several workers can be merged, as they are on one machine. */
static bool is_append_only(const Mirror *mirror, const MirrorEntry *original, const FileMetadata *metadata)
{
    return !mirror->is_untraced && (original->access_flags & ACCESS_APPEND) &&
           !original->is_written_in_place &&
           !(original->access_flags & (ACCESS_REPLACE | ACCESS_REMOVE | ACCESS_SETATTR)) &&
           metadata->size >= original->metadata.size;
}

static bool append_changes(Mirror *mirror, const char *path, GByteArray *changes, GError **err)
{
    static const MirrorEntry unaccessed = {.content.kind = CONTENT_MISSING, .access_flags = ACCESS_REPLACE};
    const MirrorEntry *original = g_hash_table_lookup(mirror->entries, path);
    original = original ? original : &unaccessed;
    if (original->contents_state != CONTENTS_PRESENT && mirror_is_file_unmodified(mirror, path, original))
        return true;
    g_autofree char *file = get_absolute_path(mirror->root, path);
    struct stat status = {0};
    FileDigest content = {.kind = mirror_stat_path(mirror, path, &status)};
    g_autofree char *target = content.kind == CONTENT_OTHER ? g_file_read_link(file, NULL) : NULL;
    g_autofree char *encoded_target = target ? symlink_target_encode(mirror->root, target) : NULL;
    FileMetadata metadata = file_metadata_from_stat(&status);
    metadata.symlink_target = encoded_target;
    bool is_file = file_digest_is_file(&content), was_file = file_digest_is_file(&original->content);
    if (is_file)
        content.digest = file_state_read_shallow(mirror->digests, file).content.digest;
    else if (content.kind == CONTENT_OTHER && !target)
        content.kind = CONTENT_MISSING; /* a socket or FIFO is not written back */
    if (is_unchanged(original, &content, &metadata))
        return true;

    bool is_append = is_file && is_append_only(mirror, original, &metadata);
    bool retains_contents = !is_append && !(original->access_flags & ACCESS_DESTRUCTIVE);
    if ((was_file || (is_file && original->content.kind == CONTENT_MISSING)) &&
        (original->depends_on_original || retains_contents || mirror->is_untraced))
        entries_append(changes, &(Entry){CHANGE_EXPECT, original->content, path});
    if (original->content.kind != CONTENT_MISSING && !(was_file && is_file) &&
        !(original->content.kind == CONTENT_DIRECTORY && content.kind == CONTENT_DIRECTORY))
        entries_append(changes, &(Entry){CHANGE_REMOVE, original->content, path});
    if (content.kind == CONTENT_MISSING)
        return true;
    if (is_file &&
        (is_append ? !store_appended_bytes(mirror->store, file, original->metadata.size, &content, err)
                   : !store_put_path(mirror->store, file, STORE_COPY, &content, err)))
        return false;
    mirror->retained_bytes += metadata.size;
    entries_append(changes, &(Entry){is_append ? CHANGE_APPEND : CHANGE_WRITE, content, path});
    file_metadata_append(changes, &metadata);
    return true;
}

GBytes *mirror_find_changes(Mirror *mirror, GError **err)
{
    g_autoptr(GPtrArray) paths = list_candidate_paths(mirror);
    g_autoptr(GByteArray) changes = g_byte_array_new();
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        bool is_repeated = i > 0 && g_str_equal(path, paths->pdata[i - 1]);
        if (!is_repeated && !g_str_equal(path, ".") && !is_path_within(path, ".git") &&
            !append_changes(mirror, path, changes, err))
            return NULL;
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&changes));
}
