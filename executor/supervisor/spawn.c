#include "executor/supervisor/spawn.h"

#include "executor/supervisor/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool apply_redirection(const char *redirection)
{
    char kind = redirection[1];
    int flags = kind == REDIRECT_READ ? O_RDONLY
                                      : O_WRONLY | O_CREAT | (kind == REDIRECT_APPEND ? O_APPEND : O_TRUNC);
    int source =
        kind == REDIRECT_COPY ? redirection[2] - '0' : open(redirection + 2, flags | O_CLOEXEC, 0666);
    return source >= 0 && dup2(source, redirection[0] - '0') >= 0;
}

/* The runner cannot search an image, nor before an earlier command has run, so a program can be a bare name.
 */
static void exec_on_search_path(const SpawnRequest *request)
{
    const char *directory = "";
    for (char **variable = request->env; *variable; variable++)
        if (strncmp(*variable, "PATH=", strlen("PATH=")) == 0)
            directory = *variable + strlen("PATH=");
    errno = ENOENT;
    while (*directory && (errno == ENOENT || errno == ENOTDIR || errno == EACCES)) {
        char path[PATH_MAX];
        int length = (int)strcspn(directory, ":");
        snprintf(path, sizeof path, "%.*s%s%s", length, directory, length ? "/" : "", request->program);
        execve(path, request->arguments, request->env);
        directory += length + (directory[length] == ':');
    }
}

static void exec_with_redirections(const SpawnRequest *request)
{
    char **redirection = request->redirections;
    while (*redirection && apply_redirection(*redirection))
        redirection++;
    if (*redirection)
        return;
    if (strchr(request->program, '/'))
        execve(request->program, request->arguments, request->env);
    else
        exec_on_search_path(request);
}

/* The shell applies the redirections again, so it needs the descriptors as they were before. */
static void exec_with_shell_fallback(const SpawnRequest *request)
{
    int saved_fds[STDERR_FILENO + 1];
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        saved_fds[fd] = *request->redirections ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : fd;
    if (request->program)
        exec_with_redirections(request);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(saved_fds[fd], fd);
    execve(request->shell, (char *[]){"bash", "-c", (char *)request->shell_code, NULL}, request->env);
}

static int exec_program(void *data)
{
    const SpawnRequest *request = data;
    sigset_t no_signals;
    sigemptyset(&no_signals);
    sigprocmask(SIG_SETMASK, &no_signals, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (request->input_fd >= 0)
        dup2(request->input_fd, STDIN_FILENO);
    if (request->output_fd >= 0)
        dup2(request->output_fd, STDOUT_FILENO);
    if (request->shell)
        exec_with_shell_fallback(request);
    else
        exec_with_redirections(request);
    *request->start_error = errno;
    _exit(127);
}

static int spawn_with_vfork(SpawnRequest *request)
{
    static _Alignas(16) char stack[64 * 1024];
    return clone(exec_program, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, request);
}

/* The supervisor must handle the child's stops before execve(), which vfork() would prevent. The child waits
 * on `sync_pipe` until it is attached. */
static int spawn_with_ptrace(SpawnRequest *request, const Tracees *tracees)
{
    int sync_pipe[2];
    if (pipe2(sync_pipe, O_CLOEXEC) != 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        close(sync_pipe[1]);
        if (read(sync_pipe[0], &(char){0}, 1) == 0 && filter_install_tracing())
            exec_program(request);
        *request->start_error = errno;
        _exit(127);
    }
    if (child > 0 && !tracees_attach_thread(tracees, child)) {
        *request->start_error = errno;
        kill(child, SIGKILL);
    }
    close(sync_pipe[0]);
    close(sync_pipe[1]);
    return child;
}

int spawn_process(const SpawnRequest *request, const Tracees *tracees)
{
    SpawnRequest copy = *request;
    int child =
        tracees->backend == TRACER_PTRACE ? spawn_with_ptrace(&copy, tracees) : spawn_with_vfork(&copy);
    if (child < 0)
        *request->start_error = errno;
    return child;
}
