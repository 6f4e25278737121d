#include "engine/git/git_process.h"

#include "support/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static GStrv build_environment(const char *directory)
{
    /* Git sets some of these for its hooks, and they would select another repository than `directory`. */
    static const char *const removed_variables[] = {"GIT_DIR",
                                                    "GIT_WORK_TREE",
                                                    "GIT_INDEX_FILE",
                                                    "GIT_OBJECT_DIRECTORY",
                                                    "GIT_COMMON_DIR",
                                                    "GIT_LITERAL_PATHSPECS",
                                                    "GIT_GLOB_PATHSPECS",
                                                    "GIT_NOGLOB_PATHSPECS",
                                                    "GIT_ICASE_PATHSPECS"};
    GStrv environment = g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(removed_variables); i++)
        environment = g_environ_unsetenv(environment, removed_variables[i]);
    g_autofree char *parent = g_path_get_dirname(directory);
    environment = g_environ_setenv(environment, "GIT_CEILING_DIRECTORIES", parent, TRUE);
    environment = g_environ_setenv(environment, "GIT_OPTIONAL_LOCKS", "0", TRUE); /* never write the index */
    environment = g_environ_setenv(environment, "GIT_TERMINAL_PROMPT", "0", TRUE);
    return g_environ_setenv(environment, "GIT_FLUSH", "1", TRUE);
}

/* Returns 0 on failure. */
static GPid spawn_git(const char *directory, const char *const *arguments, const int streams[3], GError **err)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "git", "-C", directory, NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_auto(GStrv) environment = build_environment(directory);
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_SEARCH_PATH;
    g_autoptr(GError) error = NULL;
    GPid pid = 0;
    if (g_spawn_async_with_fds(NULL, command, environment, flags, NULL, NULL, &pid, streams[0], streams[1],
                               streams[2], &error))
        return pid;
    error_set(err, ERROR_SYSTEM, "cannot run git: %s",
              g_error_matches(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT) ? "not found on PATH"
                                                                         : error->message);
    return 0;
}

static GBytes *read_from_start(int fd, GError **err)
{
    size_t size = (size_t)MAX(lseek(fd, 0, SEEK_END), 0);
    g_autofree char *data = g_malloc0(size + 1);
    if (pread(fd, data, size, 0) == (ssize_t)size)
        return g_bytes_new_take(g_steal_pointer(&data), size);
    error_set_errno(err, ERROR_SYSTEM, "cannot read the output of git");
    return NULL;
}

static void set_exit_error(const char *subcommand, int stderr_fd, GError **err)
{
    g_autoptr(GBytes) output = read_from_start(stderr_fd, NULL);
    const char *message = output ? g_bytes_get_data(output, NULL) : "";
    const char *fatal = strstr(message, "fatal: ");
    message = fatal ? fatal + strlen("fatal: ") : message;
    error_set(err, ERROR_SYSTEM, "git %s failed%s%.*s", subcommand, *message ? ": " : "",
              (int)strcspn(message, "\n"), message);
}

GBytes *run_git(const char *directory, const char *const *arguments, GBytes *input, GError **err)
{
    /* Files in memory rather than pipes, so that neither side can block the other. */
    g_auto(Fd) stdin_fd = memfd_create("stdin", MFD_CLOEXEC);
    g_auto(Fd) stdout_fd = memfd_create("stdout", MFD_CLOEXEC);
    g_auto(Fd) stderr_fd = memfd_create("stderr", MFD_CLOEXEC);
    if (stdin_fd < 0 || stdout_fd < 0 || stderr_fd < 0 ||
        (input && !fd_write_all(stdin_fd, g_bytes_get_data(input, NULL), g_bytes_get_size(input))) ||
        lseek(stdin_fd, 0, SEEK_SET) != 0) {
        error_set_errno(err, ERROR_SYSTEM, "cannot run git %s", arguments[0]);
        return NULL;
    }
    GPid pid = spawn_git(directory, arguments, (int[]){stdin_fd, stdout_fd, stderr_fd}, err);
    if (!pid)
        return NULL;
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0)
        return read_from_start(stdout_fd, err);
    set_exit_error(arguments[0], stderr_fd, err);
    return NULL;
}

char *run_git_and_read_line(const char *directory, const char *const *arguments, GError **err)
{
    g_autoptr(GBytes) output = run_git(directory, arguments, NULL, err);
    return output ? g_strndup(g_bytes_get_data(output, NULL), MAX(g_bytes_get_size(output), 1) - 1) : NULL;
}

const char *get_next_record(GBytes *output, const char *previous)
{
    size_t size = 0;
    const char *start = output ? g_bytes_get_data(output, &size) : NULL;
    const char *record = previous ? previous + strlen(previous) + 1 : start;
    return size > 0 && record < start + size ? record : NULL;
}

static bool start_coprocess(GitCoprocess *process, const char *directory, const char *const *arguments)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return false;
    g_auto(Fd) child_end = sockets[1];
    g_auto(Fd) null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    process->pid = spawn_git(directory, arguments, (int[]){child_end, child_end, null_fd}, NULL);
    process->replies = process->pid ? fdopen(sockets[0], "r") : NULL;
    if (!process->replies)
        close(sockets[0]);
    return process->replies;
}

bool coprocess_send_request(GitCoprocess *process, const char *directory, const char *const *arguments,
                            const char *request, size_t size)
{
    if ((process->replies || start_coprocess(process, directory, arguments)) &&
        TEMP_FAILURE_RETRY(send(fileno(process->replies), request, size, MSG_NOSIGNAL)) == (ssize_t)size)
        return true;
    coprocess_stop(process);
    return false;
}

char *coprocess_read_field(GitCoprocess *process, char delimiter)
{
    g_autofree char *field = NULL;
    size_t capacity = 0;
    ssize_t length = process->replies ? getdelim(&field, &capacity, delimiter, process->replies) : -1;
    if (length > 0 && field[length - 1] == delimiter)
        return g_strndup(field, (size_t)length - 1);
    coprocess_stop(process);
    return NULL;
}

void coprocess_stop(GitCoprocess *process)
{
    if (process->replies) {
        /* A forked child may hold a duplicate of the socket, and closing alone would then send no EOF. */
        shutdown(fileno(process->replies), SHUT_RDWR);
        fclose(process->replies);
    }
    if (process->pid)
        TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    *process = (GitCoprocess){0};
}
