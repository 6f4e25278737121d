#include "executor/trace/tracer.h"

#include "executor/trace/program_header.h"
#include "executor/trace/syscalls.h"

#include <errno.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, FIRST_READ_SIZE = 256, MAX_INTERPRETER_DEPTH = 6 };

typedef struct {
    Tracer *tracer;
    int thread;
    const uint64_t *args;
    const SyscallSpec *call;
} TracedCall;

typedef struct {
    PathArgument argument; /* points into the two buffers */
    char base[PATH_MAX], path[PATH_MAX];
} DecodedPath;

static void disable_tracing(Tracer *tracer)
{
    if (!tracer->is_disabled)
        tracer->on_disabled(tracer->user_data);
    tracer->is_disabled = true;
}

/* EFAULT or ESRCH means that the traced call will fail too; after any other error it cannot be decoded. */
static bool read_memory(const TracedCall *traced, uint64_t address, void *data, size_t size)
{
    struct iovec local = {data, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t copied_size = process_vm_readv(traced->thread, &local, 1, &remote, 1, 0);
    if (copied_size < 0 && errno != EFAULT && errno != ESRCH)
        disable_tracing(traced->tracer);
    return copied_size == (ssize_t)size;
}

static bool read_string(const TracedCall *traced, uint64_t address, char text[PATH_MAX])
{
    for (size_t length = 0, size = 0; length < PATH_MAX; length += size) {
        size =
            MIN(PAGE_BYTES - (address + length) % PAGE_BYTES, length ? PATH_MAX - length : FIRST_READ_SIZE);
        if (!read_memory(traced, address + length, text + length, size))
            return false;
        if (memchr(text + length, '\0', size))
            return true;
    }
    return false;
}

/* Sets the directory that a relative path starts in. False if `fd` is not in the file system. */
static bool decode_base(const TracedCall *traced, int fd, DecodedPath *decoded)
{
    decoded->argument = (PathArgument){.thread = traced->thread, .path = decoded->path};
    if (decoded->path[0] == '/' || (fd == AT_FDCWD && !traced->tracer->changed_directory))
        return true;
    char link_path[64];
    if (fd == AT_FDCWD)
        snprintf(link_path, sizeof link_path, "/proc/%d/cwd", traced->thread);
    else
        snprintf(link_path, sizeof link_path, "/proc/%d/fd/%d", traced->thread, fd);
    ssize_t length = readlink(link_path, decoded->base, sizeof decoded->base - 1);
    if (length < 0 && errno != ENOENT && errno != ESRCH)
        disable_tracing(traced->tracer);
    decoded->base[MAX(length, 0)] = '\0';
    decoded->argument.base = decoded->base;
    return decoded->base[0] == '/' && !g_str_has_suffix(decoded->base, " (deleted)");
}

static bool decode_path(const TracedCall *traced, int fd_index, int path_index, DecodedPath *decoded)
{
    decoded->path[0] = '\0';
    uint64_t address = path_index == NO_ARGUMENT ? 0 : traced->args[path_index];
    if (address && !read_string(traced, address, decoded->path))
        return false;
    int fd = fd_index == NO_ARGUMENT ? AT_FDCWD : (int)traced->args[fd_index];
    return (decoded->path[0] || fd != AT_FDCWD) && decode_base(traced, fd, decoded);
}

static bool decode_second_path(const TracedCall *traced, DecodedPath *decoded)
{
    const SyscallSpec *call = traced->call;
    bool has_fd = call->directory_fd_index != NO_ARGUMENT;
    return decode_path(traced, has_fd ? call->path_index + 1 : NO_ARGUMENT, call->path_index + 1 + has_fd,
                       decoded);
}

static uint64_t get_call_flags(const TracedCall *traced)
{
    return traced->call->flags_index ? traced->args[traced->call->flags_index] : 0;
}

static unsigned decode_creation(uint64_t mode)
{
    return ACCESS_REPLACE | ACCESS_EXCLUSIVE | ACCESS_NOFOLLOW |
           (mode & (S_IRWXG | S_IRWXO) ? 0 : ACCESS_OWNER_ONLY);
}

static unsigned decode_open(uint64_t flags, uint64_t mode)
{
    unsigned no_follow = flags & O_NOFOLLOW ? ACCESS_NOFOLLOW : 0;
    if (flags & O_DIRECTORY) /* also how cp and mv test whether their target is a directory */
        return ACCESS_STAT | ACCESS_OPEN_DIRECTORY | no_follow;
    if (flags & O_PATH)
        return ACCESS_STAT | no_follow;
    if ((flags & O_CREAT) && (flags & O_EXCL))
        return decode_creation(mode);
    unsigned write_flags = no_follow | (flags & O_CREAT ? 0 : ACCESS_MUST_EXIST);
    if (flags & O_TRUNC)
        return ACCESS_REPLACE | write_flags;
    if ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_CREAT))
        return ACCESS_READ | no_follow;
    return ACCESS_MODIFY | write_flags | (flags & O_APPEND ? ACCESS_APPEND : 0) |
           ((flags & O_ACCMODE) == O_WRONLY ? 0 : ACCESS_READ);
}

