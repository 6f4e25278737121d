/* package_recorder.h: names the packages that an attempt read. */
#pragma once

#include "executor/packages/package_index.h"
#include "executor/trace/access_log.h"

/* Sets `job_result->packages` from its dependency sets and from the files of its environment. The caller
 * keeps
 * `*cached_index`, which starts as NULL, for the next attempt. */
void record_attempt_packages(PackageIndex **cached_index, const AccessLog *log, JobResult *job_result);
