/* document.h: a document as plain text, independent of its source format. All strings are valid UTF-8. */
#pragma once

#include "support/error.h"

typedef struct {
    char *url;          /* normalised; NULL for a feed's entry that has no link */
    char *redirect_url; /* the final URL after redirects from `url`, or NULL */
    char *title;
    char *text;       /* a paragraph on each line */
    char *checksum;   /* of the title and text, so markup and spacing do not count */
    GPtrArray *links; /* absolute, and HTTP or HTTPS */
    char *source;     /* the name of its source, or NULL */
    bool is_watched;
} Document;

/* Normalizes the whitespace of `title` and `text`, and truncates `text` to about 1 MiB. */
Document *document_new(const char *title, const char *text);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

/* `seen` is a set of URLs and checksums that owns its keys. */
bool document_is_seen(const Document *document, GHashTable *seen);
GHashTable *seen_set_copy(GHashTable *seen);

/* Returns at most `limit` characters of `text` on one line, truncated at a word boundary. */
char *text_format_excerpt(const char *text, size_t limit);
/* The first 16 hexadecimal digits of the SHA-256. */
char *text_compute_checksum(const char *text);

/* The documents and errors from reading a set of sources. */
typedef struct {
    GPtrArray *documents;
    GPtrArray *errors; /* one message per read failure */
} FetchResult;

FetchResult fetch_result_new(void);
void fetch_result_clear(FetchResult *fetch_result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FetchResult, fetch_result_clear)

void fetch_result_add_error(FetchResult *fetch_result, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Moves all documents and errors out of `from`. A document in `seen` is dropped, unless it is watched; the
 * others are added to `seen`. Returns the dropped count. */
guint fetch_result_merge_unseen(FetchResult *fetch_result, FetchResult *from, GHashTable *seen);
