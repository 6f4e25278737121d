/* describe.h: the task tables as help text and as JSON. */
#pragma once

#include "tasks/core/task.h"

#include <jansson.h>

void describe_all_tasks(GString *out);
void describe_task(const TaskType *type, GString *out);
json_t *describe_task_json(const TaskType *type);
