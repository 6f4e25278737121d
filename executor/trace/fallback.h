/* fallback.h: the fallback dependencies of a task that cannot be traced. */
#pragma once

#include "executor/job.h"
#include "executor/trace/access_log.h"

/* Records as read: every file of the project, the programs, files and whole directories that the job names,
 * and the directories in module search paths. */
void record_fallback_accesses(AccessLog *access_log, const Job *job);
