#include "engine/events/session_writer.h"

#include "engine/cache/state_directory.h"
#include "engine/events/session_files.h"
#include "engine/events/session_reader.h"
#include "executor/lock_file.h"
#include "support/files.h"
#include "support/periodic.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { POLL_INTERVAL_US = 100000 };

struct SessionWriter {
    char *workflow_file;
    char *directory; /* NULL until it is published */
    int directory_fd, info_fd, messages_fd;
    GString *unpublished_messages;
    SessionStopCallback *on_stop;
    Periodic *poller;
    off_t stop_level; /* of the last request: 0 for none, 1, or 2 if forced; belongs to `poller` */
    gint is_watched;  /* atomic */
    bool is_detached;
};

SessionWriter *session_writer_new(const char *workflow_file, SessionStopCallback *on_stop)
{
    SessionWriter *session = g_new(SessionWriter, 1);
    *session = (SessionWriter){.workflow_file = g_strdup(workflow_file),
                               .directory_fd = -1,
                               .info_fd = -1,
                               .messages_fd = -1,
                               .unpublished_messages = g_string_new(NULL),
                               .on_stop = on_stop};
    return session;
}

/* A detached session keeps its lock until the process exits, since main() still has to print the error. */
void session_writer_free(SessionWriter *session)
{
    periodic_stop(session->poller);
    if (session->directory && !session->is_detached) {
        files_remove(session->directory, NULL);
        fd_clear(&session->info_fd);
    }
    fd_clear(&session->directory_fd);
    fd_clear(&session->messages_fd);
    g_string_free(session->unpublished_messages, TRUE);
    g_free(session->workflow_file);
    g_free(session->directory);
    g_free(session);
}

static int create_file(const SessionWriter *session, const char *name)
{
    return openat(session->directory_fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
}

/* The directory has a hidden name until it is locked, so that nobody takes it for an ended session. */
static bool create_files(SessionWriter *session, GError **err)
{
    g_autofree char *id = g_strdup_printf("%020" G_GINT64_FORMAT "-%d", g_get_real_time(), getpid());
    g_autofree char *hidden_directory = g_strconcat(SESSIONS_DIRECTORY "/.", id, NULL);
    session->directory = g_strconcat(SESSIONS_DIRECTORY "/", id, NULL);
    if (!files_create_directory(SESSIONS_DIRECTORY, err))
        return false;
    if (mkdir(hidden_directory, 0700) == 0 &&
        (session->directory_fd = open(hidden_directory, O_PATH | O_CLOEXEC)) >= 0 &&
        (session->info_fd = create_file(session, SESSION_INFO_FILE)) >= 0 &&
        (session->messages_fd = create_file(session, SESSION_MESSAGES_FILE)) >= 0 &&
        lock_file_try_acquire(session->info_fd, SESSION_LOCK_OWNER, LOCK_EXCLUSIVE) &&
        fd_write_all(session->info_fd, session->workflow_file, strlen(session->workflow_file) + 1) &&
        rename(hidden_directory, session->directory) == 0)
        return true;
    error_set_errno(err, ERROR_SYSTEM, "cannot create %s", session->directory);
    files_remove(hidden_directory, NULL);
    return false;
}

static void poll_requests(void *user)
{
    SessionWriter *session = user;
    g_atomic_int_set(&session->is_watched, lock_file_is_held(session->info_fd, SESSION_LOCK_WATCHER, 1));
    struct stat status;
    off_t level = fstatat(session->directory_fd, SESSION_STOP_FILE, &status, 0) != 0 ? 0
                  : status.st_size                                                   ? 2
                                                                                     : 1;
    if (level > session->stop_level)
        session->on_stop((session->stop_level = level) > 1);
}

/* A run in a terminal leaves its session only if it is killed. */
static void remove_ended_sessions(const char *workflow_file, bool includes_detached)
{
    g_autoptr(GPtrArray) sessions = session_reader_open_all(workflow_file);
    for (guint i = 0; i < sessions->len; i++) {
        const SessionReader *session = sessions->pdata[i];
        g_auto(Fd) output_fd = session_reader_open_output(session);
        if (!session_reader_is_active(session) && (includes_detached || output_fd < 0))
            files_remove(session->directory, NULL);
    }
}

void session_writer_publish(SessionWriter *session)
{
    if (session->directory || !create_files(session, NULL))
        return;
    remove_ended_sessions(session->workflow_file, false);
    session_writer_append_messages(session, session->unpublished_messages->str);
    session->poller = periodic_start("session", POLL_INTERVAL_US, poll_requests, session);
}

/* A caller that reads this process's pipes to their end would otherwise wait for the whole run. Every
 * descriptor that xpflow opens itself is close-on-exec. */
static void close_inherited_descriptors(void)
{
    g_autoptr(GPtrArray) names = files_list_directory("/proc/self/fd");
    for (guint i = 0; names && i < names->len; i++) {
        int fd = (int)g_ascii_strtoll(names->pdata[i], NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
}

int session_writer_detach(SessionWriter *session, GError **err)
{
    remove_ended_sessions(session->workflow_file, true);
    if (!state_directory_create(".", err) || !create_files(session, err))
        return -1;
    g_auto(Fd) input_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    g_auto(Fd) output_fd = create_file(session, SESSION_OUTPUT_FILE);
    fflush(NULL);
    int pid = input_fd < 0 || output_fd < 0 ? -1 : fork();
    session->is_detached = pid >= 0;
    if (pid < 0)
        error_set_errno(err, ERROR_SYSTEM, "cannot start the detached run");
    if (pid != 0) {
        fd_clear(&session->info_fd);
        return pid;
    }
    setsid();
    dup2(input_fd, STDIN_FILENO);
    dup2(output_fd, STDOUT_FILENO);
    dup2(session->messages_fd, STDERR_FILENO);
    close_inherited_descriptors();
    session->poller = periodic_start("session", POLL_INTERVAL_US, poll_requests, session);
    return 0;
}

char *session_writer_format_messages_path(const SessionWriter *session)
{
    return g_strconcat(session->directory, "/" SESSION_MESSAGES_FILE, NULL);
}

void session_writer_append_messages(SessionWriter *session, const char *text)
{
    if (!session->directory)
        g_string_append(session->unpublished_messages, text);
    else if (!session->is_detached)
        fd_write_all(session->messages_fd, text, strlen(text));
}

bool session_writer_is_watched(const SessionWriter *session)
{
    return g_atomic_int_get(&session->is_watched);
}

void session_writer_set_live_text(SessionWriter *session, const char *text)
{
    g_auto(Fd) fd = create_file(session, SESSION_LIVE_FILE ".new");
    if (fd >= 0 && fd_write_all(fd, text, strlen(text)))
        renameat(session->directory_fd, SESSION_LIVE_FILE ".new", session->directory_fd, SESSION_LIVE_FILE);
}

void session_writer_record_exit(SessionWriter *session, int status, const GError *error)
{
    g_autofree char *message = g_strconcat(error ? error->message : NULL, "\n", NULL);
    if (error)
        session_writer_append_messages(session, message);
    if (session->info_fd >= 0)
        dprintf(session->info_fd, "%d", error ? error_get_exit_status(error) : status);
}
