/* ro_crate.h: a run as a Workflow Run RO-Crate, version 0.5 (https://w3id.org/ro/wfrun/workflow/0.5). */
#pragma once

#include "engine/history/run_queries.h"

typedef struct {
    const char *directory;               /* new or empty */
    const char *license, *author;        /* may be NULL */
    const char *const *include_patterns; /* NULL-terminated; see matches_include_pattern() */
    uint64_t max_file_size;              /* a larger file is described, but not included */
} CrateOptions;

/* {"run", "folder", "files", "bytes", "included": [PATH...], "left_out": [PATH...], "reasons": {PATH: TEXT},
 * "notes"} */
json_t *ro_crate_export(const Project *project, int64_t run, const CrateOptions *options, GError **err);
