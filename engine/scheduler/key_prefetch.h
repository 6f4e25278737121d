/* key_prefetch.h: in a large graph, computes action keys while a core would otherwise be idle. Those of the
 * root instances are computed while the index is read. That of a wide gather, which would come last and
 * alone, is predicted from the latest results of its producers. */
#pragma once

#include "engine/scheduler/run_context.h"

typedef struct KeyPrefetch KeyPrefetch;

/* The instance count from which a graph is large. Tests lower it with XPFLOW_LARGE_GRAPH. */
uint32_t get_large_graph_threshold(void);

/* Starts on the root instances. Returns NULL for a small graph, which every function here accepts. */
KeyPrefetch *key_prefetch_start(const RunContext *context);
/* Starts again, on the instances from `first` on whose dependencies have results. Until it is stopped, the
 * caller must change neither those results nor the graph. */
void key_prefetch_resume(KeyPrefetch *prefetch, uint32_t first);
/* Stops that work. It takes a KeyPrefetch, as a callback. */
void key_prefetch_stop(void *prefetch);
void key_prefetch_free(KeyPrefetch *prefetch);

bool key_prefetch_can_predict(const KeyPrefetch *prefetch, uint32_t instance);
/* Safe from any thread. */
void key_prefetch_predict(KeyPrefetch *prefetch, uint32_t instance);
/* NULL if an upstream result has changed. The key is zero if none was computed. */
const Digest *key_prefetch_get_key(const KeyPrefetch *prefetch, uint32_t instance);
