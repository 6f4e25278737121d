#include "executor/supervisor/filter.h"

#include "executor/trace/syscalls.h"

#include <errno.h>
#include <linux/filter.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LOAD(offset) (struct sock_filter) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define SKIP_IF(test, value, yes, no) (struct sock_filter) BPF_JUMP(BPF_JMP | test | BPF_K, value, yes, no)
#define RETURN_ACTION(action) (struct sock_filter) BPF_STMT(BPF_RET | BPF_K, action)

static struct sock_filter *append_call(struct sock_filter *next, const SyscallSpec *call)
{
    *next++ = SKIP_IF(BPF_JEQ, call->number, 0, call->filter == WHEN_ALWAYS ? 1 : 4);
    if (call->filter == WHEN_ALWAYS) {
        *next++ = RETURN_ACTION(SECCOMP_RET_USER_NOTIF);
        return next;
    }
    *next++ = LOAD(offsetof(struct seccomp_data, args) + call->filter_index * sizeof(__u64));
    if (call->filter == WHEN_PATH_IS_USED)
        *next++ = SKIP_IF(BPF_JSET, AT_EMPTY_PATH, 1, 0);
    else
        *next++ = SKIP_IF(BPF_JSET, CLONE_NEWNS, 0, 1);
    *next++ = RETURN_ACTION(SECCOMP_RET_USER_NOTIF);
    *next++ = RETURN_ACTION(SECCOMP_RET_ALLOW);
    return next;
}

#define LOAD_ARGUMENT(index) LOAD(offsetof(struct seccomp_data, args) + (index) * sizeof(__u64))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Selects call `number` if its argument `index` is among `values`; or, with `is_inverted`, if it is not. */
typedef struct {
    int number, index;
    bool is_inverted;
    unsigned char value_count;
    __u32 values[8];
} ArgumentRule;

/* The calls that decide when to attach and detach ptrace (seccomp_backend.h). Faults are synchronous, so
 * their handlers interrupt no call. */
static const ArgumentRule attachment_rules[] = {
    {SYS_ptrace, 0, false, 3, {PTRACE_TRACEME, PTRACE_ATTACH, PTRACE_SEIZE}},
    {SYS_rt_sigaction, 0, true, 8, {SIGINT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGSYS}},
    {SYS_kill, 1, false, 1, {SIGINT}},
    {SYS_tgkill, 2, false, 1, {SIGINT}},
};

enum { MAX_INSTRUCTIONS = 8 * TRACED_SYSCALL_COUNT + 64 };

static struct sock_filter *append_rule(struct sock_filter *next, const ArgumentRule *rule)
{
    *next++ = SKIP_IF(BPF_JEQ, rule->number, 0, rule->value_count + 3);
    *next++ = LOAD_ARGUMENT(rule->index);
    for (int i = 0; i < rule->value_count; i++)
        *next++ = SKIP_IF(BPF_JEQ, rule->values[i], rule->value_count - i, 0);
    *next++ = RETURN_ACTION(rule->is_inverted ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ALLOW);
    *next++ = RETURN_ACTION(rule->is_inverted ? SECCOMP_RET_ALLOW : SECCOMP_RET_USER_NOTIF);
    return next;
}

static struct sock_filter *append_file_calls(struct sock_filter *next, __u32 foreign_arch_action)
{
    *next++ = LOAD(offsetof(struct seccomp_data, arch));
    *next++ = SKIP_IF(BPF_JEQ, NATIVE_AUDIT_ARCH, 1, 0);
    *next++ = RETURN_ACTION(foreign_arch_action);
    *next++ = LOAD(offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < TRACED_SYSCALL_COUNT; i++)
        next = append_call(next, &traced_syscalls[i]);
    return next;
}

/* sigaction() with a NULL `act` only queries. */
static struct sock_filter *append_sigaction_query(struct sock_filter *next)
{
    *next++ = SKIP_IF(BPF_JEQ, SYS_rt_sigaction, 0, 6);
    *next++ = LOAD_ARGUMENT(1);
    *next++ = SKIP_IF(BPF_JEQ, 0, 0, 3);
    *next++ = LOAD(offsetof(struct seccomp_data, args[1]) + sizeof(__u32));
    *next++ = SKIP_IF(BPF_JEQ, 0, 0, 1);
    *next++ = RETURN_ACTION(SECCOMP_RET_ALLOW);
    *next++ = LOAD(offsetof(struct seccomp_data, nr));
    return next;
}

/* Tries again without `optional_flags` on a kernel that does not know them. */
static int install_program(struct sock_filter *code, const struct sock_filter *end, unsigned long flags,
                           unsigned long optional_flags)
{
    if (NATIVE_AUDIT_ARCH == 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    struct sock_fprog program = {.len = (unsigned short)(end - code), .filter = code};
    long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | optional_flags, &program);
    if (result < 0 && errno == EINVAL)
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    return (int)result;
}

/* Kernels from 5.0 have listeners, but only those from 5.5 can let a reported call continue. */
static bool can_continue_notified_calls(void)
{
    struct utsname system;
    char *rest = NULL;
    long major = uname(&system) == 0 ? strtol(system.release, &rest, 10) : 0;
    return major > 5 || (major == 5 && strtol(rest + 1, NULL, 10) >= 5);
}

int filter_install_notifying(void)
{
    if (!can_continue_notified_calls())
        return -1;
    struct sock_filter code[MAX_INSTRUCTIONS];
    struct sock_filter *next = append_sigaction_query(append_file_calls(code, SECCOMP_RET_USER_NOTIF));
    for (size_t i = 0; i < COUNT_OF(attachment_rules); i++)
        next = append_rule(next, &attachment_rules[i]);
    *next++ = RETURN_ACTION(SECCOMP_RET_ALLOW);
    return install_program(code, next, SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                           SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
}

bool filter_install_tracing(void)
{
    struct sock_filter code[MAX_INSTRUCTIONS];
    struct sock_filter *next = append_file_calls(code, SECCOMP_RET_TRACE | FILTER_FOREIGN_ARCH);
    next = append_rule(next, &attachment_rules[0]);
    /* LeakSanitizer calls ptrace() from a child that no tracer can follow. */
    *next++ = SKIP_IF(BPF_JEQ, SYS_clone, 0, 3);
    *next++ = LOAD_ARGUMENT(0);
    *next++ = SKIP_IF(BPF_JSET, CLONE_UNTRACED, 0, 1);
    *next++ = RETURN_ACTION(SECCOMP_RET_TRACE);
    *next++ = RETURN_ACTION(SECCOMP_RET_ALLOW);
    for (struct sock_filter *instruction = code; instruction < next; instruction++)
        if (instruction->code == (BPF_RET | BPF_K) && instruction->k == SECCOMP_RET_USER_NOTIF)
            instruction->k = SECCOMP_RET_TRACE;
    return install_program(code, next, 0, SECCOMP_FILTER_FLAG_SPEC_ALLOW) == 0;
}

bool filter_selects_syscall(int number)
{
    for (size_t i = 0; i < TRACED_SYSCALL_COUNT; i++)
        if (traced_syscalls[i].number == number)
            return true;
    for (size_t i = 0; i < COUNT_OF(attachment_rules); i++)
        if (attachment_rules[i].number == number)
            return true;
    return false;
}
