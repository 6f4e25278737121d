/* worker_selection.h: selects the worker for a job. Call these with the pool's lock. */
#pragma once

#include "executor/remote/client/pool_internal.h"

/* Returns the largest free CPU count among the workers that satisfy `needs` now, or 0. */
uint32_t get_max_available_cpus(const Pool *pool, const Resources *needs, bool is_builtin);
/* Prefers the worker that has the most bytes of the job's large inputs, then the one with the most free CPUs.
 * Returns NULL if none can take the job now. */
RemoteWorker *select_worker(const Pool *pool, const Job *job);

/* The resources of a worker that are reserved for one job. */
typedef struct {
    RemoteWorker *worker; /* NULL if none was available */
    gint generation;      /* this and `capacity` are the worker's at the time of reservation */
    Resources capacity;
    const Job *job;
} WorkerReservation;

/* Accepts a NULL `worker`. */
WorkerReservation reserve_worker(RemoteWorker *worker, const Job *job);
void reservation_move_to_best_worker(WorkerReservation *reservation, const Job *job);
/* Releases the reservation of a job that finished with `job_result`. */
void reservation_finish(WorkerReservation *reservation, const JobResult *job_result);
/* False once the worker has been lost since the reservation. This one needs no lock. */
bool reservation_is_valid(const WorkerReservation *reservation);
