/* parallel.h: a loop over many small file operations, on several threads if it is long enough to amortise
 * them.
 */
#pragma once

#include "support/error.h"

typedef bool ParallelCallback(size_t index, void *user, GError **err);

/* Calls `callback` for each index below `count`, in no fixed order. A failure stops it early, and the error
 * is that of the lowest index that fails. */
bool parallel_for_each(size_t count, ParallelCallback *callback, void *user, GError **err);
/* The same for callbacks that mostly wait, on up to `thread_count` threads whatever the number of CPUs. */
bool parallel_for_each_blocking(size_t count, size_t thread_count, ParallelCallback *callback, void *user,
                                GError **err);
