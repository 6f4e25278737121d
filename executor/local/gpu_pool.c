#include "executor/local/gpu_pool.h"

#include "executor/local/capacity.h"
#include "executor/lock_file.h"

/* How long a released device is left to a run that is waiting for one. Runs poll more often than this. */
enum { HANDOVER_US = 200000 };

typedef struct {
    char *name;
    int64_t lock_offset;
    bool is_locked; /* it is reserved, or has an owner */
    const void *owner;
    gint64 handover_end_time;
} Gpu;

struct GpuPool {
    int lock_fd;
    bool is_in_queue, was_refused;
    uint32_t count;
    Gpu gpus[];
};

GpuPool *gpu_pool_new(char *const *devices, int lock_fd)
{
    uint32_t count = g_strv_length((char **)devices);
    GpuPool *pool = g_malloc0(sizeof *pool + count * sizeof *pool->gpus);
    pool->lock_fd = lock_fd;
    pool->count = count;
    g_autofree char *machine = capacity_format_machine_name();
    for (uint32_t i = 0; i < count; i++)
        pool->gpus[i] =
            (Gpu){g_strdup(devices[i]), .lock_offset = lock_file_get_name_offset(machine, devices[i])};
    return pool;
}

void gpu_pool_free(GpuPool *pool)
{
    pool->was_refused = false;
    gpu_pool_cancel_reservations(pool);
    for (uint32_t i = 0; i < pool->count; i++)
        g_free(pool->gpus[i].name);
    g_free(pool);
}

bool gpu_pool_reserve_devices(GpuPool *pool, uint32_t count)
{
    for (Gpu *gpu = pool->gpus; count > 0 && gpu < pool->gpus + pool->count; gpu++) {
        gpu->is_locked =
            gpu->is_locked || (g_get_monotonic_time() >= gpu->handover_end_time &&
                               lock_file_try_acquire(pool->lock_fd, gpu->lock_offset, LOCK_EXCLUSIVE));
        count -= gpu->is_locked && !gpu->owner;
    }
    pool->was_refused |= count > 0;
    return count == 0;
}

static void unlock_device(const GpuPool *pool, Gpu *gpu)
{
    lock_file_release(pool->lock_fd, gpu->lock_offset);
    gpu->is_locked = false;
    gpu->owner = NULL;
}

void gpu_pool_cancel_reservations(GpuPool *pool)
{
    bool is_waiting = pool->was_refused;
    pool->was_refused = false;
    for (Gpu *gpu = pool->gpus; gpu < pool->gpus + pool->count; gpu++)
        if (gpu->is_locked && !gpu->owner)
            unlock_device(pool, gpu);
    if (is_waiting && !pool->is_in_queue)
        lock_file_try_acquire(pool->lock_fd, LOCK_GPU_QUEUE, LOCK_SHARED);
    else if (!is_waiting && pool->is_in_queue)
        lock_file_release(pool->lock_fd, LOCK_GPU_QUEUE);
    pool->is_in_queue = is_waiting;
}

void gpu_pool_assign_devices(GpuPool *pool, const void *owner, uint32_t count)
{
    for (Gpu *gpu = pool->gpus; count > 0 && gpu < pool->gpus + pool->count; gpu++) {
        if (gpu->is_locked && !gpu->owner) {
            gpu->owner = owner;
            count--;
        }
    }
}

char *gpu_pool_format_devices(const GpuPool *pool, const void *owner)
{
    GString *list = g_string_new(NULL);
    for (const Gpu *gpu = pool->gpus; gpu < pool->gpus + pool->count; gpu++)
        if (gpu->owner == owner)
            g_string_append_printf(list, "%s%s", list->len ? "," : "", gpu->name);
    return g_string_free(list, list->len == 0);
}

void gpu_pool_release_devices(GpuPool *pool, const void *owner)
{
    for (Gpu *gpu = pool->gpus; gpu < pool->gpus + pool->count; gpu++) {
        if (gpu->owner != owner)
            continue;
        unlock_device(pool, gpu);
        if (lock_file_is_held(pool->lock_fd, LOCK_GPU_QUEUE, 1))
            gpu->handover_end_time = g_get_monotonic_time() + HANDOVER_US;
    }
}
