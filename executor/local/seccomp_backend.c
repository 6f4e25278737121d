#include "executor/local/seccomp_backend.h"

#include "executor/local/process_tree.h"
#include "executor/trace/kernel_errno.h"
#include "executor/trace/syscalls.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* Each try takes a millisecond. A zombie never reaches a ptrace stop. */
enum { MAX_DETACH_ATTEMPTS = 5000 };

typedef struct {
    SupervisorCommand command;
    int thread;
    int caller; /* the thread whose call waits for this request, or 0 */
    uint64_t notification_id;
    int attempt_count;
} PtraceRequest;

void seccomp_enable_sync_wakeup(int listener_fd)
{
    ioctl(listener_fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
}

static void send_response(const SeccompBackend *backend, uint64_t id, int error)
{
    struct seccomp_notif_resp response = {
        .id = id, .error = -error, .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    while (ioctl(backend->supervisor->listener, SECCOMP_IOCTL_NOTIF_SEND, &response) != 0 && errno == EINTR)
        continue;
}

static void send_first_request(SeccompBackend *backend)
{
    const PtraceRequest *request = g_queue_peek_head(&backend->requests);
    if (request)
        supervisor_send_request(backend->supervisor,
                                (SupervisorRequest){.command = request->command, .thread = request->thread});
}

/* The supervisor makes traced calls to carry out a request, so its reply cannot be awaited here. */
static void enqueue_request(SeccompBackend *backend, PtraceRequest request)
{
    g_queue_push_tail(&backend->requests, g_memdup2(&request, sizeof request));
    if (backend->requests.length == 1)
        send_first_request(backend);
}

void seccomp_handle_reply(SeccompBackend *backend, SupervisorMessageKind reply)
{
    g_autofree PtraceRequest *request = g_queue_pop_head(&backend->requests);
    /* A caller that waits for its own detachment cannot stop: it stops on the way to repeating the call. */
    if (reply == SUPERVISOR_RETRY && request->thread == request->caller)
        send_response(backend, request->notification_id, KERNEL_ERESTARTNOINTR);
    else if (reply == SUPERVISOR_RETRY && ++request->attempt_count < MAX_DETACH_ATTEMPTS)
        g_queue_push_tail(&backend->requests, g_steal_pointer(&request));
    else if (request->caller)
        send_response(backend, request->notification_id, 0);
    send_first_request(backend);
}

static bool installs_interrupting_handler(const SyscallEvent *event)
{
    struct {
        uintptr_t handler;
        unsigned long flags;
    } action; /* the start of the kernel's struct sigaction */
    struct iovec local = {&action, sizeof action},
                 remote = {(void *)(uintptr_t)event->args[1], sizeof action};
    return process_vm_readv(event->thread, &local, 1, &remote, 1, 0) == sizeof action &&
           action.handler != (uintptr_t)SIG_DFL && action.handler != (uintptr_t)SIG_IGN &&
           !(action.flags & SA_RESTART);
}

/* Shells and Python always catch SIGINT, but a task has no terminal, so they are attached only when the task
 * itself sends that signal. */
static void attach_sigint_handlers(SeccompBackend *backend)
{
    g_autoptr(GArray) processes = process_list_descendants(backend->supervisor->pid);
    for (guint i = 0; i < processes->len; i++) {
        const ProcessInfo *process = &g_array_index(processes, ProcessInfo, i);
        if (process->caught_signals & (1U << (SIGINT - 1)))
            enqueue_request(backend, (PtraceRequest){.command = SUPERVISOR_ATTACH, .thread = process->pid});
    }
}

static void dispatch_syscall(SeccompBackend *backend, const SyscallEvent *event, uint64_t id)
{
    PtraceRequest request = {.command = SUPERVISOR_ATTACH,
                             .thread = event->thread,
                             .caller = event->thread,
                             .notification_id = id};
    switch (event->arch == NATIVE_AUDIT_ARCH ? event->number : -1) {
    case SYS_rt_sigaction:
        if (installs_interrupting_handler(event))
            enqueue_request(backend, request);
        else
            send_response(backend, id, 0);
        break;
    case SYS_kill:
    case SYS_tgkill:
        attach_sigint_handlers(backend);
        request.thread = 0; /* attaches nothing: the call only waits for the requests before it */
        enqueue_request(backend, request);
        break;
    case SYS_ptrace:
        request.command = SUPERVISOR_DETACH;
        request.thread = event->args[0] == PTRACE_TRACEME ? event->thread : (int)event->args[1];
        enqueue_request(backend, request);
        break;
    default:
        send_response(backend, id, tracer_handle_syscall(backend->tracer, event));
    }
}

void seccomp_handle_notification(SeccompBackend *backend)
{
    struct seccomp_notif notification = {0};
    if (ioctl(backend->supervisor->listener, SECCOMP_IOCTL_NOTIF_RECV, &notification) != 0)
        return;
    SyscallEvent event = {
        .thread = (int32_t)notification.pid, .arch = notification.data.arch, .number = notification.data.nr};
    memcpy(event.args, notification.data.args, sizeof event.args);
    if (event.thread == backend->supervisor->pid)
        send_response(backend, notification.id, 0);
    else
        dispatch_syscall(backend, &event, notification.id);
}

void seccomp_backend_clear(SeccompBackend *backend)
{
    g_queue_clear_full(&backend->requests, g_free);
}
