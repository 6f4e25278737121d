/* feed.h: the entries of RSS 1.0, RSS 2.0 and Atom feeds. */
#pragma once

#include "tasks/filtering/documents/document.h"

/* Appends a Document for each entry of the UTF-8 `xml`. Its only link, if any, is to the entry's own page. */
bool feed_read(const char *xml, const char *base, GPtrArray *entries, GError **err);
