#include "support/sanitize.h"

char *replace_control_characters(const char *text, bool preserve_newlines)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);
    for (const char *cursor = valid; *cursor; cursor = g_utf8_next_char(cursor)) {
        gunichar c = g_utf8_get_char(cursor);
        bool is_control = g_unichar_iscntrl(c) || c == 0x2028 || c == 0x2029 || c == 0xfffe || c == 0xffff;
        g_string_append_unichar(out, is_control && !(preserve_newlines && c == '\n') ? ' ' : c);
    }
    return g_string_free(out, FALSE);
}
