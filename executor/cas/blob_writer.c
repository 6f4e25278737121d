#include "executor/cas/blob_writer.h"

#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* For less than this, a partial file saves nothing. */
enum { MIN_PARTIAL_SIZE = 1 << 20 };

struct BlobWriter {
    Digest expected;
    char *temp_path, *destination;
    int fd;
    int saved_errno; /* the first errno */
    Hasher *hasher;  /* NULL once it is finished */
    uint64_t size;
    mode_t final_mode; /* 0 if the file was created with its mode */
    bool has_expected_digest, is_resumable;
};

bool report_digest_mismatch(const Digest *expected, GError **err)
{
    return fail(err, "the bytes sent as the blob %s do not have that digest",
                digest_format_hex(expected).text);
}

/* The previous holder of the lock may have renamed or removed the file. */
static bool lock_partial_file(int fd, const char *path)
{
    struct stat status, path_status;
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 && fstat(fd, &status) == 0 &&
           lstat(path, &path_status) == 0 && status.st_ino == path_status.st_ino && S_ISREG(status.st_mode) &&
           status.st_uid == geteuid() && status.st_nlink == 1;
}

static bool resume_partial_file(BlobWriter *blob_writer, const BlobWriterOptions *options)
{
    g_auto(Fd) fd =
        open(options->partial_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, options->mode | S_IWUSR);
    struct stat status;
    if (fd < 0 || !lock_partial_file(fd, options->partial_path) || fstat(fd, &status) != 0)
        return false;
    ssize_t size = status.st_size ? hasher_add_stream(blob_writer->hasher, fd, -1, SIZE_MAX) : 0;
    blob_writer->saved_errno = size < 0 ? errno : 0;
    blob_writer->size = (uint64_t)MAX(size, 0);
    blob_writer->final_mode = status.st_mode & options->mode;
    blob_writer->fd = g_steal_fd(&fd);
    return true;
}

BlobWriter *blob_writer_open(const BlobWriterOptions *options)
{
    BlobWriter *blob_writer = g_new(BlobWriter, 1);
    *blob_writer = (BlobWriter){.expected = options->expected ? *options->expected : (Digest){{0}},
                                .has_expected_digest = options->expected,
                                .destination = g_strdup(options->destination),
                                .hasher = hasher_new()};
    blob_writer->is_resumable = options->partial_path && resume_partial_file(blob_writer, options);
    blob_writer->temp_path = g_strdup(blob_writer->is_resumable ? options->partial_path : options->temp_path);
    if (!blob_writer->is_resumable) {
        blob_writer->fd = open(options->temp_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, options->mode);
        blob_writer->saved_errno = blob_writer->fd < 0 ? errno : 0;
    }
    if (options->ignores_umask)
        blob_writer->final_mode = options->mode;
    return blob_writer;
}

BlobWriter *blob_writer_new(Store *store, const Digest *expected, mode_t mask)
{
    g_autofree char *temp_path = store_create_temp_path(store);
    g_autofree char *destination = store_format_blob_path(store, expected);
    return blob_writer_open(&(BlobWriterOptions){expected, destination, temp_path, .mode = 0444 & ~mask});
}

uint64_t blob_writer_get_size(const BlobWriter *blob_writer)
{
    return blob_writer->size;
}

bool blob_writer_write(BlobWriter *blob_writer, const void *data, size_t size)
{
    hasher_add_bytes(blob_writer->hasher, data, size);
    blob_writer->size += size;
    if (!blob_writer->saved_errno && !fd_write_all(blob_writer->fd, data, size))
        blob_writer->saved_errno = errno;
    return !blob_writer->saved_errno;
}

/* Closing a duplicate reports a delayed write error, and keeps the lock until after the rename. */
static bool flush_file(const BlobWriter *blob_writer, bool is_durable)
{
    int fd = blob_writer->fd;
    return (!is_durable || fdatasync(fd) == 0) && close(fcntl(fd, F_DUPFD_CLOEXEC, 0)) == 0;
}

bool blob_writer_commit(BlobWriter *blob_writer, bool is_durable, GError **err)
{
    Digest actual = hasher_finish_digest(g_steal_pointer(&blob_writer->hasher));
    blob_writer->is_resumable = false;
    errno = blob_writer->saved_errno;
    if (errno == 0 && blob_writer->has_expected_digest && !digest_equal(&actual, &blob_writer->expected))
        return report_digest_mismatch(&blob_writer->expected, err);
    if (blob_writer->saved_errno || !flush_file(blob_writer, is_durable))
        return fail_errno(err, "cannot write %s", blob_writer->destination);
    if (blob_writer->final_mode)
        fchmod(blob_writer->fd, blob_writer->final_mode);
    if (!files_rename(blob_writer->temp_path, blob_writer->destination))
        return fail_errno(err, "cannot write %s", blob_writer->destination);
    fd_clear(&blob_writer->fd);
    return true;
}

void blob_writer_free(BlobWriter *blob_writer)
{
    if (!blob_writer)
        return;
    if (blob_writer->fd >= 0 && !(blob_writer->is_resumable && blob_writer->size >= MIN_PARTIAL_SIZE))
        unlink(blob_writer->temp_path);
    fd_clear(&blob_writer->fd);
    g_free(blob_writer->hasher);
    g_free(blob_writer->temp_path);
    g_free(blob_writer->destination);
    g_free(blob_writer);
}
