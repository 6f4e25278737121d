/* shell_quote.h: text as one word of a shell command. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* True for a byte that means nothing to the shell, wherever in an argument it stands. */
static inline bool shell_is_safe_byte(char byte)
{
    return g_ascii_isalnum(byte) || (byte >= '+' && byte <= '/') || byte == '_' || byte == '=' ||
           byte == ':' || byte == '@' || byte == '%' || byte == '\x01';
}

bool shell_is_safe_word(const char *text);
/* Appends `text`, in quotes only if it needs them. */
void shell_append_quoted(GString *command, const char *text);
