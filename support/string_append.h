/* string_append.h: appending to a GString without a call into GLib, for loops that do little else. */
#pragma once

#include <glib.h>
#include <string.h>

static inline GString *string_append_bytes(GString *text, const char *bytes, size_t length)
{
    if (G_UNLIKELY(text->len + length >= text->allocated_len))
        return g_string_append_len(text, bytes, (gssize)length);
    memcpy(text->str + text->len, bytes, length);
    text->str[text->len += length] = '\0';
    return text;
}

static inline GString *string_append(GString *text, const char *string)
{
    return string_append_bytes(text, string, strlen(string));
}
