/* blob_download.h: copies files and directories from a peer's store into the local one (blob_transfer.h).
 * New blobs are readable only by their owner. */
#pragma once

#include "executor/remote/client/blob_transfer.h"

typedef struct BlobDownload BlobDownload;

/* Takes ownership of `contents`, an array of FileDigest. If `is_durable`, blobs are flushed to disk. */
BlobDownload *blob_download_new(Store *store, GArray *contents, bool is_durable);
void blob_download_free(BlobDownload *download); /* accepts NULL */

/* Stores the small blobs in the field "blobs" of any message. */
TransferStatus blob_download_store_inline(BlobDownload *download, const json_t *message, GError **err);
/* `request` is valid until the next call. */
TransferStatus blob_download_next_request(BlobDownload *download, HttpRequest *request, GError **err);
/* `message` is the reply's body if that is a JSON object. */
TransferStatus blob_download_handle_reply(BlobDownload *download, const HttpReply *reply,
                                          const json_t *message, GError **err);
