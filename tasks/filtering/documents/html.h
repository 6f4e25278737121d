/* html.h: the title, text and links of a page, without its scripts, menus and footers. */
#pragma once

#include "tasks/filtering/documents/document.h"

/* `html` is UTF-8, and may be a fragment. Relative links are resolved against `base`, which may be NULL. */
Document *html_read(const char *html, const char *base, GError **err);
/* Returns one Document per link, with the link text as its title, as in a browser's bookmark export. */
GPtrArray *html_read_anchors(const char *html, GError **err);
