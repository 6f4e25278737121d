#include "executor/local/supervisor_client.h"

#include "executor/local/container.h"
#include "executor/local/seccomp_backend.h"
#include "support/files.h"
#include "support/install_path.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The supervisor's argument: the TracerBackend values to try, in order. NULL if XPFLOW_TRACER is invalid. */
static const char *get_backend_candidates(GError **err)
{
    static const KeyValue choices[] = {
#ifdef __x86_64__ /* only there can the seccomp back end restart a call that a signal interrupted */
        {"auto", "sp"},
#else
        {"auto", "ps"},
#endif
        {"seccomp", "s"},
        {"ptrace", "p"},
        {"none", ""},
    };
    const char *name = g_getenv("XPFLOW_TRACER");
    const char *candidates = key_value_list_get_value((KeyValueList){choices, G_N_ELEMENTS(choices)},
                                                      name && *name ? name : "auto");
    if (!candidates)
        error_set(err, ERROR_INPUT, "XPFLOW_TRACER is '%s'; expected auto, seccomp, ptrace or none", name);
    return candidates;
}

/* `inherited_fds` become the descriptors from 1 on; one that is negative becomes /dev/null. */
static int spawn_process(int *pid, char **arguments, char **variables, const int *inherited_fds, int fd_count)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int duplicate_fds[SUPERVISOR_GUEST_STDERR];
    for (int i = 0; i < fd_count; i++) {
        duplicate_fds[i] = inherited_fds[i] < 0 ? -1 : fcntl(inherited_fds[i], F_DUPFD_CLOEXEC, fd_count + 1);
        if (duplicate_fds[i] >= 0)
            posix_spawn_file_actions_adddup2(&actions, duplicate_fds[i], i + 1);
        else
            posix_spawn_file_actions_addopen(&actions, i + 1, "/dev/null", O_RDONLY, 0);
    }
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all_signals;
    sigfillset(&all_signals);
    posix_spawnattr_setsigdefault(&attributes, &all_signals);
    /* A new session: the supervisor must survive Ctrl-C, or a kill of this process group, to clean up. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawn(pid, arguments[0], &actions, &attributes, arguments, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    for (int i = 0; i < fd_count; i++)
        fd_clear(&duplicate_fds[i]);
    return error;
}

static bool receive_backend(Supervisor *supervisor)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
    } control;
    char byte = 0;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (TEMP_FAILURE_RETRY(recvmsg(supervisor->socket, &message, MSG_CMSG_CLOEXEC)) != 1)
        return false;
    supervisor->backend = (TracerBackend)byte;
    for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header; header = CMSG_NXTHDR(&message, header)) {
        struct ucred sender;
        if (header->cmsg_type == SCM_CREDENTIALS) {
            supervisor->pid = ((struct ucred *)memcpy(&sender, CMSG_DATA(header), sizeof sender))->pid;
        } else {
            memcpy(&supervisor->listener, CMSG_DATA(header), sizeof(int));
            seccomp_enable_sync_wakeup(supervisor->listener);
        }
    }
    /* The kernel drops the listener if this process has no descriptor left. */
    return supervisor->backend != TRACER_SECCOMP || supervisor->listener >= 0;
}

/* The supervisor's ends of its channels. */
typedef struct {
    int socket, output[2];
} PeerDescriptors;

static void clear_peer_descriptors(PeerDescriptors *peer)
{
    fd_clear(&peer->socket);
    fd_clear(&peer->output[0]);
    fd_clear(&peer->output[1]);
}

/* Returns an errno, or 0. `*supervisor` is set either way. */
static int create_channels(bool should_trace, Supervisor **supervisor, PeerDescriptors *peer)
{
    int sockets[2] = {-1, -1}, stdout_pipe[2] = {-1, -1}, stderr_pipe[2] = {-1, -1};
    bool opened = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
                  pipe2(stdout_pipe, O_CLOEXEC) == 0 && pipe2(stderr_pipe, O_CLOEXEC) == 0 &&
                  fcntl(stdout_pipe[0], F_SETFL, O_NONBLOCK) == 0 &&
                  fcntl(stderr_pipe[0], F_SETFL, O_NONBLOCK) == 0;
    int error = opened ? 0 : errno;
    *supervisor = g_new(Supervisor, 1);
    **supervisor = (Supervisor){.socket = sockets[0],
                                .is_tracing_requested = should_trace,
                                .listener = -1,
                                .output = {stdout_pipe[0], stderr_pipe[0]}};
    *peer = (PeerDescriptors){sockets[1], {stdout_pipe[1], stderr_pipe[1]}};
    return error;
}

Supervisor *supervisor_start(bool should_trace, int lock_fd, GError **err)
{
    const char *backends = should_trace ? get_backend_candidates(err) : "";
    if (!backends)
        return NULL;
    Supervisor *supervisor = NULL;
    PeerDescriptors peer;
    g_autofree char *program = resolve_install_path("lib/xpflow/xpflow-supervisor");
    int error = create_channels(should_trace, &supervisor, &peer);
    if (!error)
        error = spawn_process(&supervisor->pid, (char *[]){program, (char *)backends, NULL}, (char *[]){NULL},
                              (int[]){peer.output[0], peer.output[1], peer.socket, lock_fd}, SUPERVISOR_LOCK);
    clear_peer_descriptors(&peer);
    if (error == 0 && receive_backend(supervisor))
        return supervisor;
    error_set(err, ERROR_SYSTEM, "cannot start %s: %s", program, g_strerror(error ? error : EPIPE));
    supervisor_stop(supervisor);
    return NULL;
}

