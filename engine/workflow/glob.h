/* glob.h: file patterns, with ** for any number of directories. */
#pragma once

#include "support/error.h"

bool glob_is_pattern(const char *text);
/* The matches in byte order. A wildcard never descends into xpflow's own directories. */
GPtrArray *glob_expand(const char *pattern);
