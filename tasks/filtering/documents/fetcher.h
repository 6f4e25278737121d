/* fetcher.h: fetches pages, following redirects and robots.txt rules. A Fetcher is thread-safe. */
#pragma once

#include "tasks/filtering/documents/request.h"

typedef struct Fetcher Fetcher;

Fetcher *fetcher_new(void);
void fetcher_free(Fetcher *fetcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fetcher, fetcher_free)

/* A status other than 2xx is an error. Each redirect lowers `max_scope` to the scope of the redirecting
 * server. */
Response *fetcher_fetch_url(Fetcher *fetcher, const char *url, RequestLimits limits, GError **err);
