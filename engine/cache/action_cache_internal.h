/* action_cache_internal.h: the definition of ActionCache, for action_cache.c and attempt_tracking.c. */
#pragma once

#include "engine/cache/action_cache.h"
#include "engine/cache/package_changes.h"
#include "engine/cache/side_outputs.h"

struct ActionCache {
    GMutex lock; /* protects `side_outputs`, `package_changes` and `start_count` */
    PackageChanges *package_changes;
    SideOutputs side_outputs;
    unsigned start_count;
    int64_t initial_result_id;
    gint has_side_writers; /* atomic; while it is 0, a lookup does not acquire `lock` */
};

/* The caller holds `cache->lock`. */
static inline void action_cache_follow_other_runs(ActionCache *cache, int64_t result_id)
{
    follow_other_runs(&cache->side_outputs, result_id);
    if (cache->side_outputs.index->writers->len > 0)
        g_atomic_int_set(&cache->has_side_writers, TRUE);
}
