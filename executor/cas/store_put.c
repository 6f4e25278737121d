/* store_put.c: copies or moves files and directories into the store. */
#include "executor/cas/file_state.h"
#include "executor/cas/output_list.h"
#include "executor/cas/store_internal.h"
#include "executor/cas/tree.h"
#include "support/files.h"
#include "support/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { WRITEBACK_CHUNK_SIZE = 32 << 20 };

/* How one blob is stored. */
typedef struct {
    Store *store;
    StoreFlags flags;
    mode_t mask;
} BlobOptions;

/* One call of store_put_entry(). */
typedef struct {
    Store *store;
    StoreFlags flags;
    bool has_symlinks;   /* the path is a symbolic link, or has one below it */
    gint has_hard_links; /* a file has several hard links */
    const char *path;
    /* For a directory, one element for each path below it. */
    const GPtrArray *paths;
    FileDigest *contents;
    mode_t *parent_masks, *masks;
} PutContext;

/* A blob that is replaced stays readable by those who could read it, as they have its contents anyway. */
static mode_t get_blob_mode(const BlobOptions *options, const Digest *digest)
{
    mode_t mask = options->mask | options->store->mask;
    if (mask == MASK_PUBLIC)
        return BLOB_MODE;
    g_autofree char *path = store_format_blob_path(options->store, digest);
    struct stat status;
    if (stat(path, &status) == 0)
        mask &= permissions_get_own_mask(NULL, &status, options->store->group);
    return BLOB_MODE & ~mask;
}

/* An older blob is replaced, which repairs one that was damaged. */
static bool rename_to_blob(const Store *store, const char *source, const Digest *digest, GError **err)
{
    g_autofree char *path = store_format_blob_path(store, digest);
    return files_rename(source, path) || fail_errno(err, "cannot write %s", path);
}

/* A large blob is written back while the rest is hashed, and then evicted from the page cache: consumers read
 * the task's own copy. */
static bool copy_and_hash(int source_fd, int destination_fd, off_t file_size, Digest *digest)
{
    if (store_clone_file(source_fd, destination_fd, file_size))
        return digest_hash_stream(destination_fd, -1, digest);
    Hasher *hasher = hasher_new();
    ssize_t size = 0;
    for (off_t offset = 0; (size = hasher_add_stream(hasher, source_fd, destination_fd,
                                                     WRITEBACK_CHUNK_SIZE)) == WRITEBACK_CHUNK_SIZE;
         offset += WRITEBACK_CHUNK_SIZE) {
        sync_file_range(destination_fd, offset, WRITEBACK_CHUNK_SIZE, SYNC_FILE_RANGE_WRITE);
        posix_fadvise(destination_fd, 0, offset + 1, POSIX_FADV_DONTNEED);
    }
    *digest = hasher_finish_digest(hasher);
    return size >= 0;
}

/* Writes `data`, or else the contents of `source_fd`, as a blob. */
static bool write_blob(const BlobOptions *options, const void *data, int source_fd, size_t size,
                       Digest *digest, GError **err)
{
    Store *store = options->store;
    g_autofree char *temp_path = store_create_temp_path(store);
    mode_t mode = BLOB_MODE & ~(options->mask | store->mask);
    int fd = open(temp_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    bool written = fd >= 0 && (source_fd < 0 ? fd_write_all(fd, data, size)
                                             : copy_and_hash(source_fd, fd, (off_t)size, digest));
    written = written && (!(options->flags & STORE_DURABLE) || fdatasync(fd) == 0);
    if (!written)
        fd_clear(&fd);
    else if (mode != BLOB_MODE)
        fchmod(fd, get_blob_mode(options, digest));
    if (!written || close(fd) != 0)
        error_set_errno(err, ERROR_SYSTEM, "cannot write to the store in %s", store->root);
    else if (rename_to_blob(store, temp_path, digest, err))
        return true;
    unlink(temp_path);
    return false;
}

static bool write_blob_from_memory(const BlobOptions *options, const void *data, size_t size, Digest *digest,
                                   GError **err)
{
    *digest = compute_digest(data, size);
    const Store *store = options->store;
    return (store_has_blob(store, digest) && store_verify_blob(store, digest, NULL) &&
            store_grant_access(store, &(FileDigest){CONTENT_FILE, *digest}, options->mask)) ||
           write_blob(options, data, -1, size, digest, err);
}

bool store_put_masked_bytes(Store *store, const void *data, size_t size, mode_t mask, Digest *digest,
                            GError **err)
{
    return write_blob_from_memory(&(BlobOptions){store, STORE_COPY, mask}, data, size, digest, err);
}

bool store_put_bytes(Store *store, const void *data, size_t size, Digest *digest, GError **err)
{
    return store_put_masked_bytes(store, data, size, MASK_PUBLIC, digest, err);
}

static mode_t get_own_mask(const Store *store, const char *path, const struct stat *status)
{
    return permissions_get_own_mask(store->inherits_acl ? NULL : path, status, store->group);
}

mode_t store_prepare_directory(const Store *store, const char *path, StoreFlags flags)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return MASK_OWNER_ONLY;
    bool is_shared = (status.st_mode & (S_ISGID | S_IRGRP | S_IXGRP)) == (S_ISGID | S_IRGRP | S_IXGRP);
    mode_t required = S_IRWXU | (is_shared && store->is_group_writable ? S_IWGRP : 0);
    if ((flags & STORE_OWNED) && (status.st_mode & required) != required)
        chmod(path, (status.st_mode & ALLPERMS) | required);
    return get_own_mask(store, path, &status);
}

