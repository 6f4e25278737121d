/* result_import.h: converts a worker's result into the JobResult, and the files, of a local run. */
#pragma once

#include "executor/remote/client/pool_internal.h"
#include "executor/remote/protocol/job_status.h"

/* Updates `result->outcome` and writes its changes back. Every blob that `result` names must be in the store.
 * Returns false, having written nothing, if a dependency of a reattached attempt has changed. */
bool import_remote_result(RemoteWorker *worker, const Job *job, RemoteResult *result, bool is_reattached);
