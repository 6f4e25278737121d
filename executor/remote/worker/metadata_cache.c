#include "executor/remote/worker/metadata_cache.h"

#include "executor/cas/tree.h"
#include "executor/remote/protocol/file_metadata.h"
#include "executor/trace/paths.h"

/* A key of these tables is a query's tag followed by its path. */
struct MetadataCache {
    CoordinatorClient coordinator;
    char session[PROTOCOL_MAX_ID_LENGTH + 1];
    uint32_t generation;
    GHashTable *responses;
    GHashTable *used_keys; /* by the current attempt */
    GHashTable *queued_keys;
    GHashTable *previous_keys; /* used by the previous attempt, and sent with the first query */
};

static GHashTable *create_key_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static char *build_key(char tag, const char *path)
{
    return g_strconcat((char[]){tag, '\0'}, path, NULL);
}

MetadataCache *metadata_cache_new(void)
{
    MetadataCache *cache = g_new(MetadataCache, 1);
    *cache = (MetadataCache){
        .responses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref),
        .used_keys = create_key_set(),
        .queued_keys = create_key_set(),
        .previous_keys = create_key_set()};
    return cache;
}

void metadata_cache_free(MetadataCache *cache)
{
    g_hash_table_unref(cache->responses);
    g_hash_table_unref(cache->used_keys);
    g_hash_table_unref(cache->queued_keys);
    g_hash_table_unref(cache->previous_keys);
    g_free(cache);
}

void metadata_cache_begin_attempt(MetadataCache *cache, const CoordinatorId *coordinator_id,
                                  const CoordinatorClient *coordinator)
{
    bool is_same_run = g_str_equal(cache->session, coordinator_id->session);
    if (!is_same_run || coordinator_id->generation > cache->generation) {
        g_hash_table_remove_all(cache->responses);
        g_strlcpy(cache->session, coordinator_id->session, sizeof cache->session);
        cache->generation = coordinator_id->generation;
    }
    cache->coordinator = *coordinator;
    g_hash_table_unref(cache->previous_keys);
    cache->previous_keys = cache->used_keys;
    cache->used_keys = create_key_set();
    g_hash_table_remove_all(cache->queued_keys);
    if (!is_same_run)
        g_hash_table_remove_all(cache->previous_keys);
}

void metadata_cache_prefetch(MetadataCache *cache, char tag, const char *path)
{
    g_autofree char *key = build_key(tag, path);
    if (g_hash_table_contains(cache->used_keys, key))
        return;
    /* Results are published throughout a run, without a new generation. */
    if (is_path_within(path, RESULTS_DIRECTORY) || !g_hash_table_contains(cache->responses, key))
        g_hash_table_add(cache->queued_keys, g_strdup(key));
    g_hash_table_add(cache->used_keys, g_steal_pointer(&key));
}

static GBytes *dequeue_queries(MetadataCache *cache)
{
    GHashTableIter iterator;
    const char *key = NULL;
    g_hash_table_iter_init(&iterator, cache->previous_keys);
    while (g_hash_table_iter_next(&iterator, (gpointer *)&key, NULL))
        if (!g_hash_table_contains(cache->responses, key))
            g_hash_table_add(cache->queued_keys, g_strdup(key));
    GByteArray *queries = g_byte_array_new();
    g_hash_table_iter_init(&iterator, cache->queued_keys);
    while (g_hash_table_iter_next(&iterator, (gpointer *)&key, NULL))
        entries_append(queries, &(Entry){key[0], {.kind = CONTENT_MISSING}, key + 1});
    g_hash_table_remove_all(cache->previous_keys);
    g_hash_table_remove_all(cache->queued_keys);
    return g_byte_array_free_to_bytes(queries);
}

void metadata_cache_add_responses(MetadataCache *cache, GBytes *responses)
{
    EntryReader reader = entry_reader_open(responses);
    const uint8_t *start = reader.next;
    for (Entry head, detail; entry_reader_next(&reader, &head); start = reader.next) {
        while (reader.remaining_size > 0 &&
               (*reader.next == RESPONSE_CHILD || *reader.next == ENTRY_METADATA) &&
               entry_reader_next(&reader, &detail))
            continue;
        g_hash_table_insert(cache->responses, build_key(head.tag, head.path),
                            g_bytes_new(start, (gsize)(reader.next - start)));
    }
}

GBytes *metadata_cache_get(MetadataCache *cache, char tag, const char *path, GError **err)
{
    g_autofree char *key = build_key(tag, path);
    metadata_cache_prefetch(cache, tag, path);
    if (g_hash_table_contains(cache->queued_keys, key)) {
        g_autoptr(GBytes) queries = dequeue_queries(cache);
        g_autoptr(GBytes) responses = cache->coordinator.send_queries(cache->coordinator.user, queries, err);
        if (!responses)
            return NULL;
        metadata_cache_add_responses(cache, responses);
    }
    GBytes *response = g_hash_table_lookup(cache->responses, key);
    if (!response)
        error_set(err, ERROR_TRANSIENT, "the coordinator's response omits the path %s", path);
    return response;
}
