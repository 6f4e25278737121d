/* worker_connection.h: the state of one worker, which heartbeat requests keep up to date. */
#pragma once

#include "executor/remote/client/pool_internal.h"

/* Takes ownership of `peer`. */
RemoteWorker *remote_worker_new(Pool *pool, const HttpPeer *peer, const char *name);
void remote_worker_free(RemoteWorker *worker);

/* Call this one with the pool's lock, and the others without it. */
void remote_worker_set_state(RemoteWorker *worker, WorkerState state, const char *error);

/* Each reply schedules the next heartbeat. */
void remote_worker_send_heartbeat(RemoteWorker *worker, double delay_seconds);
/* Does nothing if the worker is no longer at the `generation` in which the error occurred. */
void remote_worker_record_failure(RemoteWorker *worker, gint generation, WorkerState state,
                                  const char *error);
/* Excludes the worker for the rest of the run. */
void remote_worker_quarantine(RemoteWorker *worker, const char *error);

/* Appends the field "forget" to a request, and returns the ids in it. */
GPtrArray *remote_worker_write_released_ids(RemoteWorker *worker, GString *json);
/* For a request that failed. Takes ownership of `ids`, which may be NULL. */
void remote_worker_restore_released_ids(RemoteWorker *worker, GPtrArray *ids);