/* A link's target may be shared with other files, so it is only read. */
static StoreFlags get_effective_flags(const PutContext *context, bool is_hard_link)
{
    return context->has_symlinks || is_hard_link ? context->flags & STORE_DURABLE : context->flags;
}

static mode_t get_symlink_target_mask(const PutContext *context, const char *path)
{
    return context->has_symlinks && g_file_test(path, G_FILE_TEST_IS_SYMLINK)
               ? permissions_get_copy_mask(path, context->store->root)
               : MASK_PUBLIC;
}

/* Adds the file's own mask to `*mask`. Of a directory, it sets only the kind and the mask. */
static bool put_file(PutContext *context, const char *path, FileDigest *content, mode_t *mask, GError **err)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return errno == EACCES ? fail_input_errno(err, "cannot read %s", path)
                               : fail_errno(err, "cannot read %s", path);
    *mask |= get_symlink_target_mask(context, path);
    if ((content->kind = get_content_kind(&status)) == CONTENT_DIRECTORY) {
        *mask |= store_prepare_directory(context->store, path, get_effective_flags(context, false));
        return true;
    }
    *mask |= get_own_mask(context->store, path, &status);
    if (status.st_nlink > 1)
        g_atomic_int_set(&context->has_hard_links, TRUE);
    const BlobOptions options = {context->store, get_effective_flags(context, status.st_nlink > 1), *mask};
    if (options.flags & STORE_CONSUME) {
        if (!digest_hash_stream(fd, -1, &content->digest) ||
            ((options.flags & STORE_DURABLE) && fdatasync(fd) != 0))
            return fail_errno(err, "cannot store %s", path);
        fchmod(fd, get_blob_mode(&options, &content->digest));
        return rename_to_blob(context->store, path, &content->digest, err);
    }
    if (options.flags & STORE_OWNED)
        file_state_backdate_mtime(fd);
    char data[SMALL_BLOB_BYTES];
    if (status.st_size < SMALL_BLOB_BYTES && pread(fd, data, sizeof data, 0) == status.st_size)
        return write_blob_from_memory(&options, data, (size_t)status.st_size, &content->digest, err);
    return write_blob(&options, NULL, fd, (size_t)status.st_size, &content->digest, err);
}

static bool put_tree_item(size_t index, void *user, GError **err)
{
    PutContext *context = user;
    if (context->contents[index].kind)
        return true;
    g_autofree char *path = g_strconcat(context->path, "/", context->paths->pdata[index], NULL);
    return put_file(context, path, &context->contents[index], &context->masks[index], err);
}

static bool is_descendant_path(const char *path, const char *directory)
{
    return g_str_has_prefix(path, directory) && path[strlen(directory)] == '/';
}

/* Handles the directories that have contents, in order, so that each path knows its parent's mask. */
static bool put_directories(PutContext *context, mode_t root_mask, GError **err)
{
    const char *const *paths = (const char *const *)context->paths->pdata;
    g_autofree guint *ancestors = g_new(guint, context->paths->len + 1);
    for (guint i = 0, depth = 0; i < context->paths->len; i++) {
        while (depth > 0 && !is_descendant_path(paths[i], paths[ancestors[depth - 1]]))
            depth--;
        context->masks[i] = depth > 0 ? context->masks[ancestors[depth - 1]] : root_mask;
        context->parent_masks[i] = context->masks[i];
        if (i + 1 == context->paths->len || !is_descendant_path(paths[i + 1], paths[i]))
            continue;
        if (!put_tree_item(i, context, err))
            return false;
        ancestors[depth++] = i;
    }
    return true;
}

