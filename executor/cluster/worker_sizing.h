/* worker_sizing.h: computes the sizes of the workers to request from a cluster. */
#pragma once

#include "executor/executor.h"

typedef struct {
    Resources default_size; /* `cpus` is the maximum for small tasks; `memory` and `gpus` are minimums */
    const GArray *nodes;    /* the Resources of each kind of node; empty if unknown */
} WorkerSizing;

bool resources_can_fit_task(const Resources *worker, const Resources *needs);
/* Returns false and sets `err` if no node can fit a worker for `needs`. */
bool worker_sizing_can_fit(const WorkerSizing *sizing, const Resources *needs, GError **err);

/* Returns the Resources of up to `max_count` new workers, for the demand that `available_sizes` (also
 * Resources) cannot fit. */
GArray *worker_sizing_plan_workers(const WorkerSizing *sizing, const GArray *demands,
                                   const GArray *available_sizes, size_t max_count);
