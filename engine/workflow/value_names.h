/* value_names.h: the names and fields of a param's values, however they were written. */
#pragma once

#include "engine/workflow/workflow.h"

/* True if `name` is the value's text, or the `name` field of a map. */
bool value_has_name(const Value *value, const char *name);
/* Gives a map the text that spells out all of its fields. */
void value_set_full_name(Arena *arena, Value *value);
/* Gives a map the text of its `label`, or else of its `name`, or else its full name. */
void value_set_name(Arena *arena, Value *value);
bool values_have_equal_fields(const Value *a, const Value *b);
/* Ends in NULL. */
const char **values_collect_field_names(Arena *arena, const GArray *values);
/* Text, or a list of texts joined with commas. */
bool values_join_list(Arena *arena, const Node *node, const char *description, const char **text,
                      GError **err);
/* Maps that share a name are told apart by the rest of their fields. Fails for equal values. */
bool values_assign_distinct_labels(Arena *arena, GArray *values, Position position, GError **err);
