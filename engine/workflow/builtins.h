/* builtins.h: asks xpflow-task about the built-ins that a graph uses. The engine knows nothing else of them.
 */
#pragma once

#include "engine/workflow/graph.h"

/* Checks their inputs and settings, and completes their Shapes. */
bool builtins_resolve(Graph *graph, uint32_t first_config, bool is_strict, GError **err);

/* True if the input is always handed over as an index, because it stands for several files. */
bool input_has_multiple_files(const Input *input);
