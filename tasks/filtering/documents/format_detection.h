/* format_detection.h: detects whether a text is a feed, HTML or plain text, and parses it. */
#pragma once

#include "tasks/filtering/documents/document.h"

typedef enum { CONTENT_TEXT, CONTENT_HTML, CONTENT_FEED } ContentKind;

/* UTF-8 from the bytes of a response. `type` is its Content-Type, or NULL. */
char *content_decode_bytes(const char *bytes, size_t size, const char *type, GError **err);
/* Detects the format from the start of `text`, because content types and file names are often wrong. */
ContentKind content_detect_kind(const char *text, bool is_declared_html);
/* Appends a feed's entries, or else one Document with no URL. The first line of plain text is its title. */
bool content_read_documents(const char *text, ContentKind kind, const char *base, GPtrArray *documents,
                            GError **err);
