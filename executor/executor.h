/* executor.h: the interface for running jobs. An executor has no access to the graph or the database. */
#pragma once

#include "executor/cas/digest_cache.h"
#include "executor/cas/store.h"
#include "executor/job.h"

/* The engine's stores and callbacks. The callbacks are thread-safe, and must not be called from inside one of
 * the executor's own operations or while holding a lock that those acquire. */
typedef struct {
    const char *root; /* the project, as a real absolute path */
    Store *store;
    DigestCache *digests;
    /* Called once per started job, even if cancelled. Takes ownership of the result, and may block on I/O. */
    void (*on_job_done)(void *user, const Job *job, JobResult *job_result);
    /* Called when capacity increases other than by a finished job, or the result of can_fit() changes. */
    void (*on_capacity_change)(void *user);
    void (*on_notice)(void *user, const char *message); /* for the user; exempt from that rule */
    void *user;
} ExecutorContext;

/* `count` ready jobs that require `needs` and found no free capacity. */
typedef struct {
    Resources needs;
    size_t count;
} Demand;

typedef struct Executor Executor;

/* None of these blocks, and the engine makes one call at a time. */
typedef struct {
    /* Returns false and sets `err` if a job that requires `needs` can never be started. */
    bool (*can_fit)(Executor *self, const Resources *needs, bool is_builtin, GError **err);
    /* Returns the largest free CPU count among the workers that satisfy `needs` now, or 0. */
    uint32_t (*get_available_cpus)(Executor *self, const Resources *needs, bool is_builtin);
    /* Requires available CPUs for `job`, which must stay valid until on_job_done(). */
    void (*start_job)(Executor *self, const Job *job);
    void (*cancel_job)(Executor *self, const Job *job);
    /* Optional, for autoscaling: receives the complete unmet demand whenever it may have changed. */
    void (*set_demand)(Executor *self, const Demand *demands, size_t count);
    /* Optional: true if a detached attempt exists for `job`, which can then start without free capacity. */
    bool (*has_detached_attempt)(Executor *self, const Job *job);
    /* Optional: returns the interned name of the worker that `job` is assigned to, or NULL. */
    const char *(*get_assigned_worker)(Executor *self, const Job *job);
    /* Optional: called after a task on any executor has written to the project's files. */
    void (*record_project_change)(Executor *self);
    /* Called when no job remains. May block. */
    void (*destroy)(Executor *self);
} ExecutorOps;

struct Executor {
    const ExecutorOps *ops;
    bool can_autoscale; /* adds workers to meet the demand */
};
