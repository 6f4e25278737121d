/* syscall_event.h: one intercepted system call, as every tracer back end reports it. */
#pragma once

#include <stdint.h>

typedef struct {
    int32_t thread;
    uint32_t arch; /* AUDIT_ARCH_* */
    int32_t number;
    uint64_t args[6];
} SyscallEvent;
