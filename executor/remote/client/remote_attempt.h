/* remote_attempt.h: one job's execution on a worker, as a state machine. Call these with the pool's lock. */
#pragma once

#include "executor/remote/client/pool_internal.h"

typedef struct RemoteAttempt RemoteAttempt;

/* Reattaches to `detached`, or selects a worker if that is NULL. The attempt is in `pool->attempts` until
 * just before it calls the host's on_job_done(). */
void remote_attempt_start(Pool *pool, const Job *job, const DetachedAttempt *detached);
void remote_attempt_cancel(RemoteAttempt *attempt);
/* NULL if no worker was available. */
const RemoteWorker *remote_attempt_get_worker(const RemoteAttempt *attempt);
