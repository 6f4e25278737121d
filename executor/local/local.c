#include "executor/local/local.h"

#include "executor/local/gpu_pool.h"
#include "executor/local/memory_share.h"
#include "executor/local/runner.h"
#include "support/files.h"

#include <sys/resource.h>

/* File descriptors: the most that one slot has open at a time, and a reserve for the rest of the process. */
enum { SLOT_FD_COUNT = 12, RESERVED_FD_COUNT = 24 };

typedef struct LocalExecutor LocalExecutor;

typedef struct {
    LocalExecutor *local;
    int number;
    Runner *runner;
    GThread *thread;
    GCond wakeup;
    const Job *job; /* NULL while free */
} Slot;

struct LocalExecutor {
    Executor executor;
    ExecutorContext context;
    int project_lock;
    GMutex lock;
    Resources total, used;
    GpuPool *gpus;
    MemoryShare memory_share;
    GPtrArray *slots, *idle_slots;
    guint max_slot_count;
    bool is_closing, has_reported_wait;
};

static void release_slot(Slot *slot)
{
    LocalExecutor *local = slot->local;
    resources_update_usage(&local->total, &local->used, &slot->job->needs, -1);
    gpu_pool_release_devices(local->gpus, slot);
    slot->job = NULL;
    g_ptr_array_add(local->idle_slots, slot);
}

static void run_job(Slot *slot)
{
    LocalExecutor *local = slot->local;
    const Job *job = slot->job;
    g_autofree char *gpus = gpu_pool_format_devices(local->gpus, slot);
    Job granted = *job;
    granted.thread_count = MIN(job->thread_count, local->total.cpus);
    g_mutex_unlock(&local->lock);
    const FileContext file_context = {job->exec_root ? job->exec_root->root : local->context.root,
                                      local->context.digests};
    JobResult *job_result = runner_run_job(slot->runner, &granted, &file_context, gpus);
    job_result->slot = slot->number;
    /* Released first, so that the engine can assign this thread its next job from inside the callback. */
    g_mutex_lock(&local->lock);
    release_slot(slot);
    g_mutex_unlock(&local->lock);
    local->context.on_job_done(local->context.user, job, job_result);
    g_mutex_lock(&local->lock);
}

static gpointer run_slot_thread(gpointer data)
{
    Slot *slot = data;
    g_mutex_lock(&slot->local->lock);
    while (slot->job || !slot->local->is_closing) {
        if (slot->job)
            run_job(slot);
        else
            g_cond_wait(&slot->wakeup, &slot->local->lock);
    }
    g_mutex_unlock(&slot->local->lock);
    runner_free(slot->runner);
    return NULL;
}

static bool local_can_fit(Executor *self, const Resources *needs, bool is_builtin G_GNUC_UNUSED, GError **err)
{
    return resources_check_fit(&((LocalExecutor *)self)->total, needs, err) ||
           fail_with_context(err, "on this machine; -j, --memory and --gpus set its capacity");
}

static uint32_t local_get_available_cpus(Executor *self, const Resources *needs,
                                         bool is_builtin G_GNUC_UNUSED)
{
    LocalExecutor *local = (LocalExecutor *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&local->lock);
    if (local->idle_slots->len == 0 && local->slots->len >= local->max_slot_count)
        return 0;
    uint32_t cpus = resources_get_available_cpus(&local->total, &local->used, needs);
    if (cpus == 0)
        return 0;
    bool has_gpus = gpu_pool_reserve_devices(local->gpus, needs->gpus);
    if (has_gpus && memory_share_reserve(&local->memory_share, local->used.memory + needs->memory))
        return cpus;
    if (!local->has_reported_wait)
        local->context.on_notice(local->context.user,
                                 has_gpus ? "waiting for memory that another run of this project is using"
                                          : "waiting for a GPU that another run of this project is using");
    local->has_reported_wait = true;
    return 0;
}

