/* lookup_pool.h: the threads that do cache lookups. */
#pragma once

#include "engine/scheduler/cache_lookup.h"

typedef struct LookupPool LookupPool;

/* `on_done` is called on any thread, and takes ownership of the batch. */
LookupPool *lookup_pool_new(const RunContext *context, KeyPrefetch *prefetch,
                            void (*on_done)(void *user, LookupBatch *batch), void *user);
/* Waits for the lookups that have been submitted. */
void lookup_pool_free(LookupPool *pool);

/* A request is held until lookup_pool_flush(). */
void lookup_pool_add(LookupPool *pool, const LookupRequest *request);
/* With `is_idle`, the caller has nothing else to wait for, so a single lookup may be done on its thread. */
void lookup_pool_flush(LookupPool *pool, bool is_idle);
/* Lookups that have not begun come back as LOOKUP_CANCELLED, and transfers end. */
void lookup_pool_cancel(LookupPool *pool);
