/* blob_transfer.h: the definitions shared by uploads (blob_upload.h) and downloads (blob_download.h). A
 * transfer sends nothing itself. Its owner gets the next request, sets the peer and the callbacks, sends it,
 * and passes back the reply. Until a reply has been passed, the next request repeats the previous one. */
#pragma once

#include "executor/remote/client/http_client.h"
#include "executor/remote/protocol/blobs.h"

typedef enum {
    TRANSFER_OK, /* continue; from a `_next_request` function, `request` is set */
    TRANSFER_COMPLETE,
    /* With each of these, the function sets its GError. */
    TRANSFER_FAILED,
    TRANSFER_PEER_FAILED,     /* another peer may succeed */
    TRANSFER_PEER_INVALID,    /* the peer broke the protocol */
    TRANSFER_SOURCE_MODIFIED, /* the message is the path of a file that no longer has the blob's contents */
} TransferStatus;

typedef struct {
    char text[sizeof PROTOCOL_PREFIX "/blobs/" + DIGEST_HEX_LENGTH];
} BlobUrlPath;

static inline BlobUrlPath build_blob_url_path(const Digest *digest)
{
    BlobUrlPath path;
    g_snprintf(path.text, sizeof path.text, PROTOCOL_PREFIX "/blobs/%s", digest_format_hex(digest).text);
    return path;
}
