/* result_sharing.h: moves results between the action cache and their shared form. Thread-safe. */
#pragma once

#include "engine/cache/action_cache.h"
#include "engine/cache/shared_result.h"

/* Sets all but `origin`. NULL if a record of the result is missing from the index. */
SharedResult *action_cache_export_result(ActionCache *cache, uint32_t instance, const Result *result);

typedef struct {
    NewResult row;      /* its dependency sets are in the index, unless the run is a dry run */
    const char *origin; /* JSON */
    bool is_restated;   /* some dependencies were replaced by this machine's values */
    bool is_deferred;   /* the outputs have not been downloaded */
} PulledResult;

/* Adds the result with its side outputs; in a dry run, only in memory. Free it with g_free(). */
Result *action_cache_import_result(ActionCache *cache, uint32_t instance, const SharedResult *shared,
                                   const PulledResult *pulled);

/* The origin of a result whose outputs have not been downloaded; otherwise NULL. */
char *results_get_deferred_origin(Db *db, int64_t id);
void results_mark_downloaded(Db *db, int64_t id);
