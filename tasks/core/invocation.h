/* invocation.h: one invocation of a built-in task, from KEY=VALUE pairs to files in an output directory. */
#pragma once

#include "tasks/core/task.h"

/* `inputs` maps NAME, or NAME.index for an index of gathered files, to a path; `settings` maps a name to its
 * value. For `unused` and `invalid_key`, see settings_new(). Accesses no files. */
Task *task_new(const TaskType *type, GHashTable *inputs, GHashTable *settings, GPtrArray *unused,
               const char **invalid_key, GError **err);
void task_free(Task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

/* Returns the InputSpec for the key NAME or NAME.index, or NULL. */
const InputSpec *task_type_find_input(const TaskType *type, const char *key);
/* Returns the file name of `output`, or NULL if the task's settings disable that output. */
char *task_get_output_filename(const Task *task, const OutputSpec *output);

bool task_run(Task *task, const char *output_directory, GError **err);
