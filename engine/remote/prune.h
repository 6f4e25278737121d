/* prune.h: deletes the oldest entries of a remote cache, and the blobs that no other entry needs. */
#pragma once

#include "engine/remote/remote_cache.h"

typedef struct {
    double max_age_seconds; /* since the push; may be infinite */
    uint64_t max_size;
    bool includes_data; /* otherwise pushed data is kept, as it may be the only copy */
    bool is_dry_run;
} PruneOptions;

typedef struct {
    uint64_t entry_count, blob_count, bytes;
} PruneTotals;

bool prune_remote_cache(RemoteCache *remote, const PruneOptions *options, PruneTotals *removed,
                        PruneTotals *kept, GError **err);
