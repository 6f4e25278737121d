#include "engine/workflow/path_component.h"

#include "executor/cas/digest.h"

enum { MAX_COMPONENT_LENGTH = 80, DIGEST_DIGITS = 12 };

/* Letters of any script are kept, but nothing that a shell, a path or k=v,k=v gives a meaning. */
static size_t measure_safe_character(const char *text)
{
    if (g_ascii_isalnum(*text) || (*text && strchr("._-+@", *text)))
        return 1;
    gunichar character = *text < 0 ? g_utf8_get_char_validated(text, -1) : 0;
    return (gint32)character > 0 && g_unichar_isalnum(character) ? (size_t)(g_utf8_next_char(text) - text)
                                                                 : 0;
}

void path_component_shorten(GString *text, size_t start, size_t max_length)
{
    if (text->len - start <= max_length)
        return;
    Digest digest = compute_digest(text->str + start, text->len - start);
    size_t end = start + max_length - DIGEST_DIGITS - 1;
    while (((unsigned char)text->str[end] & 0xc0) == 0x80)
        end--;
    g_string_append_printf(g_string_truncate(text, end), ":%.*s", DIGEST_DIGITS,
                           digest_format_hex(&digest).text);
}

const char *path_component_escape(Arena *arena, const char *text)
{
    const char *end = text;
    while (measure_safe_character(end))
        end += measure_safe_character(end);
    bool only_dots = *text && strspn(text, ".") == strlen(text);
    if (!*end && !only_dots && end - text <= MAX_COMPONENT_LENGTH)
        return text;
    g_autoptr(GString) label = g_string_new(NULL);
    for (size_t length = 0; *text; text += MAX(length, 1)) {
        length = only_dots ? 0 : measure_safe_character(text);
        if (length)
            g_string_append_len(label, text, (gssize)length);
        else
            g_string_append_printf(label, "%%%02X", (unsigned char)*text);
    }
    path_component_shorten(label, 0, MAX_COMPONENT_LENGTH);
    return arena_strdup(arena, label->str);
}
