/* search_space_reader.h: reads the `space` of a search. */
#pragma once

#include "engine/workflow/yaml_tree.h"
#include "support/search/study.h"

/* Sets the dimensions of `study`. `node` maps each name to a range or to values, or lists NAME=... as `tune`
 * takes them. */
bool search_space_read(Arena *arena, const Node *node, StudyOptions *study, GError **err);
/* Checks that `name` can be one more field of the trials of `study`. */
bool search_space_check_name(const StudyOptions *study, const Node *name, GError **err);
/* True for the columns that the table of trials has of its own. */
bool is_reserved_search_column(const char *name);
