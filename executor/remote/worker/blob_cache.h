/* blob_cache.h: a worker's store, with a size limit and LRU eviction. Thread-safe. */
#pragma once

#include "executor/cas/store.h"

typedef struct BlobCache BlobCache;

BlobCache *blob_cache_open(const char *root, uint64_t max_size);
void blob_cache_close(BlobCache *cache); /* accepts NULL */
Store *blob_cache_get_store(const BlobCache *cache);

/* Checks for the blob on disk, and marks it as recently used. Call it for each blob added to the store. */
bool blob_cache_find_blob(BlobCache *cache, const Digest *digest);
/* A pinned blob is never evicted. It need not exist yet. */
void blob_cache_pin_blob(BlobCache *cache, const Digest *digest);
void blob_cache_unpin_blob(BlobCache *cache, const Digest *digest);
/* Unpins a blob that is unlikely to be used again. If it is large and has no other pin, it is removed. */
void blob_cache_discard_blob(BlobCache *cache, const Digest *digest);
/* Evicts blobs until `size` bytes are free. Returns false if `size` exceeds the limit. */
bool blob_cache_reserve_space(BlobCache *cache, uint64_t size, GError **err);
/* True while pinned blobs alone exceed the size limit. */
bool blob_cache_is_over_limit(BlobCache *cache);
