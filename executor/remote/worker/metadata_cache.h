/* metadata_cache.h: a coordinator's responses to queries about project files, for as long as they are valid.
 */
#pragma once

#include "executor/remote/protocol/job_request.h"

/* Both calls block, and fail if the attempt is deleted meanwhile. */
typedef struct {
    GBytes *(*send_queries)(void *user, GBytes *queries, GError **err);
    bool (*fetch_blobs)(void *user, const GArray *contents, GError **err); /* into the store */
    void *user;
} CoordinatorClient;

typedef struct MetadataCache MetadataCache;

MetadataCache *metadata_cache_new(void);
void metadata_cache_free(MetadataCache *cache);
void metadata_cache_begin_attempt(MetadataCache *cache, const CoordinatorId *coordinator_id,
                                  const CoordinatorClient *coordinator);

void metadata_cache_add_responses(MetadataCache *cache, GBytes *responses);

/* Queues a query (QUERY_*), so that several are sent in one round trip. */
void metadata_cache_prefetch(MetadataCache *cache, char tag, const char *path);
/* Returns the response as a borrowed list of entries: one for `path`, then its metadata or its children. */
GBytes *metadata_cache_get(MetadataCache *cache, char tag, const char *path, GError **err);
