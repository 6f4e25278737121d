#include "executor/remote/worker/blob_cache.h"

#include "support/files.h"
#include "support/units.h"

#include <sys/stat.h>
#include <unistd.h>

/* The minimum size charged for a blob, which also bounds the blob count. */
enum { MIN_BLOB_BYTES = 4096 };
/* A smaller blob may well equal an output that another attempt has stored and not pinned yet. */
enum { MIN_DISCARDED_BYTES = 1 << 20 };

typedef struct {
    Digest digest;
    uint64_t size; /* 0 while it is absent */
    unsigned pin_count;
    GList lru_node; /* in `unpinned`, if its data is set */
} BlobCacheEntry;

struct BlobCache {
    Store *store;
    uint64_t max_size, total_size;
    GMutex lock;
    GHashTable *entries;
    GQueue unpinned; /* least recently used first */
};

static BlobCacheEntry *acquire_entry(BlobCache *cache, const Digest *digest)
{
    BlobCacheEntry *entry = g_hash_table_lookup(cache->entries, digest);
    if (!entry) {
        entry = g_new0(BlobCacheEntry, 1);
        entry->digest = *digest;
        g_hash_table_add(cache->entries, entry);
    }
    if (g_steal_pointer(&entry->lru_node.data))
        g_queue_unlink(&cache->unpinned, &entry->lru_node);
    return entry;
}

static void release_entry(BlobCache *cache, BlobCacheEntry *entry)
{
    if (entry->pin_count == 0 && entry->size == 0) {
        g_hash_table_remove(cache->entries, entry);
    } else if (entry->pin_count == 0) {
        entry->lru_node.data = entry;
        g_queue_push_tail_link(&cache->unpinned, &entry->lru_node);
    }
}

static void remove_blob(BlobCache *cache, BlobCacheEntry *entry)
{
    g_autofree char *path = store_format_blob_path(cache->store, &entry->digest);
    unlink(path);
    cache->total_size -= entry->size;
    g_hash_table_remove(cache->entries, entry);
}

static void evict_blobs(BlobCache *cache, uint64_t reserved_size)
{
    while (cache->total_size + reserved_size > cache->max_size && cache->unpinned.head)
        remove_blob(cache, g_queue_pop_head_link(&cache->unpinned)->data);
}

bool blob_cache_find_blob(BlobCache *cache, const Digest *digest)
{
    g_autofree char *path = store_format_blob_path(cache->store, digest);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    struct stat status;
    uint64_t size = stat(path, &status) == 0 ? MAX((uint64_t)status.st_size, MIN_BLOB_BYTES) : 0;
    BlobCacheEntry *entry = acquire_entry(cache, digest);
    cache->total_size += size - entry->size;
    entry->size = size;
    evict_blobs(cache, 0);
    release_entry(cache, entry);
    return size > 0;
}

void blob_cache_pin_blob(BlobCache *cache, const Digest *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    acquire_entry(cache, digest)->pin_count++;
}

void blob_cache_unpin_blob(BlobCache *cache, const Digest *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    BlobCacheEntry *entry = acquire_entry(cache, digest);
    entry->pin_count--;
    release_entry(cache, entry);
    evict_blobs(cache, 0);
}

void blob_cache_discard_blob(BlobCache *cache, const Digest *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    BlobCacheEntry *entry = acquire_entry(cache, digest);
    if (--entry->pin_count == 0 && entry->size >= MIN_DISCARDED_BYTES)
        remove_blob(cache, entry);
    else
        release_entry(cache, entry);
}

bool blob_cache_reserve_space(BlobCache *cache, uint64_t size, GError **err)
{
    if (size > cache->max_size) {
        g_autofree char *size_text = format_size(size), *limit_text = format_size(cache->max_size);
        return fail(err,
                    "a file of %s exceeds the size limit of the worker's store (%s); see its --store-size",
                    size_text, limit_text);
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    evict_blobs(cache, size);
    return true;
}

bool blob_cache_is_over_limit(BlobCache *cache)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return cache->total_size > cache->max_size;
}

BlobCache *blob_cache_open(const char *root, uint64_t max_size)
{
    BlobCache *cache = g_new(BlobCache, 1);
    *cache = (BlobCache){.store = store_open(root),
                         .max_size = max_size,
                         .entries = g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL)};
    store_remove_temp_files(cache->store);
    g_autoptr(GArray) digests = store_list_blobs(cache->store);
    for (guint i = 0; i < digests->len; i++)
        blob_cache_find_blob(cache, &g_array_index(digests, Digest, i));
    return cache;
}

void blob_cache_close(BlobCache *cache)
{
    if (!cache)
        return;
    store_close(cache->store);
    g_hash_table_unref(cache->entries);
    g_free(cache);
}

Store *blob_cache_get_store(const BlobCache *cache)
{
    return cache->store;
}
