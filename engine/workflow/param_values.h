/* param_values.h: the ways to write a param's values: one, a list, a range, files, a table, or an override.
 */
#pragma once

#include "engine/workflow/value_names.h"

/* Both append Values. Where `declared` holds maps, a plain name picks those of them that have it. */
bool values_read(Workflow *workflow, const Node *node, const GArray *declared, GArray *values, GError **err);
/* `list` is comma separated, with \, for a comma. */
bool values_read_option(Arena *arena, const char *list, Position position, const GArray *declared,
                        GArray *values, GError **err);

/* True for a map such as {range: ...}, which is not itself a value. */
bool values_is_generator(const Node *map);
