/* store.h: immutable blobs, named by the digest of their bytes. Thread-safe. Every blob read is verified
 * against its digest. A corrupt blob is removed, and the call fails with ERROR_TRANSIENT, as it does for a
 * missing one: the caller must produce it again. A blob is readable by the users who could read some file
 * that was stored as it. To others it is missing. */
#pragma once

#include "executor/cas/entries.h"
#include "executor/cas/permissions.h"

typedef struct Store Store;

/* Creates nothing on disk until the first blob is stored. */
Store *store_open(const char *root);
void store_close(Store *store); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

/* Applies `mask` to every blob that is stored from now on. Call it before any other thread uses the store. */
void store_add_mask(Store *store, mode_t mask);

char *store_format_blob_path(const Store *store, const Digest *digest);
/* Returns a unique temporary path on the store's file system, for a later atomic rename. */
char *store_create_temp_path(Store *store);
/* Removes the temporary files of killed processes. Requires exclusive access to the store. */
void store_remove_temp_files(Store *store);

/* The Digest of every blob. */
GArray *store_list_blobs(const Store *store);
bool store_has_blob(const Store *store, const Digest *digest);
/* For a directory, checks its tree and every file in it. */
bool store_has_content(const Store *store, const FileDigest *content);

typedef enum {
    STORE_COPY = 0,
    STORE_OWNED = 1,    /* the source is unshared: its mtime is backdated and its links are replaced */
    STORE_CONSUME = 2,  /* with STORE_OWNED: the source is not needed afterwards, so its files may be moved */
    STORE_DURABLE = 4,  /* on disk, not just in the page cache, before the call returns */
    STORE_LOSSLESS = 8, /* an unresolvable symlink in a directory is an error, and is not skipped */
} StoreFlags;

/* Stores the file or directory at `path`. */
bool store_put_path(Store *store, const char *path, StoreFlags flags, FileDigest *content, GError **err);
bool store_put_bytes(Store *store, const void *data, size_t size, Digest *digest, GError **err);
bool store_put_masked_bytes(Store *store, const void *data, size_t size, mode_t mask, Digest *digest,
                            GError **err);
/* Like store_put_path(), for a path below directories with this `mask`. It sets `entry->content`, and appends
 * the mask records and the entry to `list` (output_list.h). */
bool store_put_entry(Store *store, const char *path, StoreFlags flags, mode_t mask, Entry *entry,
                     GByteArray *list, GError **err);
/* Returns the directory's mask. With STORE_OWNED it is made writable, as renaming or emptying it requires. */
mode_t store_prepare_directory(const Store *store, const char *path, StoreFlags flags);
/* Lets all whom `mask` allows read the blob (of a directory, only its tree). False if that is not possible.
 */
bool store_grant_access(const Store *store, const FileDigest *content, mode_t mask);

GBytes *store_get_bytes(const Store *store, const Digest *digest, GError **err);
/* Copies `content` to `path`, which must not exist, with backdated mtimes. No file is more readable than its
 * blob. */
bool store_extract_content(const Store *store, const FileDigest *content, const char *path, GError **err);
/* Reads the entire blob and compares its digest. */
bool store_verify_blob(const Store *store, const Digest *digest, GError **err);

/* Flushes every blob. Above STORE_MAX_INDIVIDUAL_SYNCS blobs, that is cheaper than flushing each. */
enum { STORE_MAX_INDIVIDUAL_SYNCS = 16 };
bool store_sync_blobs(const Store *store, GError **err);