static void append_mask(GByteArray *list, const char *name, const char *inner_path, mode_t mask)
{
    g_autofree char *path = g_strconcat(name, inner_path ? "/" : NULL, inner_path, NULL);
    entries_append(list, &(Entry){ENTRY_MASK, {.kind = (char)mask}, path});
}

/* A stored tree has no entry for a link, so one that cannot be followed would be lost without notice. */
static bool reject_symlink(const char *path, GError **err)
{
    g_autofree char *target = g_file_read_link(path, NULL);
    return fail(err, "%s is a symbolic link to %s, which %s; write a copy instead, or remove the link", path,
                target ? target : "?", access(path, F_OK) == 0 ? "contains the link" : "does not exist");
}

static bool put_tree(PutContext *context, mode_t mask, Entry *entry, GByteArray *list, GError **err)
{
    g_auto(TreeAnomalies) anomalies = {0};
    g_autoptr(GPtrArray) paths = tree_walk_paths(context->path, &anomalies, err);
    if (!paths)
        return false;
    if (anomalies.broken_symlink && (context->flags & STORE_LOSSLESS))
        return reject_symlink(anomalies.broken_symlink, err);
    g_autofree FileDigest *contents = g_new0(FileDigest, paths->len + 1);
    g_autofree mode_t *masks = g_new(mode_t, paths->len + 1), *parent_masks = g_new(mode_t, paths->len + 1);
    StoreFlags flags = context->flags;
    bool sync_all = (flags & STORE_DURABLE) && paths->len > STORE_MAX_INDIVIDUAL_SYNCS;
    context->flags = sync_all ? flags & ~STORE_DURABLE : flags;
    context->has_symlinks |= anomalies.has_special_files;
    context->paths = paths;
    context->contents = contents;
    context->masks = masks;
    context->parent_masks = parent_masks;
    if (!put_directories(context, mask, err) || !parallel_for_each(paths->len, put_tree_item, context, err))
        return false;
    g_autoptr(GByteArray) tree = g_byte_array_new();
    for (guint i = 0; i < paths->len; i++) {
        entries_append(tree, &(Entry){ENTRY_DEFAULT, contents[i], paths->pdata[i]});
        if (masks[i] != parent_masks[i])
            append_mask(list, entry->path, paths->pdata[i], masks[i]);
    }
    return (!sync_all || store_sync_blobs(context->store, err)) &&
           write_blob_from_memory(&(BlobOptions){context->store, flags, mask}, tree->data, tree->len,
                                  &entry->content.digest, err);
}

bool store_put_entry(Store *store, const char *path, StoreFlags flags, mode_t mask, Entry *entry,
                     GByteArray *list, GError **err)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return fail_errno(err, "cannot read %s", path);
    PutContext context = {
        .store = store, .flags = flags, .has_symlinks = S_ISLNK(status.st_mode), .path = path};
    if (context.has_symlinks && stat(path, &status) != 0)
        return reject_symlink(path, err);
    if (get_content_kind(&status) == CONTENT_OTHER)
        return fail(err, "%s is neither a regular file nor a directory", path);
    if (!(flags & STORE_OWNED))
        mask |= permissions_get_copy_mask(path, store->root);
    if (!put_file(&context, path, &entry->content, &mask, err))
        return false;
    guint start = list->len;
    if (mask != MASK_PUBLIC)
        append_mask(list, entry->path, NULL, mask);
    if (S_ISDIR(status.st_mode) && !put_tree(&context, mask, entry, list, err))
        return false;
    entries_append(list, entry);
    bool has_links = context.has_symlinks || context.has_hard_links;
    if (!has_links || !(flags & STORE_OWNED) || (flags & STORE_CONSUME))
        return true;
    return files_remove(path, err) && store_extract_content(store, &entry->content, path, err) &&
           output_list_apply_masks((EntryReader){list->data + start, list->len - start}, entry->path, path,
                                   err);
}

bool store_put_path(Store *store, const char *path, StoreFlags flags, FileDigest *content, GError **err)
{
    g_autoptr(GByteArray) list = g_byte_array_new();
    Entry entry = {.tag = ENTRY_DEFAULT, .path = "entry"};
    bool stored = store_put_entry(store, path, flags, MASK_PUBLIC, &entry, list, err);
    *content = entry.content;
    return stored;
}
