#include "executor/cas/file_state.h"
#include "executor/cas/store_internal.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>
#include <unistd.h>

Store *store_open(const char *root)
{
    Store *store = g_new0(Store, 1);
    store->root = g_strdup(root);
    store->temp_directory = g_build_filename(root, "scratch", NULL);
    store->process_nonce = g_random_int();
    g_autofree char *parent = g_path_get_dirname(root);
    store->group = permissions_get_creation_group(parent);
    store->inherits_acl = getxattr(parent, "system.posix_acl_default", NULL, 0) > 0;
    store->is_group_writable = files_is_shared_directory(parent);
    return store;
}

void store_close(Store *store)
{
    if (!store)
        return;
    g_free(store->root);
    g_free(store->temp_directory);
    g_free(store);
}

void store_add_mask(Store *store, mode_t mask)
{
    store->mask |= mask;
}

char *store_format_blob_path(const Store *store, const Digest *digest)
{
    DigestHex hex = digest_format_hex(digest);
    const char shard[] = {'/', hex.text[0], hex.text[1], '/', '\0'};
    return g_strconcat(store->root, shard, hex.text + 2, NULL);
}

char *store_create_temp_path(Store *store)
{
    if (g_atomic_int_get(&store->temp_file_count) == 0)
        files_create_directory(store->temp_directory, NULL);
    return g_strdup_printf("%s/%08x-%d", store->temp_directory, store->process_nonce,
                           g_atomic_int_add(&store->temp_file_count, 1));
}

void store_remove_temp_files(Store *store)
{
    files_remove(store->temp_directory, NULL);
    g_atomic_int_set(&store->temp_file_count, 0);
}

GArray *store_list_blobs(const Store *store)
{
    GArray *digests = digest_array_new();
    g_autoptr(GPtrArray) shards = files_list_directory(store->root);
    for (guint i = 0; shards && i < shards->len; i++) {
        g_autofree char *shard = g_build_filename(store->root, shards->pdata[i], NULL);
        g_autoptr(GPtrArray) names = files_list_directory(shard);
        for (guint k = 0; names && k < names->len; k++) {
            g_autofree char *hex = g_strconcat(shards->pdata[i], names->pdata[k], NULL);
            Digest digest;
            if (digest_parse_hex(hex, &digest))
                g_array_append_val(digests, digest);
        }
    }
    return digests;
}

bool store_has_blob(const Store *store, const Digest *digest)
{
    g_autofree char *path = store_format_blob_path(store, digest);
    return access(path, R_OK) == 0;
}

bool store_has_content(const Store *store, const FileDigest *content)
{
    if (content->kind != CONTENT_DIRECTORY)
        return store_has_blob(store, &content->digest);
    g_autoptr(GBytes) tree = store_get_bytes(store, &content->digest, NULL);
    Entry entry;
    for (EntryReader reader = entry_reader_open(tree); entry_reader_next(&reader, &entry);)
        if (file_digest_is_file(&entry.content) && !store_has_blob(store, &entry.content.digest))
            return false;
    return tree;
}

bool store_clone_file(int source_fd, int destination_fd, off_t size)
{
    return size > SMALL_BLOB_BYTES && ioctl(destination_fd, FICLONE, source_fd) == 0;
}

static bool copy_blob_and_hash(int source_fd, int destination_fd, off_t size, Digest *digest)
{
    return store_clone_file(source_fd, destination_fd, size)
               ? digest_hash_stream(destination_fd, -1, digest)
               : digest_hash_stream(source_fd, destination_fd, digest);
}

bool store_grant_access(const Store *store, const FileDigest *content, mode_t mask)
{
    g_autofree char *path = store_format_blob_path(store, &content->digest);
    mode_t required = BLOB_MODE & ~(mask | store->mask);
    struct stat status;
    return stat(path, &status) == 0 && ((status.st_mode & required) == required ||
                                        chmod(path, (status.st_mode & BLOB_MODE) | required) == 0);
}

bool store_sync_blobs(const Store *store, GError **err)
{
    g_auto(Fd) root = open(store->root, O_RDONLY | O_CLOEXEC);
    return root < 0 || syncfs(root) == 0 || fail_errno(err, "cannot write to the store in %s", store->root);
}

