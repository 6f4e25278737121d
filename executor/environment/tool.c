#include "executor/environment/tool.h"

#include "support/files.h"
#include "support/units.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_INTERVAL_MS = 50,
    PROGRESS_INTERVAL_US = 3 * G_USEC_PER_SEC,
    SILENT_PROGRESS_INTERVAL_US = 30 * G_USEC_PER_SEC,
    MAX_TAIL_BYTES = 3000,
    MAX_PROGRESS_LENGTH = 120,
};

typedef struct {
    const ToolContext *context;
    GString *tail; /* the end of the tool's messages */
    gint64 start_time, notice_time;
    bool has_new_output;
} ToolProgress;

char *remove_url_credentials(const char *text)
{
    g_autoptr(GRegex) credentials =
        g_regex_new("(https?://)(?:[^/@\\s]*@)?([^/\\s]*)(?:/t/[^/\\s]+(?=/))?", G_REGEX_RAW, 0, NULL);
    return g_regex_replace(credentials, text, -1, 0, "\\1\\2", 0, NULL);
}

char *clean_tool_output(const char *text)
{
    g_autoptr(GRegex) escapes = g_regex_new("\\x1b\\[[0-9;?]*[A-Za-z]|\\x08", G_REGEX_RAW, 0, NULL);
    g_autofree char *plain = g_regex_replace_literal(escapes, text, -1, 0, "", 0, NULL);
    g_autofree char *masked = remove_url_credentials(plain);
    return g_strstrip(g_strdelimit(g_utf8_make_valid(masked, -1), "\r", '\n'));
}

static void report_progress(ToolProgress *progress)
{
    gint64 now = g_get_monotonic_time();
    if (now - progress->notice_time <
        (progress->has_new_output ? PROGRESS_INTERVAL_US : SILENT_PROGRESS_INTERVAL_US))
        return;
    g_autofree char *text = clean_tool_output(progress->tail->str);
    char *line = g_strchug(strrchr(text, '\n') ? strrchr(text, '\n') : text);
    if (g_utf8_strlen(line, -1) > MAX_PROGRESS_LENGTH)
        *g_utf8_offset_to_pointer(line, MAX_PROGRESS_LENGTH) = '\0';
    gint64 seconds = (now - progress->start_time) / G_USEC_PER_SEC;
    g_autofree char *elapsed = format_duration((double)seconds);
    listener_report_notice(progress->context->listener, "%s, %s: %s", progress->context->label, elapsed,
                           *line ? line : "in progress");
    progress->notice_time = now;
    progress->has_new_output = false;
}

/* Returns false at the end of the stream. */
static bool read_messages(ToolProgress *progress, int fd)
{
    char chunk[4096];
    ssize_t size = 0;
    while ((size = read(fd, chunk, sizeof chunk)) > 0) {
        GString *tail = g_string_append_len(progress->tail, chunk, size);
        /* Whole lines are dropped, as part of a URL would not be recognized as having a password. */
        const char *end =
            tail->len > MAX_TAIL_BYTES ? strpbrk(tail->str + tail->len - MAX_TAIL_BYTES, "\r\n") : NULL;
        if (end)
            g_string_erase(tail, 0, end - tail->str + 1);
        progress->has_new_output = true;
    }
    return size < 0;
}

static void set_up_child(gpointer data)
{
    const ToolContext *context = data;
    sigset_t no_signals;
    sigemptyset(&no_signals);
    sigprocmask(SIG_SETMASK, &no_signals, NULL);
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (context->lock_fd > 0)
        fcntl(context->lock_fd, F_SETFD, 0);
}

static GStrv build_variables(const ToolCommand *command)
{
    GStrv variables = command->clears_variables ? g_new0(char *, 1) : g_get_environ();
    for (const char *const *name = STRINGS("XPFLOW_TOKEN", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV"); *name;
         name++)
        variables = g_environ_unsetenv(variables, *name);
    for (const char *const *variable = command->variables; variable && *variable; variable++) {
        g_auto(GStrv) parts = g_strsplit(*variable, "=", 2);
        variables = parts[1] ? g_environ_setenv(variables, parts[0], parts[1], TRUE)
                             : g_environ_unsetenv(variables, parts[0]);
    }
    return variables;
}

static bool wait_for_tool(ToolProgress *progress, GPid child, int message_fd, int *status, GError **err)
{
    struct pollfd messages = {.fd = message_fd, .events = POLLIN};
    for (int timeout_ms = POLL_INTERVAL_MS; waitpid(child, status, WNOHANG) == 0;) {
        if (!listener_check_cancellation(progress->context->listener, err)) {
            kill(-child, SIGKILL);
            TEMP_FAILURE_RETRY(waitpid(child, status, 0));
            return false;
        }
        if (poll(&messages, 1, timeout_ms) > 0 && !read_messages(progress, message_fd)) {
            messages.fd = -1;
            timeout_ms = 1; /* the tool is exiting */
        }
        report_progress(progress);
    }
    read_messages(progress, message_fd);
    return true;
}

static bool append_file_contents(int fd, GString *output, GError **err)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    size_t size = 0;
    g_autofree char *text = files_read(path, &size, err);
    return text && g_string_append_len(output, text, (gssize)size);
}

bool tool_run_command(const ToolContext *context, const ToolCommand *command, GError **err)
{
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        return fail_errno(err, "cannot start %s", command->arguments[0]);
    g_auto(Fd) reader = pipe_fds[0];
    g_auto(Fd) writer = pipe_fds[1];
    g_auto(Fd) output_fd = command->output ? memfd_create("output", MFD_CLOEXEC) : -1;
    g_auto(GStrv) variables = build_variables(command);
    g_autoptr(GError) error = NULL;
    GPid child = 0;
    if (!g_spawn_async_with_fds(command->directory, (char **)command->arguments, variables,
                                G_SPAWN_DO_NOT_REAP_CHILD, set_up_child, (gpointer)context, &child, -1,
                                command->output ? output_fd : writer, writer, &error))
        return fail_with_code(err, ERROR_SYSTEM, "%s", error->message);
    fd_clear(&writer);
    g_unix_set_fd_nonblocking(reader, TRUE, NULL);
    g_autoptr(GString) tail = g_string_new(NULL);
    ToolProgress progress = {context, tail, g_get_monotonic_time(), g_get_monotonic_time(), false};
    int status = -1; /* if waitpid() fails, so does the command */
    if (!wait_for_tool(&progress, child, reader, &status, err) ||
        (command->output && !append_file_contents(output_fd, command->output, err)))
        return false;
    if (status == 0)
        return true;
    g_autofree char *name = g_path_get_basename(command->arguments[0]);
    g_autofree char *messages = clean_tool_output(tail->str);
    return fail_with_code(err, ERROR_TASK, "%s %s %d%s%s", name,
                          WIFEXITED(status) ? "exited with status" : "was killed by signal",
                          WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), *messages ? ":\n" : "",
                          messages);
}
