/* markup.h: extracts text from HTML, and escapes text for HTML. */
#pragma once

#include <glib.h>

/* A new string without tags and with entities decoded, or NULL if `text` has neither. */
char *markup_strip_tags(const char *text);

/* Valid UTF-8 on one line: each control character becomes a space. */
char *markup_sanitize_line(const char *text);
/* Appends `text`, escaped for XML or HTML content or a quoted attribute. Line breaks are preserved. */
void markup_append_escaped(GString *out, const char *text);
/* Appends <TAG>text</TAG>. */
void markup_append_element(GString *out, const char *tag, const char *text);
/* Appends a Content-Security-Policy that allows only the inline `script`, and no external resources. */
void markup_append_security_policy(GString *page, const char *script);
