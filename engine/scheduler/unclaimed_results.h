/* unclaimed_results.h: the latest results of late tasks, until the graph has an instance for each or is known
 * never to get one. Those are unpublished; results whose values stay pending are not. Every function but the
 * first accepts NULL. */
#pragma once

#include "engine/scheduler/output_sync.h"
#include "engine/workflow/graph_growth.h"

typedef struct UnclaimedResults UnclaimedResults;

/* The results are loaded into `arena`. */
UnclaimedResults *unclaimed_results_new(const OutputSync *sync, Arena *arena);
void unclaimed_results_free(UnclaimedResults *unclaimed);

/* For output_sync_load(). The set loads the results with late values itself, when the first is needed, so
 * that their keys can be computed meanwhile. */
LateResults unclaimed_results_get_receiver(UnclaimedResults *unclaimed);
bool unclaimed_results_are_loaded(const UnclaimedResults *unclaimed);
/* Removes and returns the result at the instance's path; or NULL. */
const Result *unclaimed_results_claim(UnclaimedResults *unclaimed, uint32_t instance);

/* Unpublishes the results for values that `group` no longer has. */
bool unclaimed_results_handle_closed_group(UnclaimedResults *unclaimed, const ValueGroup *group,
                                           GError **err);
/* Once the graph is complete: unpublishes the rest, and frees the set. */
bool unclaimed_results_finish(UnclaimedResults *unclaimed, GError **err);
