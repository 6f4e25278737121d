/* digest_cache.h: file digests, keyed by stat data. Thread-safe. Adjacent inodes share a page, and pages are
 * loaded lazily, so the cost scales with the files that a run accesses and not with the cache's size. */
#pragma once

#include "executor/cas/digest.h"

#include <sys/stat.h>

typedef struct DigestCache DigestCache;

typedef GBytes *DigestPageLoadCallback(int64_t id, void *user); /* NULL if there is no such page */
typedef void DigestPageSaveCallback(int64_t id, const void *data, size_t size, void *user);

DigestCache *digest_cache_new(DigestPageLoadCallback *load, void *user); /* `load` may be NULL */
void digest_cache_free(DigestCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DigestCache, digest_cache_free)

/* Changes whenever the device, inode, size, mtime or ctime does. */
uint64_t compute_stat_hash(const struct stat *status);

bool digest_cache_get(DigestCache *cache, const struct stat *status, Digest *digest);
void digest_cache_put(DigestCache *cache, const struct stat *status, const Digest *digest);

/* These two serialize the threads that hash the same file, so that only one reads it. */
void digest_cache_lock_file(DigestCache *cache, const struct stat *status);
void digest_cache_unlock_file(DigestCache *cache, const struct stat *status);

bool digest_cache_is_saved(DigestCache *cache);
/* Calls `save` for each page that changed since the last call. */
void digest_cache_save_pages(DigestCache *cache, DigestPageSaveCallback *save, void *user);
