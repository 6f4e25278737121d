/* blobs.h: blob transfer between stores. A blob is stored only if its bytes match its digest. */
#pragma once

#include "executor/cas/blob_writer.h"
#include "executor/remote/protocol/protocol.h"

/* Appends DIGEST: BASE64 to the "blobs" object that is being written. */
void blob_write_json(GString *json, const Digest *digest, GBytes *bytes);

typedef bool BlobCallback(void *user, const Digest *digest, GBytes *bytes, GError **err);
/* Verifies each field of the "blobs" object in `message`, and passes it to `callback`. */
bool blobs_read_json(const json_t *message, BlobCallback *callback, void *user, GError **err);

/* Validates the stored `tree`, and appends its files to `contents`. */
bool blobs_list_tree_files(const Store *store, const Digest *tree, GArray *contents, GError **err);
