/* xpflow-supervisor: the supervisor of one slot. It starts one task at a time for a runner, and kills the
 * task's processes when the runner requests that or exits. It is a separate small program so that starting a
 * task copies no large address space, and so that the seccomp filter is compiled once and then inherited. */
#include "executor/supervisor/command_list.h"
#include "executor/supervisor/filter.h"
#include "executor/supervisor/interactive_exec.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DETACH_WAIT_MS = 1 };

typedef struct {
    int signal_fd;   /* for SIGCHLD */
    int children_fd; /* the kernel's list of child processes, opened before the filter is installed */
    CommandList commands;
    bool has_children;
    int *start_error; /* shared with the child */
    double initial_cpu_seconds;
    TaskExit exit;
    Tracees tracees;
} SupervisorState;

static bool receive_bytes(void *data, size_t size)
{
    return recv(SUPERVISOR_SOCKET, data, size, MSG_WAITALL) == (ssize_t)size;
}

/* A failure means that the runner has exited, which the next receive reports. */
static void send_message(SupervisorMessage message)
{
    send(SUPERVISOR_SOCKET, &message, sizeof message, MSG_NOSIGNAL);
}

static void send_backend(TracerBackend backend, int listener)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof listener)];
    } control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof listener), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &listener, sizeof listener);
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){(char)backend}, 1}, .msg_iovlen = 1};
    if (listener >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    sendmsg(SUPERVISOR_SOCKET, &message, MSG_NOSIGNAL);
    if (listener >= 0)
        close(listener);
}

static TracerBackend select_backend(const char *candidates, int *listener)
{
    for (; *candidates; candidates++)
        if (*candidates == TRACER_SECCOMP ? (*listener = filter_install_notifying()) >= 0
                                          : *candidates == TRACER_PTRACE && tracees_probe_ptrace())
            return (TracerBackend)*candidates;
    return TRACER_NONE;
}

/* The sum of what wait4() reports would count a traced process twice: by itself and in its parent. */
static double get_children_cpu_seconds(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void send_exit(SupervisorState *supervisor, SupervisorMessageKind kind)
{
    supervisor->exit.status = command_list_get_status(&supervisor->commands);
    supervisor->exit.start_error = *supervisor->start_error;
    supervisor->exit.cpu_seconds = get_children_cpu_seconds() - supervisor->initial_cpu_seconds;
    send_message((SupervisorMessage){.kind = kind, .exit = supervisor->exit});
}

/* Handles all exits and ptrace stops so far. Without WNOHANG in `flags`, it waits for the first one. */
static void reap_children(SupervisorState *supervisor, int flags)
{
    int status = 0;
    struct rusage usage;
    pid_t child = 0;
    for (; (child = wait4(-1, &status, flags | __WALL, &usage)) > 0; flags = WNOHANG) {
        if (WIFSTOPPED(status)) {
            tracees_handle_stop(&supervisor->tracees, child, status);
            continue;
        }
        uint64_t peak_memory = (uint64_t)usage.ru_maxrss * 1024;
        if (peak_memory > supervisor->exit.peak_memory)
            supervisor->exit.peak_memory = peak_memory;
        command_list_record_exit(&supervisor->commands, child, status);
    }
    supervisor->has_children = child == 0 || errno != ECHILD;
}

/* Orphans are reparented to the supervisor, so killing children until none is left reaches the whole tree. */
static void kill_process_tree(SupervisorState *supervisor)
{
    supervisor->commands.next_token = NULL;
    while (supervisor->has_children) {
        char list[4096];
        ssize_t size = pread(supervisor->children_fd, list, sizeof list - 1, 0);
        if (size < 0) { /* a kernel without the list: kill the process group, which includes this process */
            send_exit(supervisor, SUPERVISOR_FINISHED);
            kill(0, SIGKILL);
            return;
        }
        list[size] = '\0';
        char *end = list;
        for (long child; (child = strtol(end, &end, 10)) > 0 && *end == ' ';)
            kill((pid_t)child, SIGKILL);
        reap_children(supervisor, 0);
    }
}

static bool start_task(SupervisorState *supervisor, const SupervisorRequest *request)
{
    char *text = malloc(request->size);
    if (!text || !receive_bytes(text, request->size)) {
        free(text);
        return false;
    }
    supervisor->exit = (TaskExit){0};
    supervisor->initial_cpu_seconds = get_children_cpu_seconds();
    command_list_start(&supervisor->commands, request, text, &supervisor->tracees, supervisor->start_error);
    return true;
}

static void detach_thread(SupervisorState *supervisor, int thread)
{
    if (tracees_request_detach(&supervisor->tracees, thread)) {
        poll(&(struct pollfd){.fd = supervisor->signal_fd, .events = POLLIN}, 1, DETACH_WAIT_MS);
        reap_children(supervisor, WNOHANG);
    }
    send_message((SupervisorMessage){.kind = supervisor->tracees.detaching_thread ? SUPERVISOR_RETRY
                                                                                  : SUPERVISOR_ACK});
}

static void handle_request(SupervisorState *supervisor, const SupervisorRequest *request)
{
    switch (request->command) {
    case SUPERVISOR_STOP:
        supervisor->commands.next_token = NULL;
        kill(0, SIGTERM);
        break;
    case SUPERVISOR_RESUME:
        tracees_resume_thread(&supervisor->tracees, request->thread, request->error);
        break;
    case SUPERVISOR_ATTACH:
        tracees_attach_process(&supervisor->tracees, request->thread);
        send_message((SupervisorMessage){.kind = SUPERVISOR_ACK});
        break;
    case SUPERVISOR_DETACH:
        detach_thread(supervisor, request->thread);
        break;
    default:
        kill_process_tree(supervisor);
    }
}

/* Returns once all of the task's processes have exited. False if the runner has exited. */
static bool supervise_task(SupervisorState *supervisor)
{
    struct pollfd poll_fds[] = {{.fd = supervisor->signal_fd, .events = POLLIN},
                                {.fd = SUPERVISOR_SOCKET, .events = POLLIN}};
    for (bool is_exit_reported = false;;) {
        bool is_command_running = command_list_advance(&supervisor->commands, &supervisor->tracees);
        supervisor->has_children |= is_command_running;
        if (!supervisor->has_children)
            return true;
        if (!is_command_running && !is_exit_reported) {
            send_exit(supervisor, SUPERVISOR_COMMAND_EXITED);
            is_exit_reported = true;
        }
        SupervisorMessage message = {.kind = SUPERVISOR_SYSCALL};
        if (tracees_dequeue_event(&supervisor->tracees, &message.event))
            send_message(message);
        if (poll(poll_fds, 2, -1) < 0)
            continue;
        struct signalfd_siginfo signal;
        if (poll_fds[0].revents && read(supervisor->signal_fd, &signal, sizeof signal) > 0)
            reap_children(supervisor, WNOHANG);
        if (!poll_fds[1].revents)
            continue;
        SupervisorRequest request;
        if (!receive_bytes(&request, sizeof request)) {
            kill_process_tree(supervisor);
            return false;
        }
        handle_request(supervisor, &request);
    }
}

/* A task must not inherit the descriptors that xpflow's caller left open. */
static void close_other_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    for (const struct dirent *entry = NULL; directory && (entry = readdir(directory));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > SUPERVISOR_LOCK && fd != dirfd(directory))
            close(fd);
    }
    if (directory)
        closedir(directory);
}

