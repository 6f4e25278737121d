/* untraced_writes.h: recognizes what a task has added to its log directories without being traced. */
#pragma once

#include "executor/checkpoint/read_log.h"

/* Returns a READ_LOG_WRITTEN record for each path that has changed since `start_time`, in seconds since 1970,
 * and that is in a directory which `traced_writes` created, or is named like a path that they created. */
GBytes *find_untraced_writes(const char *root, const ReadLog *traced_writes, double start_time);
