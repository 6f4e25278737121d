/* capacity.h: the resources of a machine that are available to tasks. */
#pragma once

#include "executor/job.h"

typedef struct {
    uint32_t cpus;
    uint64_t memory;
    char **gpus; /* device names, NULL-terminated */
} Capacity;

/* Detects each resource that is not specified: `cpus` is -1, or a count; `memory` NULL, or a size; `gpus`
 * NULL, a count, or device names with a comma after or between them. */
bool capacity_detect_resources(Capacity *capacity, int cpus, const char *memory, const char *gpus,
                               GError **err);
void capacity_clear(Capacity *capacity);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Capacity, capacity_clear)
uint64_t capacity_detect_memory(void);
/* Equal for processes that share their GPUs and memory. */
char *capacity_format_machine_name(void);
/* Returns the name of the environment variable in which the ids of `Capacity.gpus` select devices. */
const char *capacity_get_gpu_variable(void);

/* Returns false and sets `err` if `needs` exceeds `total`. A larger CPU count is clamped, not rejected. */
bool resources_check_fit(const Resources *total, const Resources *needs, GError **err);
/* Returns the part of `total` that is allocated for `needs`. */
Resources resources_compute_allocation(const Resources *total, const Resources *needs);
/* Returns the free CPU count if `needs` fits in `total` minus `used`; otherwise 0. */
uint32_t resources_get_available_cpus(const Resources *total, const Resources *used, const Resources *needs);
/* Adds (`sign` 1) or subtracts (-1) the allocation for `needs` in `used`. */
void resources_update_usage(const Resources *total, Resources *used, const Resources *needs, int sign);
