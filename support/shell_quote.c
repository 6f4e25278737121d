#include "support/shell_quote.h"

bool shell_is_safe_word(const char *text)
{
    const char *end = text;
    while (shell_is_safe_byte(*end))
        end++;
    return end != text && !*end;
}

void shell_append_quoted(GString *command, const char *text)
{
    g_autofree char *quoted = shell_is_safe_word(text) ? NULL : g_shell_quote(text);
    g_string_append(command, quoted ? quoted : text);
}