static unsigned decode_access_flags(const TracedCall *traced)
{
    const SyscallSpec *call = traced->call;
    const uint64_t *extra_args = traced->args + call->path_index + 1;
    unsigned no_follow =
        call->no_follow || (get_call_flags(traced) & AT_SYMLINK_NOFOLLOW) ? ACCESS_NOFOLLOW : 0;
    struct open_how how = {0};
    switch (call->kind) {
    case CALL_OPEN:
        return decode_open(extra_args[0], extra_args[1]);
    case CALL_OPEN_HOW:
        read_memory(traced, extra_args[0], &how, sizeof how);
        return decode_open(how.flags, how.mode);
    case CALL_STAT:
        return ACCESS_STAT | ACCESS_GET_MODE | no_follow;
    case CALL_ACCESS:
        return ACCESS_STAT | no_follow | (extra_args[0] & W_OK ? ACCESS_TEST_WRITABLE : 0);
    case CALL_READ_LINK:
        return ACCESS_NOFOLLOW;
    case CALL_CHDIR:
        return ACCESS_STAT | ACCESS_OPEN_DIRECTORY;
    case CALL_LIST:
        return ACCESS_LIST;
    case CALL_CREATE:
        return ACCESS_REPLACE;
    case CALL_MAKE_NODE:
        return decode_creation(extra_args[0]);
    case CALL_SYMLINK:
        return decode_creation(ACCESSPERMS);
    case CALL_TRUNCATE:
        return ACCESS_MUST_EXIST | (extra_args[0] ? ACCESS_MODIFY : ACCESS_REPLACE);
    case CALL_UNLINK:
    case CALL_RMDIR:
        return ACCESS_REMOVE | ACCESS_NOFOLLOW |
               (call->kind == CALL_RMDIR || (get_call_flags(traced) & AT_REMOVEDIR) ? ACCESS_RMDIR
                                                                                    : ACCESS_UNLINK);
    default:
        return ACCESS_SETATTR | no_follow;
    }
}

/* The kernel opens a program's interpreter, and that one's in turn, without a call that is traced. */
static void record_interpreters(const TracedCall *traced, const char *executable, int depth)
{
    AccessLog *log = traced->tracer->log;
    g_autofree char *mapped_path = environment_scope_map_path(log->environment_scope, executable);
    ProgramHeader header = read_program_header(mapped_path ? mapped_path : executable);
    g_autofree char *interpreter = header.interpreter, *resolved_path = NULL;
    traced->tracer->needs_privileges |= header.gains_privileges;
    /* The system's loader changes only with the C library, which is traced. */
    if (!interpreter || depth == MAX_INTERPRETER_DEPTH ||
        (!header.is_script && classify_path(log->classifier, interpreter) == PATH_SYSTEM))
        return;
    DecodedPath decoded;
    g_strlcpy(decoded.path, interpreter, sizeof decoded.path);
    if (decode_base(traced, AT_FDCWD, &decoded))
        access_log_record_path(log, &decoded.argument, ACCESS_READ, &resolved_path);
    g_ptr_array_add(log->interpreters, g_steal_pointer(&interpreter));
    if (resolved_path)
        record_interpreters(traced, resolved_path, depth + 1);
}

