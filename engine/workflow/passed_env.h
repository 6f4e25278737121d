/* passed_env.h: the variables that a task takes from the caller's environment. */
#pragma once

#include "engine/workflow/workflow.h"

/* Sets `task->passed_env` and `task->passed_env_digests`, from `pass_env` in the task and in `root`, and from
 * the exported variables that the command names. Call it after reading the command, `env` and `secrets`. */
bool passed_env_read(Workflow *workflow, Task *task, const Node *root, GError **err);
