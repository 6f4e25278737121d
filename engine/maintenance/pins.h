/* pins.h: named runs and results, which gc never removes. */
#pragma once

#include "engine/cache/project.h"

#include <jansson.h>

/* {"pins": [{"name", "run", "result", "workflow", "instance"}...]}; for a result, "run" is its producer. */
json_t *pins_list(const Project *project, GError **err);

/* Both functions need PROJECT_WRITE. `target` is a run (run_queries.h) or else a result's path, and
 * `target_path` is that path relative to the project. `name` may be NULL. */
bool pins_add(Project *project, const char *target, const char *target_path, const char *name, GError **err);
/* `name` is a pin name or the number of a pinned run. */
bool pins_remove(Project *project, const char *name, GError **err);
