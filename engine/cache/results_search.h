/* results_search.h: narrows the dependencies of a task that searches results/, as `find .` does.
 *
 * Only the results of upstream tasks are certain to exist when a task runs. Those of the task itself and of
 * the others are created and removed during a run, so traversing them must not cause a rerun. */
#pragma once

#include "engine/workflow/graph.h"
#include "executor/job.h"

/* Rewrites the dependency sets of `job_result`, an attempt of `instance`, if it listed results/ or the
 * workflow's directory in it. */
void narrow_results_search(const Graph *graph, uint32_t instance, JobResult *job_result);
