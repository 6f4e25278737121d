#include "executor/supervisor/restart.h"

#include "executor/supervisor/filter.h"
#include "executor/supervisor/registers.h"
#include "executor/trace/kernel_abi.h"
#include "executor/trace/kernel_errno.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* A read that reaches an unmapped page returns the bytes before it. */
static bool read_memory(int thread, uint64_t address, void *data, size_t size)
{
    struct iovec local = {data, size}, remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(thread, &local, 1, &remote, 1, 0) > 0;
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Only the open of a named pipe waits for another process. */
static bool is_blocking_open(int thread, int directory_fd, uint64_t path_address, uint64_t flags)
{
    char path[PATH_MAX] = "", full_path[PATH_MAX + 64];
    if ((flags & (O_NONBLOCK | O_PATH)) || (flags & O_ACCMODE) == O_RDWR ||
        !read_memory(thread, path_address, path, sizeof path - 1))
        return false;
    /* These would resolve to the supervisor's own descriptors. */
    if (has_prefix(path, "/dev/fd/") || has_prefix(path, "/dev/std") || has_prefix(path, "/proc/"))
        return false;
    if (path[0] == '/')
        snprintf(full_path, sizeof full_path, "/proc/%d/root%s", thread, path);
    else if (directory_fd == AT_FDCWD)
        snprintf(full_path, sizeof full_path, "/proc/%d/cwd/%s", thread, path);
    else
        snprintf(full_path, sizeof full_path, "/proc/%d/fd/%d/%s", thread, directory_fd, path);
    struct stat status;
    return stat(full_path, &status) == 0 && S_ISFIFO(status.st_mode);
}

static int get_process_id(int thread)
{
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/%d/status", thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return thread;
    const char *field = read(fd, text, sizeof text - 1) > 0 ? strstr(text, "\nTgid:") : NULL;
    close(fd);
    return field ? (int)strtol(field + strlen("\nTgid:"), NULL, 10) : thread;
}

/* A TCP socket leaves TCP_CLOSE as soon as connect() begins. */
static bool has_connect_started(int thread, int socket_fd)
{
    int process_fd = (int)syscall(SYS_pidfd_open, get_process_id(thread), 0);
    if (process_fd < 0)
        return false;
    int copy = (int)syscall(SYS_pidfd_getfd, process_fd, socket_fd, 0);
    close(process_fd);
    if (copy < 0)
        return false;
    struct tcp_info info;
    bool has_started = getsockopt(copy, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
                       info.tcpi_state != TCP_CLOSE;
    close(copy);
    return has_started;
}

/* True if the call was waiting in the kernel itself, where it is interruptible without tracing too. */
static bool is_blocked_in_kernel(const SyscallEvent *event)
{
    const uint64_t *args = event->args;
    uint64_t flags = 0;
    switch (event->number) {
#ifdef SYS_open
    case SYS_open:
        return is_blocking_open(event->thread, AT_FDCWD, args[0], args[1]);
    case SYS_creat:
        return is_blocking_open(event->thread, AT_FDCWD, args[0], O_WRONLY);
#endif
    case SYS_openat:
        return is_blocking_open(event->thread, (int)args[0], args[1], args[2]);
    case SYS_openat2:
        return read_memory(event->thread, args[2], &flags, sizeof flags) &&
               is_blocking_open(event->thread, (int)args[0], args[1], flags);
    case SYS_connect:
        return has_connect_started(event->thread, (int)args[0]);
    default:
        return false;
    }
}

void restart_interrupted_syscall(int thread, TracerBackend backend)
{
    SyscallEvent event = {.thread = thread};
    int64_t result = 0;
    if (!registers_read_syscall(&event, &result) || event.number < 0)
        return;
    /* Under ptrace an ignored signal, such as SIGCHLD by default, interrupts epoll_wait() and the like. The
     * call now returns EINTR only if a handler runs. close() has released its descriptor whatever it returns.
     */
    if (result == -EINTR && event.number != SYS_close)
        registers_set_result(thread, -KERNEL_ERESTARTNOHAND);
    /* The wait for a seccomp listener is interruptible, even for a call such as stat(). */
    if (result == -KERNEL_ERESTARTSYS && backend == TRACER_SECCOMP && filter_selects_syscall(event.number) &&
        !is_blocked_in_kernel(&event))
        registers_set_result(thread, -KERNEL_ERESTARTNOINTR);
}