static int open_blob(const char *path, GError **err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(err, errno == ENOENT || errno == EACCES ? ERROR_TRANSIENT : ERROR_SYSTEM,
                        "cannot read the blob %s", path);
    return fd;
}

static bool verify_digest(const char *path, const Digest *actual, const Digest *expected, GError **err)
{
    if (digest_equal(actual, expected))
        return true;
    unlink(path);
    return fail_with_code(err, ERROR_TRANSIENT, "the blob %s was corrupt, and has been removed", path);
}

bool store_verify_blob(const Store *store, const Digest *digest, GError **err)
{
    g_autofree char *path = store_format_blob_path(store, digest);
    g_auto(Fd) fd = open_blob(path, err);
    Digest actual;
    return fd >= 0 && (digest_hash_stream(fd, -1, &actual) || fail_errno(err, "cannot read %s", path)) &&
           verify_digest(path, &actual, digest, err);
}

GBytes *store_get_bytes(const Store *store, const Digest *digest, GError **err)
{
    g_autofree char *path = store_format_blob_path(store, digest);
    g_auto(Fd) fd = open_blob(path, err);
    size_t size = 0;
    g_autofree char *data = fd < 0 ? NULL : files_read(path, &size, err);
    Digest actual = compute_digest(data, size);
    return data && verify_digest(path, &actual, digest, err) ? g_bytes_new_take(g_steal_pointer(&data), size)
                                                             : NULL;
}

/* The mask for a copy at `path` of the file `blob`. */
static mode_t get_extraction_mask(const Store *store, const char *blob, const struct stat *blob_status,
                                  const char *path)
{
    mode_t mask = permissions_get_own_mask(NULL, blob_status, blob_status->st_gid);
    if (mask != MASK_GROUP_ONLY)
        return mask;
    g_autofree char *directory = g_path_get_dirname(path);
    if (store->inherits_acl && permissions_have_equal_default_acls(store->root, directory))
        return mask;
    return permissions_get_own_mask(blob, blob_status, permissions_get_creation_group(directory));
}

static bool extract_file(const Store *store, const FileDigest *content, const char *path, GError **err)
{
    g_autofree char *blob = store_format_blob_path(store, &content->digest);
    g_auto(Fd) source_fd = open_blob(blob, err);
    if (source_fd < 0)
        return false;
    struct stat status;
    if (fstat(source_fd, &status) != 0)
        return fail_errno(err, "cannot read the blob %s", blob);
    mode_t mode = (content->kind == CONTENT_EXECUTABLE ? 0777 : 0666) &
                  ~get_extraction_mask(store, blob, &status, path);
    int destination_fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    Digest actual;
    if (destination_fd < 0 || !copy_blob_and_hash(source_fd, destination_fd, status.st_size, &actual)) {
        fd_clear(&destination_fd);
        return fail_errno(err, "cannot write %s", path);
    }
    file_state_backdate_mtime(destination_fd);
    return (close(destination_fd) == 0 || fail_errno(err, "cannot write %s", path)) &&
           verify_digest(blob, &actual, &content->digest, err);
}

bool store_extract_content(const Store *store, const FileDigest *content, const char *path, GError **err)
{
    if (content->kind != CONTENT_DIRECTORY)
        return extract_file(store, content, path, err);
    g_autoptr(GBytes) tree = store_get_bytes(store, &content->digest, err);
    if (!tree || !files_create_directory(path, err))
        return false;
    g_autofree char *blob = store_format_blob_path(store, &content->digest);
    struct stat status;
    if (stat(blob, &status) != 0 ||
        !permissions_apply_mask(path, get_extraction_mask(store, blob, &status, path)))
        return fail_errno(err, "cannot set the permissions of %s", path);
    Entry entry;
    EntryReader reader = entry_reader_open(tree);
    while (entry_reader_next(&reader, &entry)) {
        if (!is_safe_relative_path(entry.path))
            return fail(err, "the stored directory for %s has an entry with a path outside it", path);
        g_autofree char *entry_path = g_strconcat(path, "/", entry.path, NULL);
        if (entry.content.kind == CONTENT_DIRECTORY ? !files_create_directory(entry_path, err)
                                                    : !extract_file(store, &entry.content, entry_path, err))
            return false;
    }
    return reader.remaining_size == 0 || fail(err, "the stored directory for %s is malformed", path);
}
