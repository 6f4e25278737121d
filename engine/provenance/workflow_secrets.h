/* workflow_secrets.h: the values of a workflow's secrets. */
#pragma once

#include "engine/workflow/workflow.h"
#include "executor/action.h"

/* Each variable that some task lists in `secrets` and that is set in this process's environment. */
KeyValueList read_workflow_secrets(const Workflow *workflow, Arena *arena);
