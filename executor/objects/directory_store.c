#include "executor/objects/directory_store.h"

#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEMP_DIRECTORY "tmp"

/* A smaller object that a power failure damages is detected by its reader, and is cheap to push again. */
enum { MIN_DURABLE_SIZE = 1 << 20, CHUNK_SIZE = 64 << 10 };

typedef struct {
    ObjectStore base;
    char *root;
} DirectoryStore;

static char *get_object_path(const ObjectStore *store, const char *key)
{
    return g_strconcat(((const DirectoryStore *)store)->root, "/", key, NULL);
}

static char *format_unique_path(const char *directory)
{
    return g_strdup_printf("%s/.%08x%08x", directory, g_random_int(), g_random_int());
}

static char *format_partial_path(const ObjectStore *store, const Digest *digest)
{
    return g_strdup_printf("%s/" TEMP_DIRECTORY "/%s.%u", ((const DirectoryStore *)store)->root,
                           digest_format_hex(digest).text, (unsigned)geteuid());
}

/* A root that does not exist may be a file system that is not mounted. */
static ObjectStatus report_open_failure(const ObjectStore *store, const char *path, GError **err)
{
    const char *root = ((const DirectoryStore *)store)->root;
    bool is_missing = errno == ENOENT;
    if (is_missing && access(root, F_OK) == 0)
        return OBJECT_MISSING;
    error_set_errno(err, ERROR_SYSTEM, "cannot read %s", is_missing ? root : path);
    return OBJECT_FAILED;
}

ObjectStatus directory_store_open_object(ObjectStore *store, const char *key, int *fd, uint64_t *size,
                                         GError **err)
{
    g_autofree char *path = get_object_path(store, key);
    g_auto(Fd) opened = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (opened < 0 || fstat(opened, &status) != 0)
        return errno == ELOOP ? OBJECT_MISSING : report_open_failure(store, path, err);
    if (!S_ISREG(status.st_mode))
        return OBJECT_MISSING;
    fcntl(opened, F_SETFL, 0);
    *fd = g_steal_fd(&opened);
    *size = (uint64_t)status.st_size;
    return OBJECT_FOUND;
}

/* Passes the rest of `fd` to `sink`, and counts the bytes in `counter`. */
static bool copy_to_sink(const ObjectStore *store, int fd, const ObjectSink *sink,
                         atomic_uint_fast64_t *counter)
{
    char chunk[CHUNK_SIZE];
    for (uint64_t offset = sink->offset; !store->state->is_cancelled;) {
        ssize_t size = TEMP_FAILURE_RETRY(pread(fd, chunk, sizeof chunk, (off_t)offset));
        if (size <= 0 || !sink->write(sink->user, chunk, (size_t)size))
            return size >= 0;
        offset += (uint64_t)size;
        *counter += (uint64_t)size;
    }
    errno = ECANCELED;
    return false;
}

static ObjectStatus get_object(ObjectStore *store, const char *key, const ObjectSink *sink, GError **err)
{
    g_auto(Fd) fd = -1;
    ObjectStatus status = directory_store_open_object(store, key, &fd, &(uint64_t){0}, err);
    if (status != OBJECT_FOUND || copy_to_sink(store, fd, sink, &store->state->received_bytes))
        return status;
    error_set_errno(err, ERROR_SYSTEM, "cannot read %s/%s", ((DirectoryStore *)store)->root, key);
    return OBJECT_FAILED;
}

static ObjectStatus get_size(ObjectStore *store, const char *key, uint64_t *size, GError **err)
{
    g_auto(Fd) fd = -1;
    return directory_store_open_object(store, key, &fd, size, err);
}

/* The directory is renamed into place, so that no other user finds it with the mode that the umask gave it.
 * It is not sticky, since users replace each other's entries. */
static bool create_shared_directory(const char *path, const struct stat *root_status)
{
    if (access(path, F_OK) == 0)
        return true;
    g_autofree char *parent = g_path_get_dirname(path), *temp_path = format_unique_path(parent);
    if (!create_shared_directory(parent, root_status) || mkdir(temp_path, S_IRWXU) != 0)
        return false;
    bool has_group = chown(temp_path, (uid_t)-1, root_status->st_gid) == 0;
    chmod(temp_path, (root_status->st_mode & ACCESSPERMS) | (has_group ? S_ISGID : 0));
    if (rename(temp_path, path) == 0)
        return true;
    rmdir(temp_path);
    return access(path, F_OK) == 0;
}

BlobWriter *directory_store_open_writer(ObjectStore *store, const char *key, const Digest *digest,
                                        GError **err)
{
    const char *root = ((DirectoryStore *)store)->root;
    g_autofree char *path = get_object_path(store, key), *parent = g_path_get_dirname(path);
    g_autofree char *temp_directory = get_object_path(store, TEMP_DIRECTORY);
    struct stat root_status;
    if (stat(root, &root_status) != 0 && !files_create_directory(root, err))
        return NULL;
    if (stat(root, &root_status) != 0 || !create_shared_directory(temp_directory, &root_status) ||
        !create_shared_directory(parent, &root_status)) {
        error_set_errno(err, ERROR_SYSTEM, "cannot create a directory in %s", root);
        return NULL;
    }
    g_autofree char *temp_path = format_unique_path(temp_directory);
    g_autofree char *partial_path = digest ? format_partial_path(store, digest) : NULL;
    return blob_writer_open(&(BlobWriterOptions){digest, path, temp_path, partial_path,
                                                 .mode = S_IRUSR | S_IWUSR | (root_status.st_mode & 0044),
                                                 .ignores_umask = true});
}

