/* filter.h: the seccomp filter that selects the traced system calls. */
#pragma once

#include <stdbool.h>

/* The ptrace event message of a call that uses another architecture's numbers. */
enum { FILTER_FOREIGN_ARCH = 1 };

/* Installs the filter on this process and its descendants. Returns the listener, or -1 if the kernel has no
 * seccomp notification. From then on, opening a file waits for the holder of the listener. */
int filter_install_notifying(void);
/* The same filter for the ptrace back end: without a tracer, the selected calls fail with ENOSYS. */
bool filter_install_tracing(void);
/* True if the notifying filter selects this call for some arguments. */
bool filter_selects_syscall(int number);
