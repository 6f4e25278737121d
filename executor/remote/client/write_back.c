#include "executor/remote/client/write_back.h"

#include "executor/cas/file_state.h"
#include "executor/remote/client/remote_symlinks.h"
#include "executor/remote/protocol/file_metadata.h"
#include "executor/remote/protocol/protocol.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

typedef struct {
    Entry entry;
    FileMetadata metadata;
} Change;

GMutexLocker *write_back_acquire_lock(void)
{
    static GMutex lock; /* one for the process, as a run may have several pools */
    return g_mutex_locker_new(&lock);
}

const char *write_back_find_conflict(const ExecutorContext *context, GBytes *changes)
{
    const Digest empty = compute_digest("", 0);
    Entry expected, next;
    for (EntryReader reader = entry_reader_open(changes); entry_reader_next(&reader, &expected);) {
        if (expected.tag != CHANGE_EXPECT)
            continue;
        g_autofree char *file = get_absolute_path(context->root, expected.path);
        FileDigest current = file_state_read_shallow(context->digests, file).content;
        EntryReader lookahead = reader;
        /* Two tasks that both create an empty file, such as a lock file, lose nothing. */
        bool is_empty_in_both = digest_equal(&current.digest, &empty) &&
                                entry_reader_next(&lookahead, &next) &&
                                file_digest_equal(&next.content, &current);
        if (!file_digest_equal(&current, &expected.content) && current.kind != CONTENT_OTHER &&
            !is_empty_in_both)
            return expected.path;
    }
    return NULL;
}

/* Follows the symlinks in as much of `path` as exists. */
static char *resolve_existing_prefix(const char *root, const char *path, bool follow_last)
{
    char *real_path = follow_last ? resolve_symlinks(root, path) : NULL;
    if (real_path || g_str_equal(path, "."))
        return real_path ? real_path : g_strdup(path);
    g_autofree char *directory = g_path_get_dirname(path), *last = g_path_get_basename(path);
    g_autofree char *real_directory = resolve_existing_prefix(root, directory, true);
    return normalize_path(root, real_directory, last);
}

static char *resolve_destination(const char *root, const Change *change, GError **err)
{
    bool follow_last = change->entry.tag != CHANGE_REMOVE && !change->metadata.symlink_target;
    g_autofree char *path = resolve_existing_prefix(root, change->entry.path, follow_last);
    if (is_project_relative_path(path) && protocol_is_project_path(path) && !is_path_within(path, ".git"))
        return g_steal_pointer(&path);
    error_set(err, ERROR_TASK,
              "the task wrote %s, which resolves through a symlink outside the project; declare it as an "
              "output, or run "
              "the task on this machine",
              change->entry.path);
    return NULL;
}

static bool append_to_file(Store *store, const Change *change, const char *file, GError **err)
{
    g_autofree char *blob = store_format_blob_path(store, &change->entry.content.digest);
    g_auto(Fd) source = open(blob, O_RDONLY | O_CLOEXEC);
    g_auto(Fd) destination = open(file, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                                  change->metadata.mode);
    Digest copied;
    return (source >= 0 && destination >= 0 && digest_hash_stream(source, destination, &copied) &&
            close(g_steal_fd(&destination)) == 0) ||
           fail_errno(err, "cannot write %s", file);
}

/* Returns the bits of `mode` that this process's umask allows. umask() itself is not thread-safe. */
static mode_t apply_umask(mode_t mode)
{
    g_autofree char *status = files_read("/proc/self/status", NULL, NULL);
    const char *field = status ? strstr(status, "Umask:") : NULL;
    return mode & ~(field ? (mode_t)g_ascii_strtoull(field + strlen("Umask:"), NULL, 8) : 0077);
}

/* Gives `replacement` the group and ACL that `file` would have after a local write, and at most `mode`. */
static bool copy_permissions(const char *file, const char *replacement, mode_t mode)
{
    g_autofree char *directory = g_path_get_dirname(file);
    struct stat old = {0}, parent = {0};
    bool exists = stat(file, &old) == 0;
    gid_t group = exists                                                      ? old.st_gid
                  : stat(directory, &parent) == 0 && parent.st_mode & S_ISGID ? parent.st_gid
                                                                              : getegid();
    mode = apply_umask(mode) | (mode & old.st_mode);
    if (chown(replacement, (uid_t)-1, group) != 0)
        mode &= S_IRWXU | S_IRWXO | (mode & S_IRWXO) << 3;
    g_autofree char *acl = g_malloc(XATTR_SIZE_MAX);
    ssize_t acl_size = exists ? getxattr(file, ACL_ATTRIBUTE, acl, XATTR_SIZE_MAX) : 0;
    if (acl_size > 0 && setxattr(replacement, ACL_ATTRIBUTE, acl, (size_t)acl_size, 0) != 0)
        mode &= S_IRWXU;
    return chmod(replacement, mode) == 0;
}

