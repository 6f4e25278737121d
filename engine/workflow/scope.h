/* scope.h: what the names in a workflow file refer to. Each inclusion of a file has a scope of its own. */
#pragma once

#include "engine/workflow/workflow.h"

/* The scope of the file that contains `node`; the root scope for a node of any other file. */
const Scope *scope_get(const Workflow *workflow, const Node *node);

/* What a param's name stands for. At most one field is set. */
typedef struct {
    uint32_t param;    /* or NO_INDEX */
    const Node *text;  /* text with placeholders, from an include's `with` */
    const Node *input; /* a value of an include's `inputs` */
} NameBinding;

/* In each of these, `reference` is the node in which `name` is written. */
NameBinding scope_resolve_name(const Workflow *workflow, const Node *reference, const char *name);
/* NO_INDEX if there is none; then, if `err` is not NULL, it is set and suggests another name. */
uint32_t scope_find_param(const Workflow *workflow, const Node *reference, const char *name, GError **err);
uint32_t scope_find_task(const Workflow *workflow, const Node *reference, const char *id, GError **err);
/* The tasks that `id` stands for: one task, or all those of an include. `reference` may be NULL for the root
 * scope. */
bool scope_find_tasks(const Workflow *workflow, const Node *reference, const char *id, uint32_t *first,
                      uint32_t *end, GError **err);

/* If `node` is "{NAME}" and an include's `inputs` sets NAME, returns that value; otherwise `node`. */
const Node *scope_resolve_input(const Workflow *workflow, const Node *node);
/* True if the include of `scope` replaces its param `name` by an input or by text with placeholders. */
bool scope_replaces_param(const Scope *scope, const char *name);
/* Sets Scope.param_names, once all params are declared. */
void scopes_assign_param_names(Workflow *workflow);
