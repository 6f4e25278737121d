/* crawl.h: fetches the documents of many sources concurrently, with per-source limits. */
#pragma once

#include "tasks/core/settings.h"
#include "tasks/filtering/documents/document.h"

extern const ParamSpec crawl_params[];

typedef struct Crawler Crawler;

Crawler *crawler_new(const Settings *settings);
void crawler_free(Crawler *crawler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Crawler, crawler_free)

/* Appends to `fetch_result` the documents of `sources` that are not in `seen`, in source order, and adds them
 * to `seen`. A read failure is recorded in `fetch_result`, and does not abort other fetches. */
void crawler_fetch_sources(const Crawler *crawler, const GPtrArray *sources, GHashTable *seen,
                           FetchResult *fetch_result);
