/* gpu_pool.h: gives each GPU to one task at a time, also across the runs that share a lock file. Not
 * thread-safe. */
#pragma once

#include "support/error.h"

#include <stdint.h>

typedef struct GpuPool GpuPool;

/* `devices` is NULL-terminated. `lock_fd` is that of lock_file.h, or -1. */
GpuPool *gpu_pool_new(char *const *devices, int lock_fd);
void gpu_pool_free(GpuPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpuPool, gpu_pool_free)

/* Returns true if `count` devices are free, and keeps other runs from taking them. */
bool gpu_pool_reserve_devices(GpuPool *pool, uint32_t count);
/* Lets other runs take the reserved devices. If a reservation has failed since the last call, they also
 * leave the next device that they release to this one. */
void gpu_pool_cancel_reservations(GpuPool *pool);
/* Gives `count` reserved devices to `owner`. */
void gpu_pool_assign_devices(GpuPool *pool, const void *owner, uint32_t count);
/* The devices of `owner`, separated by commas; NULL if it has none. */
char *gpu_pool_format_devices(const GpuPool *pool, const void *owner);
void gpu_pool_release_devices(GpuPool *pool, const void *owner);
