/* properties.h: the values of the placeholders {workflow.name}, {workflow.digest} and {workflow.commit}. */
#pragma once

#include "engine/workflow/workflow.h"

/* Returns a new string that needs no shell quoting, or NULL if there is no such property. */
char *workflow_get_property(const Workflow *workflow, const Scope *scope, const char *name);
