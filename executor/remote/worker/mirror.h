/* mirror.h: the directory in which one task at a time runs on a worker. Each path is materialized just before
 * the task first accesses it, so the task sees the entire project and only what it reads is transferred. */
#pragma once

#include "executor/remote/protocol/job_status.h"
#include "executor/remote/worker/metadata_cache.h"
#include "executor/trace/dependencies.h"

typedef struct Mirror Mirror;

/* Between tasks, the mirror retains up to `max_retained_bytes` of files for the next one. */
Mirror *mirror_new(const char *root, Store *store, DigestCache *digests, uint64_t max_retained_bytes);
void mirror_free(Mirror *mirror);
const char *mirror_get_root(const Mirror *mirror);

void mirror_begin_attempt(Mirror *mirror, const JobRequest *job_request,
                          const CoordinatorClient *coordinator);
/* Implements ExecRoot.prepare_access (job.h). After a failure the task must not continue. */
bool mirror_prepare_access(Mirror *mirror, const char *path, unsigned flags, GError **err);
/* Sets `result->changes`, whose files it stores, and `result->missing_paths`. */
bool mirror_end_attempt(Mirror *mirror, RemoteResult *result, GError **err);
