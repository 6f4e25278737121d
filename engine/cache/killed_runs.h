/* killed_runs.h: cleans up after runs whose process died. */
#pragma once

#include "engine/cache/project.h"

/* Marks them as killed, and moves the partial outputs of their attempts next to the logs. `own_run_id` is
 * the run of this process, or 0. */
void clean_up_killed_runs(const Project *project, int64_t own_run_id);
/* Requires that no other process is running tasks. */
bool clean_up_temporary_files(const Project *project, GError **err);