static bool replace_file(Store *store, const Change *change, const char *temp_path, const char *file,
                         GError **err)
{
    if (!store_extract_content(store, &change->entry.content, temp_path, err))
        return false;
    if (copy_permissions(file, temp_path, change->metadata.mode) && files_rename(temp_path, file))
        return true;
    bool is_cross_device = errno == EXDEV;
    if (!is_cross_device)
        error_set_errno(err, ERROR_SYSTEM, "cannot write %s", file);
    unlink(temp_path);
    g_autofree char *sibling = g_strdup_printf("%s.%08x", file, g_random_int());
    return is_cross_device && replace_file(store, change, sibling, file, err);
}

static bool create_symlink(const char *root, const char *path, const char *encoded_target, GError **err)
{
    g_autofree char *file = get_absolute_path(root, path),
                    *target = symlink_target_decode(root, encoded_target);
    if (!symlink_target_is_in_project(path, encoded_target) &&
        !remote_symlink_record(root, path, target, err))
        return false;
    unlink(file);
    return files_create_parent_directory(file, err) &&
           (symlink(target, file) == 0 || fail_errno(err, "cannot create %s", file));
}

static bool remove_if_unmodified(const ExecutorContext *context, const FileDigest *original, const char *file,
                                 GError **err)
{
    FileDigest current =
        original->kind == CONTENT_OTHER ? *original : file_state_read_shallow(context->digests, file).content;
    bool is_unmodified = original->kind == CONTENT_OTHER ? g_file_test(file, G_FILE_TEST_IS_SYMLINK)
                                                         : file_digest_equal(&current, original);
    return !is_unmodified || remove(file) == 0 || errno == ENOTEMPTY ||
           fail_errno(err, "cannot remove %s", file);
}

static bool write_directory(const char *file, mode_t mode, GError **err)
{
    struct stat old;
    if (stat(file, &old) != 0)
        return files_create_parent_directory(file, err) &&
               (mkdir(file, mode | S_IRWXU) == 0 || errno == EEXIST ||
                fail_errno(err, "cannot create %s", file));
    if (!S_ISDIR(old.st_mode))
        return fail(err, "cannot create the directory %s: a file has that name", file);
    chmod(file, (old.st_mode & (mode | ~ACCESSPERMS)) | S_IRWXU); /* another user may own it */
    return true;
}

static bool apply_change(const ExecutorContext *context, const Change *change, GError **err)
{
    g_autofree char *path = resolve_destination(context->root, change, err);
    if (!path)
        return false;
    g_autofree char *file = get_absolute_path(context->root, path);
    if (change->entry.tag == CHANGE_REMOVE)
        return remove_if_unmodified(context, &change->entry.content, file, err);
    if (change->metadata.symlink_target)
        return create_symlink(context->root, path, change->metadata.symlink_target, err);
    if (change->entry.content.kind == CONTENT_OTHER)
        return fail(err, "the worker sent the symlink %s without a target", path);
    if (change->entry.content.kind == CONTENT_DIRECTORY)
        return write_directory(file, change->metadata.mode, err);
    if (change->entry.tag == CHANGE_APPEND)
        return files_create_parent_directory(file, err) && append_to_file(context->store, change, file, err);
    g_autofree char *temp_path = store_create_temp_path(context->store);
    return replace_file(context->store, change, temp_path, file, err);
}

bool write_back_apply_changes(const ExecutorContext *context, GBytes *changes, GError **err)
{
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(Change));
    EntryReader reader = entry_reader_open(changes);
    for (Change change; entry_reader_next(&reader, &change.entry);) {
        change.metadata = (FileMetadata){.mode = S_IRUSR | S_IWUSR};
        file_metadata_read(&reader, &change.metadata);
        if (change.entry.tag == CHANGE_EXPECT || change.entry.tag == ENTRY_METADATA)
            continue;
        g_autofree char *destination = resolve_destination(context->root, &change, err);
        if (!destination)
            return false;
        g_array_append_val(list, change);
    }
    /* A directory precedes its contents, so removals are applied in reverse. */
    const Change *items = (const Change *)list->data;
    for (guint i = list->len; i-- > 0;)
        if (items[i].entry.tag == CHANGE_REMOVE && !apply_change(context, &items[i], err))
            return false;
    for (guint i = 0; i < list->len; i++)
        if (items[i].entry.tag != CHANGE_REMOVE && !apply_change(context, &items[i], err))
            return false;
    return true;
}
