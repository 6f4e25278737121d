/* task_reader.h: reads one task, once the params and every task's id are known. */
#pragma once

#include "engine/workflow/workflow.h"

/* `root` is the workflow's top-level map, which has the keys that apply to every task. */
bool task_read(Workflow *workflow, Task *task, const Node *root, GError **err);

extern const char *const limit_keys[LIMIT_COUNT];
