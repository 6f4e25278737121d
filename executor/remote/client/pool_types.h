/* pool_types.h: the options and status values of a pool (pool.h). */
#pragma once

#include "executor/executor.h"

typedef struct Pool Pool;
typedef struct RemoteWorker RemoteWorker; /* valid as long as its pool, even once removed */

/* For an autoscaler, which starts and stops workers on demand. The first two follow the rules of ExecutorOps,
 * and are called without the pool's lock. */
typedef struct {
    bool (*can_fit)(void *user, const Resources *needs, bool is_builtin, GError **err);
    void (*set_demand)(void *user, const Demand *demands, size_t count);
    /* Called when no job is left. It may block and use the pool; nothing may afterwards. */
    void (*close)(void *user);
    void (*free)(void *user); /* called once the last request has finished */
    void *user;
} AutoscalerHooks;

typedef struct {
    const char *builtins_version; /* NULL if the workflow has no built-in task */
    double timeout_seconds;       /* a worker that does not respond for this long is lost */
    AutoscalerHooks autoscaler;   /* every hook is optional */
} PoolOptions;

typedef enum {
    WORKER_CONNECTING, /* it has never responded */
    WORKER_UP,
    WORKER_DOWN,    /* it may recover */
    WORKER_REFUSED, /* a wrong token, key or protocol version, or an invalid reply */
    WORKER_REMOVED,
} WorkerState;

typedef struct {
    WorkerState state;
    double seconds_in_state;
    Resources capacity;
    size_t job_count, checkpoint_job_count;
    double idle_seconds; /* 0 while it has a job */
    bool runs_builtins;
    char error[300]; /* the latest, or "" */
} WorkerStatus;
