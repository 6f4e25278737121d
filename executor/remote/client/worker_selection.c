#include "executor/remote/client/worker_selection.h"

#include "executor/local/capacity.h"

static const double SHORT_TASK_SECONDS = 0.05;
enum { MIN_SHORT_TASKS = 8, MIN_QUEUED_JOBS_PER_CPU = 8 };

static bool is_usable(const RemoteWorker *worker, bool is_builtin)
{
    return worker->state == WORKER_UP && !worker->is_stopping && (!is_builtin || worker->runs_builtins);
}

static uint32_t get_available_cpus(const RemoteWorker *worker, const Resources *needs, bool is_builtin)
{
    /* If a larger worker can be requested, a task does not run with fewer CPUs than it needs. */
    bool is_too_small = worker->pool->options.autoscaler.set_demand && worker->capacity.cpus < needs->cpus;
    return is_usable(worker, is_builtin) && !is_too_small
               ? resources_get_available_cpus(&worker->capacity, &worker->used, needs)
               : 0;
}

/* A round trip takes as long as a short task, so a worker that runs many of them queues the next one. With
 * enough jobs waiting, that leaves no other worker idle. */
static bool can_prefetch_job(const RemoteWorker *worker, const Resources *needs, bool is_builtin)
{
    const Pool *pool = worker->pool;
    size_t cpus = worker->capacity.cpus;
    return is_usable(worker, is_builtin) && worker->consecutive_short_tasks >= MIN_SHORT_TASKS &&
           worker->job_count < 2 * cpus &&
           pool->queued_job_count > MIN_QUEUED_JOBS_PER_CPU * cpus * pool->workers->len && needs->cpus <= 1 &&
           needs->gpus == 0 && needs->memory <= worker->capacity.memory;
}

static RemoteWorker *find_prefetching_worker(const Pool *pool, const Resources *needs, bool is_builtin)
{
    for (guint i = 0; i < pool->workers->len; i++)
        if (can_prefetch_job(pool->workers->pdata[i], needs, is_builtin))
            return pool->workers->pdata[i];
    return NULL;
}

uint32_t get_max_available_cpus(const Pool *pool, const Resources *needs, bool is_builtin)
{
    uint32_t max_cpus = 0;
    for (guint i = 0; i < pool->workers->len; i++)
        max_cpus = MAX(max_cpus, get_available_cpus(pool->workers->pdata[i], needs, is_builtin));
    return max_cpus > 0 ? max_cpus : find_prefetching_worker(pool, needs, is_builtin) != NULL;
}

RemoteWorker *select_worker(const Pool *pool, const Job *job)
{
    g_autoptr(GPtrArray) large_inputs = g_ptr_array_new();
    for (size_t i = 0; i < job->action->file_count; i++) {
        LargeBlob *blob = g_hash_table_lookup(pool->large_blobs, &job->action->files[i].content.digest);
        if (blob)
            g_ptr_array_add(large_inputs, blob);
    }
    RemoteWorker *best = NULL;
    uint64_t best_bytes = 0;
    uint32_t best_cpus = 0;
    for (guint i = 0; i < pool->workers->len; i++) {
        RemoteWorker *worker = pool->workers->pdata[i];
        uint32_t cpus = get_available_cpus(worker, &job->needs, job->action->builtin);
        uint64_t bytes = 0;
        for (guint k = 0; cpus > 0 && k < large_inputs->len; k++)
            if (g_hash_table_contains(worker->large_blobs, large_inputs->pdata[k]))
                bytes += ((const LargeBlob *)large_inputs->pdata[k])->size;
        if (bytes != best_bytes ? bytes > best_bytes : cpus > best_cpus) {
            best = worker;
            best_bytes = bytes;
            best_cpus = cpus;
        }
    }
    return best ? best : find_prefetching_worker(pool, &job->needs, job->action->builtin);
}

WorkerReservation reserve_worker(RemoteWorker *worker, const Job *job)
{
    if (!worker)
        return (WorkerReservation){0};
    resources_update_usage(&worker->capacity, &worker->used, &job->needs, 1);
    worker->job_count++;
    worker->checkpoint_job_count += job->action->has_checkpoint;
    return (WorkerReservation){worker, worker->generation, worker->capacity, job};
}

static void release_reservation(const WorkerReservation *reservation)
{
    RemoteWorker *worker = reservation->worker;
    resources_update_usage(&reservation->capacity, &worker->used, &reservation->job->needs, -1);
    worker->checkpoint_job_count -= reservation->job->action->has_checkpoint;
    if (--worker->job_count == 0)
        worker->idle_start_time = g_get_monotonic_time();
}

void reservation_move_to_best_worker(WorkerReservation *reservation, const Job *job)
{
    RemoteWorker *current = reservation->worker;
    release_reservation(reservation);
    RemoteWorker *best = select_worker(current->pool, job);
    *reservation = reserve_worker(best ? best : current->state == WORKER_UP ? current : NULL, job);
}

void reservation_finish(WorkerReservation *reservation, const JobResult *job_result)
{
    RemoteWorker *worker = reservation->worker;
    if (!worker)
        return;
    release_reservation(reservation);
    bool is_short = job_result->status == JOB_DONE && job_result->seconds < SHORT_TASK_SECONDS;
    worker->consecutive_short_tasks = is_short ? worker->consecutive_short_tasks + 1 : 0;
}

bool reservation_is_valid(const WorkerReservation *reservation)
{
    return reservation->generation == g_atomic_int_get(&reservation->worker->generation);
}
