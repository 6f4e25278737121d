#include "support/parallel.h"

#include <stdatomic.h>

/* A thread costs about as much to start as a hundred stat calls. */
enum { MIN_ITEMS_PER_THREAD = 500, MAX_THREADS = 8, BATCH_SIZE = 128 };

typedef struct {
    size_t count, batch_size;
    ParallelCallback *callback;
    void *user;
    atomic_size_t next;
} ParallelLoop;

typedef struct {
    ParallelLoop *loop;
    GThread *thread;
    size_t failed_index; /* the loop's count if nothing did */
    GError *error;
} ThreadState;

static gpointer process_batches(gpointer data)
{
    ThreadState *state = data;
    ParallelLoop *loop = state->loop;
    for (size_t first; (first = atomic_fetch_add(&loop->next, loop->batch_size)) < loop->count;) {
        for (size_t i = first; i < MIN(first + loop->batch_size, loop->count); i++) {
            if (loop->callback(i, loop->user, &state->error))
                continue;
            state->failed_index = i;
            atomic_store(&loop->next, loop->count);
            return NULL;
        }
    }
    return NULL;
}

static bool run_loop(size_t count, size_t thread_count, size_t batch_size, ParallelCallback *callback,
                     void *user, GError **err)
{
    ParallelLoop loop = {count, batch_size, callback, user, 0};
    ThreadState states[MAX_THREADS], *earliest = states;
    for (size_t i = 0; i < MAX_THREADS; i++)
        states[i] = (ThreadState){.loop = &loop, .failed_index = count};
    for (size_t i = 1; i < thread_count; i++)
        states[i].thread = g_thread_new("parallel", process_batches, &states[i]);
    process_batches(states);
    for (size_t i = 1; i < thread_count; i++) {
        g_thread_join(states[i].thread);
        earliest = states[i].failed_index < earliest->failed_index ? &states[i] : earliest;
    }
    if (earliest->error)
        g_propagate_error(err, g_steal_pointer(&earliest->error));
    for (size_t i = 0; i < thread_count; i++)
        g_clear_error(&states[i].error);
    return earliest->failed_index == count;
}

bool parallel_for_each(size_t count, ParallelCallback *callback, void *user, GError **err)
{
    size_t useful_thread_count = MIN(count / MIN_ITEMS_PER_THREAD, MAX_THREADS);
    size_t thread_count = useful_thread_count > 1 ? MIN(useful_thread_count, g_get_num_processors()) : 1;
    return run_loop(count, thread_count, BATCH_SIZE, callback, user, err);
}

bool parallel_for_each_blocking(size_t count, size_t thread_count, ParallelCallback *callback, void *user,
                                GError **err)
{
    return run_loop(count, MIN(thread_count, MAX_THREADS), 1, callback, user, err);
}
