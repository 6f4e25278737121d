/* registers.h: the system call state of a thread in a ptrace stop. All architecture-specific code is here. */
#pragma once

#include "executor/trace/syscall_event.h"

#include <stdbool.h>

/* Sets `number` and `args` for `event->thread`. In a signal-delivery stop, `*result` is the return value of
 * the interrupted call, and `number` is negative if there is none. */
bool registers_read_syscall(SyscallEvent *event, int64_t *result);
/* In a signal-delivery stop. */
void registers_set_result(int thread, int64_t result);
/* In a seccomp stop: the call is skipped and fails with `error`. */
void registers_fail_syscall(int thread, int error);
