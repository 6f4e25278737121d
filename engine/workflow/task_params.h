/* task_params.h: works out which params each task has instances for, from its placeholders and its inputs. */
#pragma once

#include "engine/workflow/workflow.h"

/* Reads the task's `gather` and `allow_missing`. */
bool task_params_read_gather(Workflow *workflow, Task *task, GError **err);
/* Adds the tasks that its late params come from to the needs of each task. */
bool task_params_add_needs(Workflow *workflow, GError **err);
/* Needs `workflow->order`. */
bool task_params_resolve(Workflow *workflow, GError **err);
