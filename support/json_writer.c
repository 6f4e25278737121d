#include "support/json_writer.h"

#include "support/string_append.h"

#include <math.h>
#include <stdint.h>

#define INVALID_BYTE_FORMAT "\\x%02x"

static size_t append_escaped_character(GString *out, const char *character)
{
    unsigned char byte = (unsigned char)*character;
    if (byte == '"' || byte == '\\' || byte == '\n') {
        g_string_append_c(out, '\\');
        g_string_append_c(out, byte == '\n' ? 'n' : *character);
    } else if (byte < ' ') {
        string_append(out, byte < 16 ? "\\u000" : "\\u001");
        g_string_append_c(out, "0123456789abcdef"[byte % 16]);
    } else if ((gint32)g_utf8_get_char_validated(character, -1) < 0) {
        g_string_append_printf(out, "\\" INVALID_BYTE_FORMAT, byte);
    } else {
        size_t length = (size_t)(g_utf8_next_char(character) - character);
        g_string_append_len(out, character, (gssize)length);
        return length;
    }
    return 1;
}

/* True if any of the eight bytes is a control character, a quote, a backslash or not ASCII. */
static bool has_byte_to_escape(uint64_t bytes)
{
    const uint64_t low_bits = 0x0101010101010101U;
    return (bytes | (bytes - ' ' * low_bits) | ((bytes ^ '"' * low_bits) - low_bits) |
            ((bytes ^ '\\' * low_bits) - low_bits)) &
           0x80 * low_bits;
}

static size_t measure_unescaped_prefix(const char *text, size_t length)
{
    size_t unescaped_length = 0;
    for (uint64_t bytes; unescaped_length + sizeof bytes <= length; unescaped_length += sizeof bytes) {
        memcpy(&bytes, text + unescaped_length, sizeof bytes);
        if (has_byte_to_escape(bytes))
            break;
    }
    while (text[unescaped_length] >= ' ' && text[unescaped_length] != '"' && text[unescaped_length] != '\\')
        unescaped_length++;
    return unescaped_length;
}

void json_append_escaped_bytes(GString *out, const char *text, size_t size)
{
    const char *end = text + size;
    while (text < end) {
        size_t unescaped_length = measure_unescaped_prefix(text, (size_t)(end - text));
        string_append_bytes(out, text, unescaped_length);
        text += unescaped_length;
        text += text < end ? append_escaped_character(out, text) : 0;
    }
}

void json_append_string(GString *out, const char *text)
{
    if (!text) {
        string_append(out, "null");
        return;
    }
    json_append_escaped_bytes(g_string_append_c(out, '"'), text, strlen(text));
    g_string_append_c(out, '"');
}

char *json_escape_invalid_bytes(const char *text)
{
    GString *escaped = g_string_new(NULL);
    for (const char *invalid = NULL; !g_utf8_validate(text, -1, &invalid); text = invalid + 1)
        g_string_append_printf(g_string_append_len(escaped, text, invalid - text), INVALID_BYTE_FORMAT,
                               (unsigned char)*invalid);
    return g_string_free(g_string_append(escaped, text), FALSE);
}

char *json_unescape_invalid_bytes(const char *text)
{
    GString *bytes = g_string_new(NULL);
    for (; *text; text++) {
        bool is_escape = text[0] == '\\' && text[1] == 'x' && g_ascii_xdigit_value(text[2]) >= 8 &&
                         g_ascii_isxdigit(text[3]);
        g_string_append_c(
            bytes,
            is_escape ? (char)(g_ascii_xdigit_value(text[2]) * 16 + g_ascii_xdigit_value(text[3])) : *text);
        text += is_escape ? 3 : 0;
    }
    return g_string_free(bytes, FALSE);
}

const char *json_append_line(GString *out, const char *text)
{
    const char *end = strchrnul(text, '\n');
    end += *end == '\n';
    json_append_escaped_bytes(out, text, (size_t)(end - text));
    return end;
}

void json_append_comma(GString *out)
{
    char last = out->len ? out->str[out->len - 1] : ',';
    if (last != '{' && last != '[')
        g_string_append_c(out, ',');
}

void json_append_key(GString *out, const char *name)
{
    json_append_comma(out);
    json_append_string(out, name);
    g_string_append_c(out, ':');
}

void json_append_string_member(GString *out, const char *name, const char *text)
{
    json_append_key(out, name);
    json_append_string(out, text);
}

void json_append_number_member(GString *out, const char *name, double value)
{
    json_append_key(out, name);
    g_string_append_printf(out, isfinite(value) ? "%.15g" : "null", value);
}

void json_append_boolean_member(GString *out, const char *name, bool value)
{
    json_append_key(out, name);
    g_string_append(out, value ? "true" : "false");
}

void json_append_strings_member(GString *out, const char *name, const char *const *items)
{
    json_open_container(out, name, '[');
    for (; items && *items; items++)
        json_append_string_item(out, *items);
    g_string_append_c(out, ']');
}

void json_append_value_member(GString *out, const char *name, const json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_append_key(out, name);
    g_string_append(out, text ? text : "null");
}

void json_open_container(GString *out, const char *name, char bracket)
{
    if (name)
        json_append_key(out, name);
    else
        json_append_comma(out);
    g_string_append_c(out, bracket);
}

void json_append_string_item(GString *out, const char *text)
{
    json_append_comma(out);
    json_append_string(out, text);
}
