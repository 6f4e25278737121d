/* forced_instances.h: the instances that a run must attempt even if they are cached. */
#pragma once

#include "engine/scheduler/run.h"

/* The two fields of RunOptions. Instances of late tasks have no index before a run, so they go by name. */
typedef struct {
    bool *flags;
    GPtrArray *selectors; /* ending in NULL */
} ForcedInstances;

/* `selectors` ends in NULL. Clear `forced` even after a failure. */
bool forced_instances_init(ForcedInstances *forced, const Graph *graph, const char *const *selectors,
                           GError **err);
void forced_instances_clear(ForcedInstances *forced);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ForcedInstances, forced_instances_clear)

/* `graph` may be one that a run has grown. */
void forced_instances_add(ForcedInstances *forced, const Graph *graph, uint32_t instance);
/* Before another pass: leaves those that `run` has not rerun. */
void forced_instances_remove_completed(ForcedInstances *forced, const Run *run);
