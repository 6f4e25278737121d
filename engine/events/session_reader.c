#include "engine/events/session_reader.h"

#include "engine/events/session_files.h"
#include "executor/lock_file.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { CHUNK_SIZE = 1 << 16, MAX_INFO_SIZE = PATH_MAX + 16 };

static void free_session(gpointer data)
{
    SessionReader *session = data;
    fd_clear(&session->info_fd);
    fd_clear(&session->messages_fd);
    g_free(session->directory);
    g_free(session->workflow_file);
    g_free(session);
}

static char *build_path(const SessionReader *session, const char *name)
{
    return g_build_filename(session->directory, name, NULL);
}

static int open_file(const SessionReader *session, const char *name)
{
    g_autofree char *path = build_path(session, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* The result ends in two NULs. */
static char *read_info(const SessionReader *session)
{
    char *info = g_malloc0(MAX_INFO_SIZE + 2);
    if (pread(session->info_fd, info, MAX_INFO_SIZE, 0) < 0)
        *info = '\0';
    return info;
}

GPtrArray *session_reader_open_all(const char *workflow_file)
{
    GPtrArray *sessions = g_ptr_array_new_with_free_func(free_session);
    g_autoptr(GPtrArray) names = files_list_directory(SESSIONS_DIRECTORY);
    for (guint i = 0; names && i < names->len; i++) {
        SessionReader *session = g_new(SessionReader, 1);
        session->directory = g_build_filename(SESSIONS_DIRECTORY, names->pdata[i], NULL);
        session->info_fd = open_file(session, SESSION_INFO_FILE);
        session->messages_fd = open_file(session, SESSION_MESSAGES_FILE);
        session->workflow_file = read_info(session);
        if (*(const char *)names->pdata[i] != '.' && *session->workflow_file &&
            (!workflow_file || g_str_equal(session->workflow_file, workflow_file)))
            g_ptr_array_add(sessions, session);
        else
            free_session(session);
    }
    return sessions;
}

bool session_reader_is_active(const SessionReader *session)
{
    return lock_file_is_held(session->info_fd, SESSION_LOCK_OWNER, 1);
}

int session_reader_get_exit_status(const SessionReader *session)
{
    g_autofree char *info = read_info(session);
    guint64 status = 0;
    return g_ascii_string_to_unsigned(info + strlen(info) + 1, 10, 0, UINT8_MAX, &status, NULL) ? (int)status
                                                                                                : -1;
}

bool session_reader_was_cancelled(const SessionReader *session)
{
    g_autofree char *path = build_path(session, SESSION_STOP_FILE);
    return access(path, F_OK) == 0;
}

bool session_reader_request_stop(const SessionReader *session, bool is_forced, GError **err)
{
    g_autofree char *path = build_path(session, SESSION_STOP_FILE);
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return (fd >= 0 && fd_write_all(fd, "!", is_forced)) || errno == ENOENT /* the run has ended */ ||
           fail_errno(err, "cannot write %s", path);
}

void session_reader_start_watching(const SessionReader *session)
{
    g_autofree char *path = build_path(session, SESSION_LIVE_FILE);
    if (!lock_file_is_held(session->info_fd, SESSION_LOCK_WATCHER, 1))
        unlink(path); /* it is from an earlier watcher's time */
    lock_file_try_acquire(session->info_fd, SESSION_LOCK_WATCHER, LOCK_SHARED);
}

char *session_reader_read_live_text(const SessionReader *session)
{
    g_autofree char *path = build_path(session, SESSION_LIVE_FILE);
    return files_read(path, NULL, NULL);
}

bool session_reader_read_messages(const SessionReader *session, GString *out)
{
    char chunk[CHUNK_SIZE];
    ssize_t size = read(session->messages_fd, chunk, sizeof chunk);
    if (size <= 0)
        return false;
    const char *newline = memrchr(chunk, '\n', (size_t)size);
    ssize_t used_size = newline ? newline + 1 - chunk : size == sizeof chunk ? size : 0;
    lseek(session->messages_fd, used_size - size, SEEK_CUR);
    g_string_append_len(out, chunk, used_size);
    return used_size > 0;
}

int session_reader_open_output(const SessionReader *session)
{
    return open_file(session, SESSION_OUTPUT_FILE);
}