/* The engine has started what it can, so what it has reserved and not used is free for other runs. */
static void local_set_demand(Executor *self, const Demand *demands G_GNUC_UNUSED, size_t count G_GNUC_UNUSED)
{
    LocalExecutor *local = (LocalExecutor *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&local->lock);
    gpu_pool_cancel_reservations(local->gpus);
    memory_share_trim(&local->memory_share, local->used.memory);
}

/* Prefers the calling thread's own idle slot, which avoids a thread wakeup. */
static Slot *acquire_slot(LocalExecutor *local)
{
    for (guint i = local->idle_slots->len; i-- > 0;)
        if (i == 0 || ((Slot *)local->idle_slots->pdata[i])->thread == g_thread_self())
            return g_ptr_array_remove_index_fast(local->idle_slots, i);
    Slot *slot = g_new(Slot, 1);
    *slot = (Slot){.local = local,
                   .number = (int)local->slots->len,
                   .runner = runner_new(&local->context, local->project_lock)};
    g_ptr_array_add(local->slots, slot);
    slot->thread = g_thread_new("slot", run_slot_thread, slot);
    return slot;
}

static void local_start_job(Executor *self, const Job *job)
{
    LocalExecutor *local = (LocalExecutor *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&local->lock);
    Slot *slot = acquire_slot(local);
    slot->job = job;
    resources_update_usage(&local->total, &local->used, &job->needs, 1);
    gpu_pool_assign_devices(local->gpus, slot, job->needs.gpus);
    runner_reset_cancellation(slot->runner);
    g_cond_signal(&slot->wakeup);
}

static void local_cancel_job(Executor *self, const Job *job)
{
    LocalExecutor *local = (LocalExecutor *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&local->lock);
    for (guint i = 0; i < local->slots->len; i++)
        if (((Slot *)local->slots->pdata[i])->job == job)
            runner_cancel_jobs(((Slot *)local->slots->pdata[i])->runner);
}

static void local_executor_free(Executor *self)
{
    LocalExecutor *local = (LocalExecutor *)self;
    g_mutex_lock(&local->lock);
    local->is_closing = true;
    for (guint i = 0; i < local->slots->len; i++)
        g_cond_signal(&((Slot *)local->slots->pdata[i])->wakeup);
    g_mutex_unlock(&local->lock);
    for (guint i = 0; i < local->slots->len; i++)
        g_thread_join(((Slot *)local->slots->pdata[i])->thread);
    g_ptr_array_unref(local->slots);
    g_ptr_array_unref(local->idle_slots);
    gpu_pool_free(local->gpus);
    memory_share_trim(&local->memory_share, 0);
    g_free(local);
}

static guint get_max_slot_count(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return G_MAXUINT;
    g_autoptr(GPtrArray) open_fds = files_list_directory("/proc/self/fd");
    gint64 free_count =
        (gint64)MIN(limit.rlim_cur, G_MAXINT) - RESERVED_FD_COUNT - (open_fds ? open_fds->len : 0);
    return (guint)MAX(free_count / SLOT_FD_COUNT, 1);
}

Executor *local_executor_new(const ExecutorContext *context, const Capacity *capacity, int lock)
{
    static const ExecutorOps ops = {.can_fit = local_can_fit,
                                    .get_available_cpus = local_get_available_cpus,
                                    .start_job = local_start_job,
                                    .cancel_job = local_cancel_job,
                                    .set_demand = local_set_demand,
                                    .destroy = local_executor_free};
    uint32_t gpus = g_strv_length(capacity->gpus);
    LocalExecutor *local = g_new(LocalExecutor, 1);
    *local = (LocalExecutor){.executor.ops = &ops,
                             .context = *context,
                             .project_lock = lock,
                             .max_slot_count = get_max_slot_count(),
                             .total = {capacity->cpus, gpus, capacity->memory},
                             .gpus = gpu_pool_new(capacity->gpus, lock),
                             .memory_share = {.lock_fd = lock},
                             .slots = g_ptr_array_new_with_free_func(g_free),
                             .idle_slots = g_ptr_array_new()};
    return &local->executor;
}
