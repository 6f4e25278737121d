/* download.h: reads entries and blobs from a remote cache, and verifies them. Thread-safe. */
#pragma once

#include "engine/cache/shared_result.h"
#include "engine/remote/remote_cache.h"

/* The name of the copy of an action's most recently pushed entry. */
#define LATEST_ENTRY "latest"

/* ac/KEY/NAME */
char *format_entry_key(const Digest *key, const char *name);
/* `object_key` is that of an entry of the action `key`. */
ObjectStatus download_entry(ObjectStore *objects, const char *object_key, const Digest *key,
                            SharedResult **shared, GError **err);

/* Into memory. */
GBytes *download_bytes(RemoteCache *remote, const Digest *digest, GError **err);
/* Downloads what the store lacks of a file or directory. The new blobs are readable only by their owner,
 * until store_grant_access(). */
bool download_content(RemoteCache *remote, const Project *project, const FileDigest *content, GError **err);
/* The same for each entry of a list of outputs, with the access that it records. */
bool download_outputs(RemoteCache *remote, const Project *project, GBytes *outputs, GError **err);

/* Of the `files` from read_tree_files(); only those in the set `needed`, unless that is NULL. */
bool download_tree_files(RemoteCache *remote, const Project *project, const GArray *files, GHashTable *needed,
                         GError **err);

/* Receives one blob for download_blob_from(). */
typedef ObjectStatus BlobSource(const ObjectSink *sink, void *user, GError **err);
/* Resumes an interrupted download. Fails with ERROR_TRANSIENT if the bytes do not match `digest`. */
ObjectStatus download_blob_from(BlobSource *source, void *user, const Project *project, const Digest *digest,
                                GError **err);
