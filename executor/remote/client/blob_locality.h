/* blob_locality.h: which worker has which large blobs, so that tasks can be sent to them. */
#pragma once

#include "executor/remote/client/pool_internal.h"

/* Queries the workers for the large inputs of `action` that are new to this run, which they may have from
 * earlier runs. Returns false, and never calls `on_done`, if no query is needed. Call it without the lock. */
bool blob_locality_query(Pool *pool, const Action *action, void (*on_done)(void *user), void *user);
/* Records that `worker` has the stored `content`. Call it without the lock. */
void blob_locality_add_output(RemoteWorker *worker, const FileDigest *content);
/* Records that `worker` is about to get the inputs of `action`. Call it with the lock. */
void blob_locality_add_inputs(RemoteWorker *worker, const Action *action);
