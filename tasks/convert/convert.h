/* convert.h: a RecSysExp configuration as a workflow. */
#pragma once

#include "support/error.h"

#include <jansson.h>

/* Returns {"workflow": YAML text, "notes": [what was not converted exactly]}, or {"error": message} with
 * "line" and "column" if those are known. */
json_t *convert_config(const char *text);
