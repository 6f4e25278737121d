#include "support/periodic.h"

struct Periodic {
    gint64 interval_us;
    void (*callback)(void *user);
    void *user;
    GThread *thread;
    GMutex lock;
    GCond stopped;
    gboolean is_stopped;
};

static gpointer run_periodic(gpointer data)
{
    Periodic *periodic = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&periodic->lock);
    while (!periodic->is_stopped)
        if (!g_cond_wait_until(&periodic->stopped, &periodic->lock,
                               g_get_monotonic_time() + periodic->interval_us))
            periodic->callback(periodic->user);
    return NULL;
}

Periodic *periodic_start(const char *thread_name, gint64 interval_us, void (*callback)(void *user),
                         void *user)
{
    Periodic *periodic = g_new(Periodic, 1);
    *periodic = (Periodic){.interval_us = interval_us, .callback = callback, .user = user};
    periodic->thread = g_thread_new(thread_name, run_periodic, periodic);
    return periodic;
}

void periodic_stop(Periodic *periodic)
{
    if (!periodic)
        return;
    g_mutex_lock(&periodic->lock);
    periodic->is_stopped = TRUE;
    g_cond_signal(&periodic->stopped);
    g_mutex_unlock(&periodic->lock);
    g_thread_join(periodic->thread);
    g_free(periodic);
}
