/* env_allowlist.h: the environment variables that a task inherits from xpflow. */
#pragma once

#include "executor/action.h"

typedef struct {
    const char *name;
    /* A change reruns the tasks that accessed a path with this substring. NULL if the variable cannot change
     * a result, or if its effect is traced directly, as that of PATH is. */
    const char *affected_path_substring;
} InheritedVariable;

extern const InheritedVariable inherited_variables[];

/* A software environment, which may be NULL, replaces the variables that select the caller's software. */
bool is_variable_inherited(const InheritedVariable *variable, const Environment *environment);
