/* syscalls.h: the traced system calls. The supervisor's filter and the tracer both read this table. */
#pragma once

#include "executor/trace/kernel_abi.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <sched.h>
#include <stdbool.h>

#if defined(__x86_64__)
#define NATIVE_AUDIT_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define NATIVE_AUDIT_ARCH AUDIT_ARCH_AARCH64
#else
#define NATIVE_AUDIT_ARCH 0 /* nothing is traced, so the fallback dependencies apply */
#endif

/* An argument that a kind uses besides the path follows the path, unless the table says otherwise. */
typedef enum {
    CALL_OPEN,     /* flags, mode */
    CALL_OPEN_HOW, /* a struct open_how */
    CALL_CREATE,
    CALL_STAT,
    CALL_ACCESS, /* mode */
    CALL_READ_LINK,
    CALL_EXECUTE,
    CALL_CHDIR,
    CALL_LIST,
    CALL_MAKE_NODE, /* mode; a directory, pipe or device */
    CALL_SYMLINK,
    CALL_TRUNCATE,
    CALL_UNLINK,
    CALL_RMDIR,
    CALL_RENAME, /* the second path */
    CALL_LINK,
    CALL_SETATTR, /* changes the mode, owner, times or extended attributes, not the contents */
    CALL_CONNECT,
    CALL_UNTRACEABLE, /* after it, the task and the tracer may resolve paths differently */
} CallKind;

typedef enum {
    WHEN_ALWAYS,
    WHEN_PATH_IS_USED, /* argument `filter_index` has no AT_EMPTY_PATH, which would make it a plain fstat() */
    WHEN_NEW_MOUNTS,   /* argument `filter_index` has CLONE_NEWNS */
} CallFilter;

enum { NO_ARGUMENT = -1 };

typedef struct {
    int number;
    CallKind kind;
    int directory_fd_index, path_index; /* the argument indexes of the directory descriptor and the path */
    CallFilter filter;
    int filter_index;
    int flags_index; /* the argument index of the AT_* or RENAME_* flags; 0 for none */
    bool no_follow;  /* the call never follows a symlink in the last component */
} SyscallSpec;

#define AT_CALL(name, call_kind) \
    .number = SYS_##name, .kind = call_kind, .directory_fd_index = 0, .path_index = 1
#define PATH_CALL(name, call_kind) \
    .number = SYS_##name, .kind = call_kind, .directory_fd_index = NO_ARGUMENT, .path_index = 0
#define FD_CALL(name, call_kind) \
    .number = SYS_##name, .kind = call_kind, .directory_fd_index = 0, .path_index = NO_ARGUMENT

/* The most frequent calls come first, because both searches are linear. */
static const SyscallSpec traced_syscalls[] = {
    {AT_CALL(openat, CALL_OPEN)},
    {AT_CALL(newfstatat, CALL_STAT), .filter = WHEN_PATH_IS_USED, .filter_index = 3, .flags_index = 3},
    {AT_CALL(statx, CALL_STAT), .filter = WHEN_PATH_IS_USED, .filter_index = 2, .flags_index = 2},
    {PATH_CALL(execve, CALL_EXECUTE)},
#ifdef SYS_open
    {PATH_CALL(access, CALL_ACCESS)},
    {PATH_CALL(open, CALL_OPEN)},
    {PATH_CALL(stat, CALL_STAT)},
    {PATH_CALL(lstat, CALL_STAT), .no_follow = true},
    {PATH_CALL(readlink, CALL_READ_LINK)},
    {PATH_CALL(creat, CALL_CREATE)},
    {PATH_CALL(mkdir, CALL_MAKE_NODE)},
    {PATH_CALL(mknod, CALL_MAKE_NODE)},
    {PATH_CALL(unlink, CALL_UNLINK)},
    {PATH_CALL(rmdir, CALL_RMDIR)},
    {PATH_CALL(rename, CALL_RENAME)},
    {PATH_CALL(link, CALL_LINK)},
    {PATH_CALL(chmod, CALL_SETATTR)},
    {PATH_CALL(chown, CALL_SETATTR)},
    {PATH_CALL(lchown, CALL_SETATTR), .no_follow = true},
    {PATH_CALL(utime, CALL_SETATTR)},
    {PATH_CALL(utimes, CALL_SETATTR)},
    {AT_CALL(futimesat, CALL_SETATTR)},
    {.number = SYS_symlink, .kind = CALL_SYMLINK, .directory_fd_index = NO_ARGUMENT, .path_index = 1},
    {FD_CALL(getdents, CALL_LIST)},
#endif
    {FD_CALL(getdents64, CALL_LIST)},
    {AT_CALL(faccessat, CALL_ACCESS)},
    {AT_CALL(faccessat2, CALL_ACCESS), .flags_index = 3},
    {AT_CALL(readlinkat, CALL_READ_LINK)},
    {AT_CALL(openat2, CALL_OPEN_HOW)},
    {AT_CALL(execveat, CALL_EXECUTE)},
    {PATH_CALL(chdir, CALL_CHDIR)},
    {FD_CALL(fchdir, CALL_CHDIR)},
    {AT_CALL(mkdirat, CALL_MAKE_NODE)},
    {AT_CALL(mknodat, CALL_MAKE_NODE)},
    {AT_CALL(unlinkat, CALL_UNLINK), .flags_index = 2},
    {AT_CALL(renameat, CALL_RENAME)},
    {AT_CALL(renameat2, CALL_RENAME), .flags_index = 4},
    {AT_CALL(linkat, CALL_LINK), .flags_index = 4},
    {.number = SYS_symlinkat, .kind = CALL_SYMLINK, .directory_fd_index = 1, .path_index = 2},
    {PATH_CALL(truncate, CALL_TRUNCATE)},
    {AT_CALL(fchmodat, CALL_SETATTR)},
    {AT_CALL(fchmodat2, CALL_SETATTR), .flags_index = 3},
    {AT_CALL(fchownat, CALL_SETATTR), .flags_index = 4},
    {AT_CALL(utimensat, CALL_SETATTR), .flags_index = 3},
    {FD_CALL(fchmod, CALL_SETATTR)},
    {FD_CALL(fchown, CALL_SETATTR)},
    {PATH_CALL(setxattr, CALL_SETATTR)},
    {PATH_CALL(lsetxattr, CALL_SETATTR), .no_follow = true},
    {FD_CALL(fsetxattr, CALL_SETATTR)},
    {PATH_CALL(removexattr, CALL_SETATTR)},
    {.number = SYS_connect, .kind = CALL_CONNECT},
    {.number = SYS_unshare, .kind = CALL_UNTRACEABLE, .filter = WHEN_NEW_MOUNTS},
    {.number = SYS_mount, .kind = CALL_UNTRACEABLE},
    {.number = SYS_move_mount, .kind = CALL_UNTRACEABLE},
    {.number = SYS_chroot, .kind = CALL_UNTRACEABLE},
    {.number = SYS_pivot_root, .kind = CALL_UNTRACEABLE},
    {.number = SYS_setns, .kind = CALL_UNTRACEABLE},
    {.number = SYS_io_uring_setup, .kind = CALL_UNTRACEABLE},
};

#undef AT_CALL
#undef PATH_CALL
#undef FD_CALL

enum { TRACED_SYSCALL_COUNT = sizeof traced_syscalls / sizeof *traced_syscalls };
