/* ignore_reader.h: reads the `ignore` key. */
#pragma once

#include "engine/workflow/workflow.h"

/* Sets `task->ignore` to the union of the task's patterns and `top_level_patterns`, which may be NULL. */
bool read_ignore_patterns(Workflow *workflow, Task *task, const Node *top_level_patterns, GError **err);
