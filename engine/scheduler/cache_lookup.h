/* cache_lookup.h: decides whether instances have reusable results, and publishes those. */
#pragma once

#include "engine/scheduler/instance_state.h"
#include "engine/scheduler/key_prefetch.h"

typedef struct {
    uint32_t instance;
    bool is_prediction; /* only key_prefetch_predict() */
    bool was_attempted, was_deferred, has_dirty_upstream;
    bool may_block;          /* on the network */
    const Result *published; /* the instance's latest result, or NULL */
} LookupRequest;

typedef enum {
    LOOKUP_CANCELLED,
    LOOKUP_HIT,
    LOOKUP_MISS,
    LOOKUP_FAILED_BEFORE,
    LOOKUP_ERROR,
    LOOKUP_UNAVAILABLE, /* a miss of a pull, which executes nothing */
    LOOKUP_WOULD_BLOCK, /* nothing else is set; repeat the request with `may_block` */
} LookupStatus;

typedef struct {
    LookupRequest request;
    LookupStatus status;
    ReasonCode reason;
    /* A hit; or for a forced instance, the result that stays published if its attempt fails. */
    const Result *result;
    /* The receiver takes ownership of these. */
    char *detail, *changed_path;
    GBytes *sources; /* of a miss: the files that its inputs name */
    GError *error;
} Lookup;

/* Lookups are done in batches, so that passing them between threads costs little. */
typedef struct {
    Arena arena; /* for each result other than `request.published` */
    uint32_t count;
    Lookup lookups[];
} LookupBatch;

LookupBatch *lookup_batch_new(uint32_t count);
void lookup_batch_free(LookupBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LookupBatch, lookup_batch_free)

/* Safe from any thread. `prefetch` may be NULL. */
void lookup_batch_execute(LookupBatch *batch, const RunContext *context, KeyPrefetch *prefetch);
