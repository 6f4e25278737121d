/* periodic.h: a thread that calls a function at intervals. */
#pragma once

#include <glib.h>

typedef struct Periodic Periodic;

/* The first call is after `interval_us`. */
Periodic *periodic_start(const char *thread_name, gint64 interval_us, void (*callback)(void *user),
                         void *user);
/* Waits for a call that is in progress. Accepts NULL. */
void periodic_stop(Periodic *periodic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Periodic, periodic_stop)
