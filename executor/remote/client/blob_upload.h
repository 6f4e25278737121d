/* blob_upload.h: sends a peer the blobs that it lacks (blob_transfer.h). A peer gets only the blobs of the
 * given files, and those for which `find_path` returns a path. */
#pragma once

#include "executor/executor.h"
#include "executor/remote/client/blob_transfer.h"

/* The large blobs sent to one peer, so that concurrent uploads send each only once. Thread-safe. */
typedef struct UploadRegistry UploadRegistry;
UploadRegistry *upload_registry_new(void);
void upload_registry_free(UploadRegistry *registry);
/* Call it before querying the peer's missing blobs. */
guint upload_registry_get_completed_count(UploadRegistry *registry);

typedef struct {
    const ExecutorContext *context;
    const ActionFile *files;
    size_t file_count;
    /* Returns a copy of the project path of another file that may be sent, or NULL. */
    char *(*find_path)(void *user, const Digest *digest);
    void *user;
} UploadSources;

/* Appends the field "blobs" with the files that are cheaper to send than to query. */
void blob_upload_write_inline(const UploadSources *sources, GString *json);

typedef struct BlobUpload BlobUpload;
BlobUpload *blob_upload_new(const UploadSources *sources, UploadRegistry *registry);
void blob_upload_free(BlobUpload *upload); /* accepts NULL */

/* Starts a batch. `completed_count` is the registry's from before the peer listed `missing_digests`. The
 * batch may complete without some of them, so query the peer again afterwards. */
void blob_upload_start(BlobUpload *upload, GArray *missing_digests, guint completed_count);
/* False if the batch sent nothing, because other uploads are sending its blobs. */
bool blob_upload_has_progress(const BlobUpload *upload);
/* `request` is valid until the next call. */
TransferStatus blob_upload_next_request(BlobUpload *upload, HttpRequest *request, GError **err);
TransferStatus blob_upload_handle_reply(BlobUpload *upload, const HttpReply *reply, GError **err);
