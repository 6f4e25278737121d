/* signals.h: signal handling of the long-running commands. */
#pragma once

#include <stdbool.h>

/* From now on SIGINT, SIGTERM, SIGHUP, SIGUSR1 and SIGUSR2 are recorded instead of terminating the process. A
 * second one terminates it. */
void install_interrupt_handlers(void);
/* The same for a command that runs tasks itself, which SIGTSTP then suspends too. */
void install_task_signal_handlers(void);
bool is_interrupt_pending(void *unused);
