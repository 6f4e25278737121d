#include "engine/web/command_queue.h"

#include "support/files.h"
#include "support/install_path.h"
#include "support/shell_quote.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_QUEUED_COMMANDS = 64, MAX_STDERR_BYTES = 16384 };

static void free_command(gpointer data)
{
    QueuedCommand *command = data;
    g_free(command->title);
    g_free(command->script);
    fd_clear(&command->stderr_fd);
    g_free(command);
}

void command_queue_init(CommandQueue *queue)
{
    *queue = (CommandQueue){.commands = g_ptr_array_new_with_free_func(free_command)};
}

void command_queue_clear(CommandQueue *queue)
{
    g_ptr_array_unref(queue->commands);
}

static void detach_child_process(gpointer unused G_GNUC_UNUSED)
{
    setsid();
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
}

static void append_command(GString *script, char **arguments)
{
    g_string_append(script, "\"$0\"");
    for (; *arguments; arguments++)
        shell_append_quoted(g_string_append_c(script, ' '), *arguments);
}

/* "$0" is xpflow. The last command uses `exec`, so that the run has the pid of the QueuedCommand. */
static char *build_script(const GPtrArray *steps)
{
    GString *script = g_string_new(NULL);
    for (guint i = 0; i < steps->len; i++) {
        g_string_append(script, i > 0 ? " && " : "");
        append_command(g_string_append(script, i + 1 == steps->len ? "exec " : ""), steps->pdata[i]);
    }
    return g_string_free(script, FALSE);
}

const QueuedCommand *command_queue_spawn_command(CommandQueue *queue, const char *workflow, const char *title,
                                                 const GPtrArray *steps, GError **err)
{
    g_autofree char *script = build_script(steps);
    command_queue_reap_children(queue);
    for (guint i = 0; i < queue->commands->len; i++) {
        const QueuedCommand *existing = queue->commands->pdata[i];
        if (existing->pid && !existing->is_cancelled && g_str_equal(existing->script, script))
            return existing;
    }
    if (queue->commands->len > MAX_QUEUED_COMMANDS) {
        error_set(err, ERROR_TRANSIENT, "%d commands are already queued for this project",
                  MAX_QUEUED_COMMANDS);
        return NULL;
    }
    /* A memfd, because writes to a pipe would fail once the server exits. */
    g_auto(Fd) stderr_fd = memfd_create("messages", MFD_CLOEXEC);
    g_autofree char *executable = resolve_install_path("bin/xpflow");
    const char *argv[] = {"/bin/sh", "-c", script, executable, NULL};
    GPid pid = 0;
    if (!g_spawn_async_with_fds(NULL, (char **)argv, NULL,
                                G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, detach_child_process,
                                NULL, &pid, -1, -1, stderr_fd, err))
        return NULL;
    QueuedCommand *command = g_new(QueuedCommand, 1);
    *command = (QueuedCommand){.id = ++queue->started_count,
                               .title = g_strdup(title),
                               .script = g_strdup(script),
                               .workflow = g_intern_string(workflow),
                               .pid = pid,
                               .stderr_fd = g_steal_fd(&stderr_fd)};
    g_ptr_array_add(queue->commands, command);
    return command;
}

void command_queue_reap_children(CommandQueue *queue)
{
    const QueuedCommand *last_exited = NULL;
    for (guint i = 0; i < queue->commands->len; i++) {
        QueuedCommand *command = queue->commands->pdata[i];
        int status = 0;
        if (!command->pid || waitpid(command->pid, &status, WNOHANG) == 0)
            continue;
        command->pid = 0;
        command->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        queue->exited_count++;
        last_exited = command;
    }
    for (guint i = queue->commands->len; last_exited && i-- > 0;) {
        const QueuedCommand *command = queue->commands->pdata[i];
        if (!command->pid && command != last_exited)
            g_ptr_array_remove_index(queue->commands, i);
    }
}

/* A pid is not reused until the child is reaped, so kill() cannot signal an unrelated process. */
unsigned command_queue_cancel_commands(CommandQueue *queue, const char *workflow, int excluded_pid)
{
    unsigned count = 0;
    for (guint i = 0; i < queue->commands->len; i++) {
        QueuedCommand *command = queue->commands->pdata[i];
        if (command->pid && command->pid != excluded_pid && g_str_equal(command->workflow, workflow) &&
            !command->is_cancelled) {
            kill(-command->pid, SIGTERM);
            command->is_cancelled = true;
            count++;
        }
    }
    return count;
}

char *queued_command_read_stderr(const QueuedCommand *command)
{
    struct stat status = {0};
    fstat(command->stderr_fd, &status);
    char *text = g_malloc0(MAX_STDERR_BYTES + 1);
    if (pread(command->stderr_fd, text, MAX_STDERR_BYTES, MAX(status.st_size - MAX_STDERR_BYTES, 0)) < 0)
        *text = '\0';
    return text;
}
