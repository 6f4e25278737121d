/* instance_config.h: gives each instance its InstanceConfig, and makes the checks that need a param's value.
 */
#pragma once

#include "engine/workflow/graph.h"

/* For the instances from `first` on, which are the last of their tasks. Unless `is_strict`, an invalid value
 * is recorded for graph_get_error(), and is no error here. */
bool instance_configs_assign(Graph *graph, uint32_t first, bool is_strict, GError **err);
/* True if the instances of `task` may have different configs. */
bool instance_config_varies(const Task *task);
