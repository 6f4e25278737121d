/* engine_support.h: runs a project's w.yaml, and says what happened in a form that is easy to compare. */
#pragma once

#include "tests/support/test_project.h"

/* A new project with this w.yaml. */
TestProject *create_workflow_project(const char *workflow);

/* `xpflow run w.yaml --json OPTIONS`, whatever its status. */
const CommandResult *run_workflow_unchecked(const TestProject *project, const char *options);
/* The same, which must succeed. Returns get_instances_by_state(ran, "ran"). */
const char *run_workflow(const TestProject *project, const char *options);
/* What `xpflow status w.yaml` prints. */
const char *get_workflow_status(const TestProject *project);

/* The instances in this state, in graph order and separated by spaces, each as TASK or TASK/VALUE,VALUE. */
const char *get_instances_by_state(const CommandResult *command_result, const char *state);
/* A member of the first instance of a task, such as its "reason". */
const char *get_instance_field(const CommandResult *command_result, const char *task, const char *key);

/* A file below results/w/. */
const char *read_result_file(const TestProject *project, const char *relative);
/* True once the process whose id is in this file has gone. */
bool has_process_exited(const TestProject *project, const char *pid_file);

/* Goes before a shell command, so that it dies if it takes more memory. */
const char *format_memory_limit(int megabytes);
