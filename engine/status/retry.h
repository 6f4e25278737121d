/* retry.h: chooses the instances that `run --retry` and `run --resume-from` cover. */
#pragma once

#include "engine/status/status_table.h"

/* Returns targets for graph_expand(): the instances flagged in `is_start`, and the selected instances
 * downstream of them, except those that also depend on an unrelated failed instance. */
GStrv retry_select_targets(const StatusTable *table, const bool *is_start);
/* By instance: whether it is among those targets. Free the array with g_free(). */
bool *retry_find_instances(const StatusTable *table, const bool *is_start);
