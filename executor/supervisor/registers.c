#include "executor/supervisor/registers.h"

#include <elf.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined(__x86_64__)

bool registers_read_syscall(SyscallEvent *event, int64_t *result)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, event->thread, 0, &registers) != 0)
        return false;
    const uint64_t args[] = {registers.rdi, registers.rsi, registers.rdx,
                             registers.r10, registers.r8,  registers.r9};
    memcpy(event->args, args, sizeof args);
    event->number = (int32_t)registers.orig_rax;
    *result = (int64_t)registers.rax;
    return true;
}

void registers_set_result(int thread, int64_t result)
{
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, regs.rax), result);
}

void registers_fail_syscall(int thread, int error)
{
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, regs.orig_rax), -1L);
    registers_set_result(thread, -error);
}

#elif defined(__aarch64__)

static bool transfer_registers(int request, int thread, long set, void *data, size_t size)
{
    return ptrace(request, thread, set, &(struct iovec){data, size}) == 0;
}

/* This kernel resets the call number before a signal-delivery stop, so no interrupted call is reported. */
bool registers_read_syscall(SyscallEvent *event, int64_t *result)
{
    struct user_regs_struct registers;
    if (!transfer_registers(PTRACE_GETREGSET, event->thread, NT_PRSTATUS, &registers, sizeof registers))
        return false;
    memcpy(event->args, registers.regs, sizeof event->args);
    *result = (int64_t)registers.regs[0];
    return transfer_registers(PTRACE_GETREGSET, event->thread, NT_ARM_SYSTEM_CALL, &event->number,
                              sizeof event->number);
}

void registers_set_result(int thread, int64_t result)
{
    struct user_regs_struct registers;
    if (!transfer_registers(PTRACE_GETREGSET, thread, NT_PRSTATUS, &registers, sizeof registers))
        return;
    registers.regs[0] = (uint64_t)result;
    transfer_registers(PTRACE_SETREGSET, thread, NT_PRSTATUS, &registers, sizeof registers);
}

void registers_fail_syscall(int thread, int error)
{
    transfer_registers(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &(int){-1}, sizeof(int));
    registers_set_result(thread, -error);
}

#else /* no filter is installed, so no thread is attached */

bool registers_read_syscall(SyscallEvent *event, int64_t *result)
{
    (void)event, (void)result;
    return false;
}

void registers_set_result(int thread, int64_t result)
{
    (void)thread, (void)result;
}

void registers_fail_syscall(int thread, int error)
{
    (void)thread, (void)error;
}

#endif