static int record_execution(const TracedCall *traced, const PathArgument *argument)
{
    Tracer *tracer = traced->tracer;
    /* The first program of a built-in is xpflow's own; a second one is the user's. */
    if (tracer->exec_count++ == 0 && tracer->log->is_project_only)
        return 0;
    tracer->log->is_project_only = false;
    g_autofree char *executable = NULL;
    access_log_record_path(tracer->log, argument, ACCESS_READ | ACCESS_EXEC, &executable);
    if (executable)
        record_interpreters(traced, executable, 0);
    return tracer->needs_privileges ? EPERM : 0;
}

static void record_two_paths(const TracedCall *traced, const PathArgument *source)
{
    AccessLog *log = traced->tracer->log;
    uint64_t flags = get_call_flags(traced);
    DecodedPath target;
    if (!decode_second_path(traced, &target))
        return;
    if (traced->call->kind == CALL_RENAME) {
        access_log_record_rename(log, source, &target.argument,
                                 flags & RENAME_EXCHANGE    ? RENAME_MODE_EXCHANGE
                                 : flags & RENAME_NOREPLACE ? RENAME_MODE_NOREPLACE
                                                            : RENAME_MODE_REPLACE);
        return;
    }
    /* A new hard link exposes the contents under another name, and changes the inode's ctime. */
    access_log_record_path(
        log, source, ACCESS_READ | ACCESS_SETATTR | (flags & AT_SYMLINK_FOLLOW ? 0 : ACCESS_NOFOLLOW), NULL);
    access_log_record_path(log, &target.argument, decode_creation(ACCESSPERMS), NULL);
}

static int record_path_call(const TracedCall *traced)
{
    const SyscallSpec *call = traced->call;
    Tracer *tracer = traced->tracer;
    DecodedPath decoded;
    bool has_path = decode_path(traced, call->directory_fd_index, call->path_index, &decoded);
    tracer->changed_directory |= call->kind == CALL_CHDIR;
    tracer->log->created_symlink |= call->kind == CALL_SYMLINK;
    if (!has_path)
        return 0;
    if (call->kind == CALL_EXECUTE)
        return record_execution(traced, &decoded.argument);
    if (call->kind != CALL_RENAME && call->kind != CALL_LINK)
        return access_log_record_path(tracer->log, &decoded.argument, decode_access_flags(traced), NULL);
    record_two_paths(traced, &decoded.argument);
    return 0;
}

/* A container engine or a batch system reads files on the task's behalf, where they cannot be traced.
 * Slurm's clients first get a credential, from munge or from sackd. */
static void check_connection(const TracedCall *traced)
{
    static const char *const socket_names[] = {"docker", "podman", "containerd", "munge", "sack.socket"};
    struct sockaddr_un address = {0};
    if (!read_memory(traced, traced->args[1], &address, MIN((socklen_t)traced->args[2], sizeof address - 1)))
        return;
    for (size_t i = 0; address.sun_family == AF_UNIX && i < G_N_ELEMENTS(socket_names); i++)
        if (strstr(address.sun_path, socket_names[i]))
            disable_tracing(traced->tracer);
}

int tracer_handle_syscall(Tracer *tracer, const SyscallEvent *event)
{
    TracedCall traced = {.tracer = tracer, .thread = event->thread, .args = event->args};
    if (traced.thread == tracer->supervisor_pid)
        return 0;
    for (size_t i = 0; !traced.call && event->arch == NATIVE_AUDIT_ARCH && i < TRACED_SYSCALL_COUNT; i++)
        if (traced_syscalls[i].number == event->number)
            traced.call = &traced_syscalls[i];
    if (traced.call && traced.call->number == SYS_io_uring_setup)
        return ENOSYS; /* its users fall back to ordinary calls, which can be traced */
    int error = 0;
    if (!traced.call || traced.call->kind == CALL_UNTRACEABLE)
        disable_tracing(tracer);
    else if (traced.call->kind == CALL_CONNECT)
        check_connection(&traced);
    else
        error = record_path_call(&traced);
    const AccessObserver *observer = tracer->log->observer;
    return observer && !error ? observer->on_syscall(observer->user) : error;
}
