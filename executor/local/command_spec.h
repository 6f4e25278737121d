/* command_spec.h: the executable, arguments, environment and redirections of a job. */
#pragma once

#include "executor/local/task_environment.h"

typedef struct {
    char *program;
    GPtrArray *arguments, *env, *redirections; /* strings, not NULL-terminated */
    bool is_list;                              /* see SupervisorRequest */
    bool skips_shell; /* if exec fails, rebuild with `force_shell` to get the shell's behaviour */
} CommandSpec;

typedef struct {
    const char *root, *work_directory;
    const char *gpus;                 /* the task's own devices, comma separated; or NULL */
    const char *checkpoint_directory; /* absolute; or NULL */
    bool force_shell, is_traced;
    const TaskEnvironment *environment; /* or NULL */
} CommandOptions;

bool command_spec_build(CommandSpec *command_spec, const Job *job, const CommandOptions *options,
                        GError **err);
void command_spec_clear(CommandSpec *command_spec);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CommandSpec, command_spec_clear)
