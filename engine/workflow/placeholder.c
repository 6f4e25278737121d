#include "engine/workflow/placeholder.h"

#include <glib.h>
#include <stdbool.h>

size_t measure_identifier_length(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_' || (length > 0 && text[length] == '-'))
        length++;
    return length;
}

size_t placeholder_measure(const char *text)
{
    const char *end = text;
    for (bool last = false; !last && (end == text || *end == '.' || *end == ':');
         end += measure_identifier_length(end)) {
        last = *end++ == ':';
        if (measure_identifier_length(end) == 0 || (last && !g_str_has_prefix(end, "raw}")))
            return 0;
    }
    return *end == '}' ? (size_t)(end + 1 - text) : 0;
}

const char *placeholder_find(const char *text)
{
    for (const char *brace = text; (brace = strchr(brace, '{')); brace += 1 + (brace[1] == '{'))
        if ((brace == text || brace[-1] != '$') && !g_ascii_isdigit(brace[1]) &&
            placeholder_measure(brace) > 0)
            return brace;
    return NULL;
}