bool directory_store_commit_writer(BlobWriter *writer, GError **err)
{
    return blob_writer_commit(writer, blob_writer_get_size(writer) >= MIN_DURABLE_SIZE, err);
}

uint64_t directory_store_get_partial_size(ObjectStore *store, const Digest *digest)
{
    g_autofree char *path = format_partial_path(store, digest);
    struct stat status;
    return lstat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static bool put_object(ObjectStore *store, const char *key, const ObjectBody *body, GError **err)
{
    g_autoptr(BlobWriter) writer = directory_store_open_writer(store, key, body->digest, err);
    if (!writer)
        return false;
    uint64_t offset = MIN(blob_writer_get_size(writer), body->size);
    if (body->bytes && offset < body->size) {
        blob_writer_write(writer, (const char *)g_bytes_get_data(body->bytes, NULL) + offset,
                          body->size - offset);
        store->state->sent_bytes += body->size - offset;
    }
    ObjectSink sink = create_blob_sink(writer);
    if (!body->bytes && !copy_to_sink(store, body->fd, &sink, &store->state->sent_bytes))
        return fail_errno(err, "cannot read the contents of %s", key);
    /* A failed commit removes the partial file, which may have been damaged. */
    if (directory_store_commit_writer(writer, offset > 0 ? NULL : err))
        return true;
    g_clear_pointer(&writer, blob_writer_free);
    return offset > 0 && put_object(store, key, &(ObjectBody){body->bytes, body->fd, body->size, NULL}, err);
}

static double get_modification_time(const struct stat *status)
{
    return (double)status->st_mtim.tv_sec + (double)status->st_mtim.tv_nsec / 1e9;
}

static bool list_objects(ObjectStore *store, const char *prefix, ObjectCallback *callback, void *user,
                         GError **err)
{
    g_autofree char *directory = get_object_path(store, prefix);
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    if (!names)
        return report_open_failure(store, directory, err) == OBJECT_MISSING;
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *key = g_strconcat(prefix, names->pdata[i], NULL);
        g_autofree char *path = get_object_path(store, key), *inner_prefix = g_strconcat(key, "/", NULL);
        struct stat status;
        if (lstat(path, &status) != 0)
            continue;
        if (S_ISREG(status.st_mode) && object_key_is_valid(key))
            callback(&(ObjectInfo){key, (uint64_t)status.st_size, get_modification_time(&status)}, user);
        else if (S_ISDIR(status.st_mode) && object_prefix_is_valid(inner_prefix) &&
                 !list_objects(store, inner_prefix, callback, user, err))
            return false;
    }
    return true;
}

static bool delete_object(ObjectStore *store, const char *key, GError **err)
{
    g_autofree char *path = get_object_path(store, key), *parent = g_path_get_dirname(path);
    if (unlink(path) != 0 && errno != ENOENT)
        return fail_errno(err, "cannot delete %s", path);
    if (strchr(key, '/') != strrchr(key, '/'))
        rmdir(parent); /* if it is empty */
    return true;
}

static bool delete_partial_uploads(ObjectStore *store, double end_time, GError **err)
{
    g_autofree char *directory = get_object_path(store, TEMP_DIRECTORY);
    g_autoptr(GPtrArray) names =
        g_file_test(directory, G_FILE_TEST_IS_SYMLINK) ? NULL : files_list_directory(directory);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        struct stat status;
        if (g_regex_match_simple("^(\\.[0-9a-f]{16}|[0-9a-f]{64}\\.\\d+)$", names->pdata[i], 0, 0) &&
            lstat(path, &status) == 0 && get_modification_time(&status) < end_time && unlink(path) != 0 &&
            errno != ENOENT)
            return fail_errno(err, "cannot delete %s", path);
    }
    return true;
}

static void destroy_store(ObjectStore *store)
{
    g_free(((DirectoryStore *)store)->root);
    g_free(store);
}

ObjectStore *directory_store_open(const char *url, TransferState *state, GError **err)
{
    static const ObjectStoreOps ops = {
        get_object, get_size, put_object, list_objects, delete_object, delete_partial_uploads, destroy_store};
    char *root = is_url(url) ? g_filename_from_uri(url, NULL, NULL) : g_strdup(url);
    if (!root) {
        error_set(err, ERROR_INPUT, "'%s' is not a URL such as file:///DIRECTORY", url);
        return NULL;
    }
    return g_memdup2(&(DirectoryStore){{&ops, state}, root}, sizeof(DirectoryStore));
}
