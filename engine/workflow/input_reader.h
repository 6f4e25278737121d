/* input_reader.h: reads the `inputs` of a task. */
#pragma once

#include "engine/workflow/workflow.h"

bool task_read_inputs(Workflow *workflow, Task *task, GError **err);
