/* gc.h: removes old results, with the blobs, source copies, history and logs that only they need. */
#pragma once

#include "engine/cache/project.h"

#include <jansson.h>

/* Current and pinned results, and their lineage, are retained regardless of the limits. */
typedef struct {
    double max_age_seconds; /* seconds since a result was last in use; INFINITY for no limit */
    uint64_t max_size;      /* bytes of blobs, copies, logs and checkpoints; UINT64_MAX for no limit */
    bool is_dry_run;        /* only count; this needs no more than PROJECT_READ */
} GcOptions;

/* {"dry_run", "removed": {"results", "runs", "attempts", "blobs", "checkpoints", "bytes"}, "kept":
 * {"results", "runs", "checkpoints", "bytes", "needed_bytes", "checkpoint_bytes"}, "edited_bytes"} */
json_t *gc_collect_garbage(Project *project, const GcOptions *options, GError **err);
