/* dry_run_status.h: the status between runs: a dry run, merged with the attempt history. */
#pragma once

#include "engine/scheduler/run.h"
#include "engine/status/status_table.h"

/* `dry_run` has been executed. NULL if the index cannot be read. */
StatusTable *dry_run_status_build(Project *project, const Run *dry_run, GError **err);
/* Executes the dry run too. Returns NULL without an error if `*is_cancelled`, which is optional and read
 * atomically, becomes true first. */
StatusTable *dry_run_status_compute(Project *project, const Graph *graph, gint *is_cancelled, GError **err);
