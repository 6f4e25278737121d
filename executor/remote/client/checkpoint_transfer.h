/* checkpoint_transfer.h: the coordinator's side of a remote attempt's checkpoint. It sends the files that the
 * attempt starts from, and replaces them with each snapshot that the worker offers. These calls may block. */
#pragma once

#include "executor/remote/client/blob_download.h"
#include "executor/remote/protocol/job_request.h"
#include "executor/remote/protocol/snapshot.h"

#include "executor/executor.h"

typedef struct CheckpointTransfer CheckpointTransfer;

/* Validates the checkpoint of `job`, as checkpoint_prepare() does. */
CheckpointTransfer *checkpoint_transfer_new(const ExecutorContext *context, const Job *job, GError **err);
void checkpoint_transfer_free(CheckpointTransfer *transfer); /* accepts NULL */

const char *checkpoint_transfer_get_id(const CheckpointTransfer *transfer);
/* Appends the checkpoint's field of a job request. */
void checkpoint_transfer_write_request(const CheckpointTransfer *transfer, GString *json);
/* Returns the project path of the checkpoint's file with this digest, or NULL. */
char *checkpoint_transfer_find_path(const CheckpointTransfer *transfer, const Digest *digest);

/* Returns the download of the files of `snapshot` that have changed. Free it before the next call. */
BlobDownload *checkpoint_transfer_start_download(CheckpointTransfer *transfer, const Snapshot *snapshot);
/* Call it once that download is complete. */
bool checkpoint_transfer_install_snapshot(CheckpointTransfer *transfer, const Snapshot *snapshot,
                                          GError **err);
/* Call it once the dependencies of `job_result` have been mapped to this machine. */
void checkpoint_transfer_add_earlier_reads(const CheckpointTransfer *transfer, JobResult *job_result);