/* Puts the supervisor in the state in which a runner starts it outside a container. */
static bool set_up_guest(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    return (setsid() > 0 || getpgrp() == getpid()) && dup2(SUPERVISOR_GUEST_STDOUT, STDOUT_FILENO) >= 0 &&
           dup2(SUPERVISOR_GUEST_STDERR, STDERR_FILENO) >= 0;
}

int main(int argc, char **argv)
{
    if (argc > 3 && strcmp(argv[1], SUPERVISOR_EXEC_OPTION) == 0)
        return exec_interactive_command(argv + 2);
    /* Tasks share this process group, so a signal that one sends to its group must not terminate it. */
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    if (argc == 3 ? !set_up_guest() : argc != 2 || getsid(0) != getpid())
        return 2; /* not started by a runner */
    close_other_descriptors();
    fcntl(SUPERVISOR_LOCK, F_SETFD, FD_CLOEXEC);
    SupervisorState supervisor = {
        .signal_fd = signalfd(-1, &signals, SFD_CLOEXEC),
        .children_fd = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC),
        .start_error = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
    if (fcntl(SUPERVISOR_SOCKET, F_SETFD, FD_CLOEXEC) != 0 || supervisor.signal_fd < 0 ||
        supervisor.start_error == MAP_FAILED)
        return 2;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int listener = -1;
    supervisor.tracees.backend = select_backend(argv[1], &listener);
    send_backend(supervisor.tracees.backend, listener);

    for (SupervisorRequest request; receive_bytes(&request, sizeof request);) {
        if (request.command != SUPERVISOR_START) /* for a task that has just finished */
            continue;
        if (!start_task(&supervisor, &request) || !supervise_task(&supervisor))
            break;
        tracees_reset(&supervisor.tracees);
        send_exit(&supervisor, SUPERVISOR_FINISHED);
        command_list_clear(&supervisor.commands);
    }
    return 0;
}