/* The first message also brings the supervisor's process id. */
static bool wait_for_guest(Supervisor *supervisor, int cancel_fd)
{
    struct pollfd poll_fds[] = {{.fd = supervisor->socket, .events = POLLIN},
                                {.fd = cancel_fd, .events = POLLIN}};
    TEMP_FAILURE_RETRY(poll(poll_fds, G_N_ELEMENTS(poll_fds), -1));
    if (!poll_fds[0].revents)
        kill(supervisor->tool_pid, SIGTERM);
    return poll_fds[0].revents && receive_backend(supervisor);
}

Supervisor *supervisor_start_in_container(const TaskEnvironment *environment, bool should_trace, int lock_fd,
                                          int cancel_fd, GError **err)
{
    const char *backends = should_trace ? get_backend_candidates(err) : "";
    if (!backends)
        return NULL;
    g_autofree char *owner = g_strdup_printf("%d", getpid());
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)environment->container_command);
    g_strv_builder_add_many(builder, CONTAINER_SUPERVISOR, *backends ? backends : (char[]){TRACER_NONE, '\0'},
                            owner, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_auto(GStrv) variables = container_list_tool_variables();
    g_auto(Fd) message_fd = memfd_create("messages", MFD_CLOEXEC);
    Supervisor *supervisor = NULL;
    PeerDescriptors peer;
    int error = create_channels(should_trace, &supervisor, &peer);
    supervisor->container_signature = g_strdup(environment->container_signature);
    setsockopt(supervisor->socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    if (!error)
        error = spawn_process(
            &supervisor->tool_pid, arguments, variables,
            (int[]){message_fd, message_fd, peer.socket, lock_fd, peer.output[0], peer.output[1]},
            SUPERVISOR_GUEST_STDERR);
    clear_peer_descriptors(&peer);
    if (error == 0 && wait_for_guest(supervisor, cancel_fd))
        return supervisor;
    supervisor_stop(supervisor);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", message_fd);
    g_autofree char *messages = error ? g_strdup(g_strerror(error)) : files_read(path, NULL, NULL);
    g_autofree char *text = clean_tool_output(messages ? messages : "");
    error_set(err, ERROR_SYSTEM, "%s cannot start the container %s: %s", arguments[0],
              environment->environment->specification, text);
    return NULL;
}

/* The container ends with its supervisor, and the tool then cleans up. */
static void stop_guest(Supervisor *supervisor)
{
    if (supervisor->pid > 0 && !supervisor_is_alive(supervisor) && kill(supervisor->pid, 0) != 0)
        kill(-supervisor->pid, SIGKILL); /* it was killed, and its tasks remain in its group */
    fd_clear(&supervisor->socket);
    fd_clear(&supervisor->listener);
    if (supervisor->tool_pid > 0)
        TEMP_FAILURE_RETRY(waitpid(supervisor->tool_pid, NULL, 0));
    supervisor->pid = 0;
    g_free(supervisor->container_signature);
}

void supervisor_stop(Supervisor *supervisor)
{
    if (!supervisor)
        return;
    if (supervisor->container_signature)
        stop_guest(supervisor);
    fd_clear(&supervisor->socket);
    fd_clear(&supervisor->listener);
    siginfo_t exit_info;
    if (supervisor->pid > 0 &&
        TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)supervisor->pid, &exit_info, WEXITED | WNOWAIT)) == 0) {
        kill(-supervisor->pid, SIGKILL); /* if the supervisor was killed, its tasks remain in its group */
        waitpid(supervisor->pid, NULL, 0);
    }
    fd_clear(&supervisor->output[0]);
    fd_clear(&supervisor->output[1]);
    g_free(supervisor);
}

bool supervisor_can_trace(void)
{
    Supervisor *supervisor = supervisor_start(true, -1, NULL);
    bool can_trace = supervisor && supervisor->backend != TRACER_NONE;
    supervisor_stop(supervisor);
    return can_trace;
}

bool supervisor_is_alive(const Supervisor *supervisor)
{
    return poll(&(struct pollfd){.fd = supervisor->socket, .events = POLLIN}, 1, 0) == 0;
}

static void append_string(GString *message, const char *string)
{
    g_string_append_len(message, string, (gssize)strlen(string) + 1);
}

static uint32_t append_strings(GString *message, const GPtrArray *strings)
{
    for (guint i = 0; i < strings->len; i++)
        append_string(message, strings->pdata[i]);
    return strings->len;
}

bool supervisor_start_task(const Supervisor *supervisor, const char *directory,
                           const CommandSpec *command_spec)
{
    SupervisorRequest request = {.command = SUPERVISOR_START, .is_list = command_spec->is_list};
    g_autoptr(GString) message = g_string_set_size(g_string_sized_new(2000), sizeof request);
    append_string(message, directory);
    append_string(message, command_spec->program);
    request.argument_count = append_strings(message, command_spec->arguments);
    request.env_count = append_strings(message, command_spec->env);
    request.redirection_count = append_strings(message, command_spec->redirections);
    request.size = (uint32_t)(message->len - sizeof request);
    memcpy(message->str, &request, sizeof request);
    for (size_t sent = 0; sent < message->len;) {
        ssize_t size = TEMP_FAILURE_RETRY(
            send(supervisor->socket, message->str + sent, message->len - sent, MSG_NOSIGNAL));
        if (size < 0)
            return false;
        sent += (size_t)size;
    }
    return true;
}

void supervisor_send_request(const Supervisor *supervisor, SupervisorRequest request)
{
    send(supervisor->socket, &request, sizeof request, MSG_NOSIGNAL);
}

bool supervisor_receive_message(const Supervisor *supervisor, SupervisorMessage *message)
{
    return TEMP_FAILURE_RETRY(recv(supervisor->socket, message, sizeof *message, MSG_WAITALL)) ==
           sizeof *message;
}
