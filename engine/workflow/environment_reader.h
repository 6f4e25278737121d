/* environment_reader.h: reads the `environment` of a task or of its workflow. */
#pragma once

#include "engine/workflow/workflow.h"

/* Sets `task->environment`. */
bool read_environment(Workflow *workflow, Task *task, const Node *root, GError **err);
