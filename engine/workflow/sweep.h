/* sweep.h: reads what a workflow varies: params, recipes, overrides and exclusions. */
#pragma once

#include "engine/workflow/placeholder.h"
#include "engine/workflow/workflow.h"

bool sweep_read(Workflow *workflow, const Node *recipes, const char *const *sets, GError **err);
/* Appends to `*exclusions`. */
bool sweep_read_exclusions(Workflow *workflow, const Node *list, Exclusion **exclusions, uint32_t *count,
                           GError **err);
/* A list of param names. */
bool sweep_read_names(Workflow *workflow, const Node *list, IndexList *params, GError **err);

/* Checks that a key is a name as in placeholder.h. `description` is the kind of thing that it names. */
bool check_identifier(const Node *key, const char *description, GError **err);
