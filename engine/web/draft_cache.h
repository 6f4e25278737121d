/* draft_cache.h: an LRU cache of the workflow versions open in the web UI, each with a dry run that is
 * refreshed in the background. Not thread-safe. */
#pragma once

#include "engine/status/status_table.h"

typedef struct DryRunJob DryRunJob;

typedef struct {
    DigestHex id;
    char *file;
    const char *name; /* of the workflow, set for each request */
    GBytes *text;
    char **overrides;
    StatusTable *table; /* NULL during parsing, and for an invalid workflow */
    GError *error;      /* validation or dry-run error, or NULL */
    DryRunJob *job;     /* the pending job, or NULL */
    double epoch;       /* epoch of the dry run in `table`; negative without a dry run */
    gint64 expiry_time;
} Draft;

typedef struct DraftCache DraftCache;

/* `recipes` is borrowed. */
DraftCache *draft_cache_new(const char *const *recipes);
void draft_cache_free(DraftCache *cache);

/* Drafts can be evicted, so a returned pointer is valid only until the next call of either function. */
Draft *draft_cache_add_draft(DraftCache *cache, const char *file, GBytes *text, const char *const *overrides);
Draft *draft_cache_find_draft(DraftCache *cache, const char *id); /* or NULL */

/* Applies the result of a finished job, and starts a new job if the dry run has expired or has another
 * `epoch` (any number that changes when results change). If `is_running`, the job only validates the
 * workflow. */
void draft_cache_refresh_status(DraftCache *cache, Draft *draft, double epoch, bool is_running);
/* Makes the next refresh start a new dry run, which no earlier one can stand in for. */
void draft_cache_invalidate_status(Draft *draft);
