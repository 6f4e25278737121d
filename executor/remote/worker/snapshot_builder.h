/* snapshot_builder.h: copies a running task's checkpoint directory into a worker's store, as it was at one
 * instant between two saves. It runs on the thread that answers the task's traced system calls, so no file is
 * opened, renamed or removed meanwhile. */
#pragma once

#include "executor/remote/protocol/snapshot.h"
#include "executor/remote/worker/blob_cache.h"

typedef struct SnapshotBuilder SnapshotBuilder;

SnapshotBuilder *snapshot_builder_new(BlobCache *blob_cache);
void snapshot_builder_free(SnapshotBuilder *builder); /* accepts NULL */

/* Extracts `manifest`, whose blobs are in the store, to the checkpoint directory of the mirror `root`. */
bool snapshot_builder_restore_files(SnapshotBuilder *builder, GBytes *manifest, const char *root,
                                    const char *directory, GError **err);
/* Returns a manifest if the directory has changed and the task is not in the middle of a save. Otherwise it
 * returns NULL, and sets `err` only on a failure. The blobs stay pinned until the next call. */
GBytes *snapshot_builder_poll_files(SnapshotBuilder *builder, int supervisor_pid, GError **err);
/* The same once the task has exited. It always returns a manifest or an error. */
GBytes *snapshot_builder_copy_final_files(SnapshotBuilder *builder, GError **err);
