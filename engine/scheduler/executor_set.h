/* executor_set.h: the executors of a run, which are opened only when an instance has to run. */
#pragma once

#include "engine/scheduler/attempt.h"
#include "engine/scheduler/scheduler.h"

typedef struct ExecutorSet ExecutorSet;

typedef struct {
    bool (*open_executors)(void *user, const ExecutorContext *host, GPtrArray *executors, GError **err);
    void *user;
} ExecutorSource;

/* Opens them on a thread of their own, as that may wait for a network. `on_opened` is called there, and takes
 * ownership of the error, if there is one. The other functions may be used after that call. */
ExecutorSet *executor_set_open(const RunContext *context, ExecutorSource source, const ExecutorContext *host,
                               void (*on_opened)(void *user, GError *error));
/* When no job is left. Accepts NULL, and waits for the opening to end. */
void executor_set_close(ExecutorSet *set);

const GPtrArray *executor_set_get_executors(const ExecutorSet *set);
/* Fails for a missing input or an unsatisfiable need, which is better found before anything has started. */
bool executor_set_check_graph(const ExecutorSet *set, const Scheduler *scheduler, GError **err);
/* A worker may have begun the job, or even finished it, for a run that was killed. */
Executor *executor_set_find_detached_attempt(const ExecutorSet *set, const Job *job);
void executor_set_send_demand(const ExecutorSet *set, const Demand *demands, size_t count);
void executor_set_notify_project_changed(const ExecutorSet *set);
