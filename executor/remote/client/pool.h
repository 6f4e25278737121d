/* pool.h: the executor that runs jobs on workers, which may be added and removed. Thread-safe. */
#pragma once

#include "executor/remote/client/http_client.h"
#include "executor/remote/client/pool_types.h"

Pool *pool_new(const ExecutorContext *context, const PoolOptions *options);
Executor *pool_get_executor(Pool *pool); /* whose destroy() frees the pool */

typedef struct {
    const char *url; /* as for http_peer_init(); the protocol's paths are appended to it */
    const char *token;
    const char *name;           /* in messages and records; NULL for the URL */
    const char *const *headers; /* additional ones, each "Name: value", NULL-terminated; or NULL */
    /* Optional: sets more options on each request, from the HTTP thread. It must not call the pool. */
    void (*configure_request)(CURL *handle, void *user);
    void *user;
} WorkerAddress;

/* The worker is polled until it responds, and then every two seconds, which renews its lease. */
RemoteWorker *pool_add_worker(Pool *pool, const WorkerAddress *address, GError **err);
/* The worker's jobs finish as JOB_LOST, with `reason`. */
void pool_remove_worker(Pool *pool, RemoteWorker *worker, const char *reason);
/* Returns false, and does nothing, if the worker has a job. */
bool pool_remove_idle_worker(Pool *pool, RemoteWorker *worker);
/* Waits briefly for the workers to respond, and reports those that have not. Fails if one is refused. */
bool pool_wait_for_workers(Pool *pool, GError **err);
WorkerStatus pool_get_worker_status(Pool *pool, const RemoteWorker *worker);
