/* conversion.h: a configuration of another tool as workflow text. The tasks program knows the formats. */
#pragma once

#include "support/error.h"

/* True for a JSON file that lists experiments instead of tasks. */
bool is_convertible_config(const char *file, const char *text);
/* Returns YAML, and appends to `notes` a line for each part of `text` that was not converted exactly. */
char *convert_to_workflow(const char *file, const char *text, GString *notes, GError **err);
