/* restart.h: restarts the system calls that a signal interrupted only because they are traced. */
#pragma once

#include "executor/supervisor/protocol.h"

/* Call it for a thread in a signal-delivery stop, before the signal is delivered. */
void restart_interrupted_syscall(int thread, TracerBackend backend);
