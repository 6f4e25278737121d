#include "executor/local/log_file.h"

#include "executor/secret_set.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct LogMasker {
    SecretSet *secrets;
    GString *pending; /* the end of the stream, while it is a prefix of a secret */
};

LogFile log_file_open(const Job *job, bool is_stderr)
{
    return (LogFile){.prefix = job->log_prefix,
                     .suffix = is_stderr ? ".err" : ".out",
                     .secrets = job->workflow_secrets.count ? job->workflow_secrets : job->secrets,
                     .fd = -1};
}

static void append_bytes(LogFile *log, const char *data, size_t size)
{
    if (log->fd < 0 && size > 0) {
        g_autofree char *path = g_strconcat(log->prefix, log->suffix, NULL);
        log->fd = files_create(path, O_APPEND);
    }
    if (size > 0 && (log->fd < 0 || !fd_write_all(log->fd, data, size)))
        log->error = errno;
}

static void flush_pending(LogFile *log, bool is_final)
{
    GString *pending = log->masker->pending;
    g_autoptr(GString) masked = g_string_sized_new(pending->len);
    size_t consumed =
        secret_set_mask_chunk(log->masker->secrets, pending->str, pending->len, is_final, masked);
    g_string_erase(pending, 0, (gssize)consumed);
    append_bytes(log, masked->str, masked->len);
}

void log_file_write(LogFile *log, const void *data, size_t size)
{
    if (log->secrets.count == 0 || size == 0) {
        append_bytes(log, data, size);
        return;
    }
    if (!log->masker) {
        log->masker = g_new(LogMasker, 1);
        *log->masker = (LogMasker){secret_set_new(log->secrets), g_string_new(NULL)};
    }
    g_string_append_len(log->masker->pending, data, (gssize)size);
    flush_pending(log, false);
}

bool log_file_read_pipe(LogFile *log, int pipe)
{
    char chunk[65536];
    ssize_t size = read(pipe, chunk, sizeof chunk);
    if (size > 0)
        log_file_write(log, chunk, (size_t)size);
    return size > 0;
}

bool log_file_close(LogFile *log)
{
    if (log->masker) {
        flush_pending(log, true);
        secret_set_free(log->masker->secrets);
        g_string_free(log->masker->pending, TRUE);
        g_clear_pointer(&log->masker, g_free);
    }
    bool was_written = log->fd >= 0;
    fd_clear(&log->fd);
    return was_written;
}
