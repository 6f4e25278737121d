/* sources.h: the list of document sources. docs/filtering.md specifies its format. */
#pragma once

#include "support/error.h"

#define QUERY_PLACEHOLDER "{query}"

typedef struct {
    char *location; /* a URL or a path */
    char *name;     /* for storage and display: contains no password or key */
    int depth;      /* maximum link depth; -1 for the default of the source type */
    bool is_watched;
    bool is_search; /* returns results for a query, and is not itself a document */
} Source;

Source *source_new(const char *location);
void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)
/* Returns a copy of `endpoint` with `query` substituted, under the same name. */
Source *source_new_query(const Source *endpoint, const char *query);

/* The Sources in a file. A source that is itself a list of URLs is replaced by them. */
GPtrArray *sources_read(const char *path, GError **err);
/* Returns the URLs in `text` if it contains only one URL per line and comments; otherwise NULL. */
GStrv sources_parse_url_list(const char *text);
/* Expands a leading ~, and resolves a relative `path` against `directory`. */
char *sources_resolve_path(const char *directory, const char *path);
