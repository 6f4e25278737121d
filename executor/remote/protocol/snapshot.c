#include "executor/remote/protocol/snapshot.h"

#include "executor/cas/tree.h"
#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

void snapshot_clear(Snapshot *snapshot)
{
    g_bytes_unref(snapshot->manifest);
    g_bytes_unref(snapshot->reads);
    g_free(snapshot->home);
    *snapshot = (Snapshot){0};
}

static void clear_listed_file(gpointer file)
{
    g_free(((ListedFile *)file)->path);
}

static void list_directory(GArray *files, const char *directory, const char *prefix)
{
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        ListedFile file;
        if (lstat(path, &file.status) != 0 ||
            (get_content_kind(&file.status) == CONTENT_OTHER && !S_ISLNK(file.status.st_mode)))
            continue;
        file.path = g_strconcat(prefix, names->pdata[i], NULL);
        g_array_append_val(files, file);
        g_autofree char *inner_prefix =
            S_ISDIR(file.status.st_mode) ? g_strconcat(file.path, "/", NULL) : NULL;
        if (inner_prefix)
            list_directory(files, path, inner_prefix);
    }
}

GArray *manifest_list_files(const char *directory)
{
    GArray *files = g_array_new(FALSE, FALSE, sizeof(ListedFile));
    g_array_set_clear_func(files, clear_listed_file);
    list_directory(files, directory, "");
    return files;
}

void manifest_append_file(GByteArray *manifest, const char *root, const char *directory,
                          const ListedFile *file, const Digest *digest)
{
    g_autofree char *path = g_build_filename(directory, file->path, NULL);
    g_autofree char *target = S_ISLNK(file->status.st_mode) ? g_file_read_link(path, NULL) : NULL;
    g_autofree char *encoded_target = target ? symlink_target_encode(root, target) : NULL;
    FileMetadata metadata = file_metadata_from_stat(&file->status);
    metadata.symlink_target = encoded_target;
    Entry entry = {ENTRY_DEFAULT, {.kind = get_content_kind(&file->status)}, file->path};
    if (digest)
        entry.content.digest = *digest;
    entries_append(manifest, &entry);
    file_metadata_append(manifest, &metadata);
}

bool manifest_validate(GBytes *manifest, GError **err)
{
    g_autoptr(GHashTable) kinds = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(kinds, ".", GINT_TO_POINTER(CONTENT_DIRECTORY));
    EntryReader reader = entry_reader_open(manifest);
    FileMetadata metadata;
    for (Entry entry; entry_reader_next(&reader, &entry);) {
        g_autofree char *parent = g_path_get_dirname(entry.path);
        bool is_valid = entry.tag == ENTRY_DEFAULT && file_metadata_read(&reader, &metadata) &&
                        is_safe_relative_path(entry.path) &&
                        (metadata.symlink_target ? entry.content.kind == CONTENT_OTHER
                                                 : file_digest_is_file(&entry.content) ||
                                                       entry.content.kind == CONTENT_DIRECTORY) &&
                        GPOINTER_TO_INT(g_hash_table_lookup(kinds, parent)) == CONTENT_DIRECTORY &&
                        g_hash_table_insert(kinds, (gpointer)entry.path, GINT_TO_POINTER(entry.content.kind));
        if (!is_valid)
            return fail(err, "a checkpoint has an entry that is not allowed there: %.200s", entry.path);
    }
    return reader.remaining_size == 0 || fail(err, "the list of a checkpoint's files is malformed");
}

void manifest_list_contents(GBytes *manifest, GArray *contents)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(manifest); entry_reader_next(&reader, &entry);)
        if (entry.tag == ENTRY_DEFAULT && file_digest_is_file(&entry.content))
            g_array_append_val(contents, entry.content);
}

static bool create_symlink(const char *root, const char *encoded_target, const char *path, GError **err)
{
    g_autofree char *target = symlink_target_decode(root, encoded_target);
    return symlink(target, path) == 0 || fail_errno(err, "cannot create %s", path);
}

/* After all entries exist, as creating one changes the mtime of its directory. */
static bool apply_metadata(GBytes *manifest, const char *directory, GError **err)
{
    struct stat status;
    if (stat(directory, &status) != 0)
        return fail_errno(err, "cannot read %s", directory);
    Entry entry;
    FileMetadata metadata;
    for (EntryReader reader = entry_reader_open(manifest);
         entry_reader_next(&reader, &entry) && file_metadata_read(&reader, &metadata);) {
        g_autofree char *path = g_build_filename(directory, entry.path, NULL);
        mode_t required =
            entry.content.kind == CONTENT_DIRECTORY ? S_IRWXU | (status.st_mode & S_ISGID) : S_IRUSR;
        if ((!metadata.symlink_target && chmod(path, (metadata.mode & status.st_mode) | required) != 0) ||
            utimensat(AT_FDCWD, path, (struct timespec[]){metadata.mtime, metadata.mtime},
                      AT_SYMLINK_NOFOLLOW) != 0)
            return fail_errno(err, "cannot set the mode and mtime of %s", path);
    }
    return true;
}

bool manifest_extract_files(GBytes *manifest, const char *root, const char *directory,
                            ManifestFileWriter *write_file, void *user, GError **err)
{
    Entry entry;
    FileMetadata metadata;
    for (EntryReader reader = entry_reader_open(manifest);
         entry_reader_next(&reader, &entry) && file_metadata_read(&reader, &metadata);) {
        g_autofree char *path = g_build_filename(directory, entry.path, NULL);
        if (metadata.symlink_target ? !create_symlink(root, metadata.symlink_target, path, err)
            : entry.content.kind == CONTENT_DIRECTORY ? !files_create_directory(path, err)
                                                      : !write_file(user, &entry, path, err))
            return false;
    }
    return apply_metadata(manifest, directory, err);
}
