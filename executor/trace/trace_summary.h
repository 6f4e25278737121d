/* trace_summary.h: gathers what access analysis needs from the system after an attempt, and runs it. */
#pragma once

#include "executor/trace/access_log.h"

/* Sets the side outputs of `job_result` and, if `with_dependencies`, all that analyze_dependencies() sets. */
void summarize_trace(AccessLog *log, bool with_dependencies, JobResult *job_result);
/* While the attempt runs: sets what analyze_dependencies() sets, for `records`, which are `log->records` or
 * some of them. The dependencies on the paths that the task has written are meaningless. */
void summarize_running_trace(AccessLog *log, GHashTable *records, JobResult *job_result);
