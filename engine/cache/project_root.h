/* project_root.h: finds the project that a directory belongs to. */
#pragma once

#include "support/error.h"

/* The nearest directory at or above `directory`, a real path, that has a state directory. As with git, the
 * search ends at the top of a git work tree and of a file system. Without a match it is `directory`. */
char *project_find_root(const char *directory);
