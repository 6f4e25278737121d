/* registry.h: the list of built-in tasks. */
#pragma once

#include "tasks/core/task.h"

/* In the order of an experiment, ending in NULL. */
extern const TaskType *const task_types[];

const TaskType *task_type_find(const char *name, GError **err);

/* Made by the build from the sources of all tasks. */
extern const char tasks_source_digest[];
