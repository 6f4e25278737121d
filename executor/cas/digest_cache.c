#include "executor/cas/digest_cache.h"

enum { INODES_PER_PAGE = 64, SHARD_COUNT = 64 };

typedef struct {
    uint64_t stat_hash;
    Digest digest;
} DigestCacheEntry;

typedef struct {
    uint64_t presence_bits; /* one bit for each inode that has an entry */
    DigestCacheEntry entries[];
} PageData;

typedef struct {
    int64_t id;
    bool is_dirty;
    PageData *data;
} Page;

typedef struct {
    _Alignas(64) GMutex lock;
    GHashTable *pages;
} Shard;

struct DigestCache {
    Shard shards[SHARD_COUNT];
    GMutex file_locks[SHARD_COUNT];
    DigestPageLoadCallback *load;
    void *user;
    gint is_dirty;
};

static uint64_t mix_hash(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}

uint64_t compute_stat_hash(const struct stat *status)
{
    const uint64_t fields[] = {
        status->st_dev,
        status->st_ino,
        (uint64_t)status->st_size,
        (uint64_t)status->st_mtim.tv_sec,
        (uint64_t)status->st_mtim.tv_nsec,
        (uint64_t)status->st_ctim.tv_sec,
        (uint64_t)status->st_ctim.tv_nsec,
    };
    uint64_t stat_hash = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        stat_hash = mix_hash(stat_hash, fields[i]);
    return stat_hash;
}

static size_t get_page_size(const PageData *data)
{
    return sizeof *data + (size_t)__builtin_popcountll(data->presence_bits) * sizeof(DigestCacheEntry);
}

static void page_free(gpointer page)
{
    g_free(((Page *)page)->data);
    g_free(page);
}

DigestCache *digest_cache_new(DigestPageLoadCallback *load, void *user)
{
    DigestCache *cache = g_aligned_alloc0(1, sizeof *cache, _Alignof(DigestCache));
    for (size_t i = 0; i < SHARD_COUNT; i++)
        cache->shards[i].pages = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, page_free);
    cache->load = load;
    cache->user = user;
    return cache;
}

void digest_cache_free(DigestCache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < SHARD_COUNT; i++)
        g_hash_table_unref(cache->shards[i].pages);
    g_aligned_free(cache);
}

static PageData *load_page_data(const DigestCache *cache, int64_t id)
{
    GBytes *stored = cache->load ? cache->load(id, cache->user) : NULL;
    size_t size = 0;
    g_autofree PageData *data = stored ? g_bytes_unref_to_data(stored, &size) : NULL;
    return data && size >= sizeof *data && size == get_page_size(data) ? g_steal_pointer(&data)
                                                                       : g_new0(PageData, 1);
}

/* Returns with the page's shard locked. */
static Page *lock_page(DigestCache *cache, const struct stat *status, Shard **shard)
{
    int64_t id = (int64_t)(mix_hash(1, status->st_dev) + status->st_ino / INODES_PER_PAGE);
    *shard = &cache->shards[(uint64_t)id % SHARD_COUNT];
    g_mutex_lock(&(*shard)->lock);
    Page *page = g_hash_table_lookup((*shard)->pages, &id);
    if (!page) {
        page = g_new(Page, 1);
        *page = (Page){.id = id, .data = load_page_data(cache, id)};
        g_hash_table_insert((*shard)->pages, &page->id, page);
    }
    return page;
}

static size_t get_entry_index(const PageData *data, uint64_t bit)
{
    return (size_t)__builtin_popcountll(data->presence_bits & (bit - 1));
}

bool digest_cache_get(DigestCache *cache, const struct stat *status, Digest *digest)
{
    Shard *shard = NULL;
    const PageData *data = lock_page(cache, status, &shard)->data;
    uint64_t bit = UINT64_C(1) << (status->st_ino % INODES_PER_PAGE);
    const DigestCacheEntry *entry = &data->entries[get_entry_index(data, bit)];
    bool is_cached = (data->presence_bits & bit) && entry->stat_hash == compute_stat_hash(status);
    if (is_cached)
        *digest = entry->digest;
    g_mutex_unlock(&shard->lock);
    return is_cached;
}

void digest_cache_put(DigestCache *cache, const struct stat *status, const Digest *digest)
{
    Shard *shard = NULL;
    Page *page = lock_page(cache, status, &shard);
    uint64_t bit = UINT64_C(1) << (status->st_ino % INODES_PER_PAGE);
    size_t entry_index = get_entry_index(page->data, bit);
    if (!(page->data->presence_bits & bit)) {
        size_t following_count = (size_t)__builtin_popcountll(page->data->presence_bits) - entry_index;
        page->data = g_realloc(page->data, get_page_size(page->data) + sizeof(DigestCacheEntry));
        page->data->presence_bits |= bit;
        memmove(&page->data->entries[entry_index + 1], &page->data->entries[entry_index],
                following_count * sizeof(DigestCacheEntry));
    }
    page->data->entries[entry_index] = (DigestCacheEntry){compute_stat_hash(status), *digest};
    page->is_dirty = true;
    g_atomic_int_set(&cache->is_dirty, TRUE);
    g_mutex_unlock(&shard->lock);
}

void digest_cache_lock_file(DigestCache *cache, const struct stat *status)
{
    g_mutex_lock(&cache->file_locks[status->st_ino % SHARD_COUNT]);
}

void digest_cache_unlock_file(DigestCache *cache, const struct stat *status)
{
    g_mutex_unlock(&cache->file_locks[status->st_ino % SHARD_COUNT]);
}

bool digest_cache_is_saved(DigestCache *cache)
{
    return !g_atomic_int_get(&cache->is_dirty);
}

void digest_cache_save_pages(DigestCache *cache, DigestPageSaveCallback *save, void *user)
{
    if (!g_atomic_int_compare_and_exchange(&cache->is_dirty, TRUE, FALSE))
        return;
    for (Shard *shard = cache->shards; shard < cache->shards + SHARD_COUNT; shard++) {
        g_mutex_lock(&shard->lock);
        GHashTableIter pages;
        g_hash_table_iter_init(&pages, shard->pages);
        for (Page *page = NULL; g_hash_table_iter_next(&pages, NULL, (gpointer *)&page);
             page->is_dirty = false)
            if (page->is_dirty)
                save(page->id, page->data, get_page_size(page->data), user);
        g_mutex_unlock(&shard->lock);
    }
}
