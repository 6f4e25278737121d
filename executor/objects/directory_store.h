/* directory_store.h: objects as files under a directory, which may be on NFS and shared by several users.
 * Whatever a user's umask is, what they create gets the access rights of that directory. */
#pragma once

#include "executor/cas/blob_writer.h"
#include "executor/objects/object_store.h"

/* `url` is a path, or a file:// URL. */
ObjectStore *directory_store_open(const char *url, TransferState *state, GError **err);

/* The rest is for a server. `store` must come from directory_store_open(). */

/* Sets `*fd`, which the caller closes, and `*size`. */
ObjectStatus directory_store_open_object(ObjectStore *store, const char *key, int *fd, uint64_t *size,
                                         GError **err);
/* With a `digest`, the writer verifies it, and resumes this user's interrupted upload. */
BlobWriter *directory_store_open_writer(ObjectStore *store, const char *key, const Digest *digest,
                                        GError **err);
bool directory_store_commit_writer(BlobWriter *writer, GError **err);
uint64_t directory_store_get_partial_size(ObjectStore *store, const Digest *digest);
