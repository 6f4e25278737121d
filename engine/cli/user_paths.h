/* user_paths.h: finds the project from the working directory, and makes command-line paths relative to its
 * root. As in git, the first call changes the working directory to that root, since the paths in a workflow
 * are relative to it. The returned strings are interned. */
#pragma once

#include "support/error.h"

const char *get_project_root(void);
const char *resolve_user_path(const char *path); /* returns NULL for NULL */

/* A copy of the values of --set. A value counts as a path if it starts with "./" or "../", or if it has a
 * slash or a dot and exists. Each that changes is reported on standard error. */
GStrv resolve_user_overrides(const char *const *overrides);
