/* diff.h: the differences between two runs, as JSON. */
#pragma once

#include "engine/history/run_queries.h"

/* "before" and "after" are the runs. "params", "code", "inputs", "packages", "software", "results" and
 * "metrics" are lists of differences, and "notes" explains why they may be incomplete. */
json_t *diff_runs(const Project *project, int64_t before, int64_t after, GError **err);
