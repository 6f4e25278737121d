/* value_table_json.c: reads a JSON array, or a sequence of objects, one row at a time. */
#include "engine/workflow/value_table_internal.h"

#include <jansson.h>

static const char WHITESPACE[] = " \t\r\n";

static bool is_number(const char *token, size_t length)
{
    char *end = NULL;
    g_ascii_strtod(token, &end);
    return end == token + length;
}

/* Puts numbers in quotes, so that a value keeps the digits that were written. That also admits NaN and
 * Infinity, which Python writes. */
static GString *quote_numbers(const TableText *table)
{
    GString *quoted = g_string_sized_new(table->size + table->size / 4);
    for (const char *next = table->text; *next;) {
        size_t length = 0;
        while (g_ascii_isalnum(next[length]) || (next[length] && strchr("+-.", next[length])))
            length++;
        const char *quote = length > 0 && is_number(next, length) ? "\"" : "";
        if (*next == '"')
            for (length = 1; next[length] && next[length++] != '"';)
                length += next[length - 1] == '\\' && next[length];
        length = MAX(length, 1);
        g_string_append(g_string_append_len(g_string_append(quoted, quote), next, (gssize)length), quote);
        next += length;
    }
    return quoted;
}

/* A list becomes its items joined with commas, as in a workflow file. */
static bool append_json_text(const TableReader *reader, const json_t *value, bool is_item, GString *text,
                             GError **err)
{
    if (json_is_object(value) || (is_item && json_is_array(value)))
        return fail_at(err, table_reader_get_position(reader),
                       "a list in a row can hold only numbers and strings");
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!append_json_text(reader, json_array_get(value, i), true, g_string_append(text, i ? "," : ""),
                              err))
            return false;
    g_string_append(text, json_is_string(value)  ? json_string_value(value)
                          : json_is_true(value)  ? "true"
                          : json_is_false(value) ? "false"
                                                 : "");
    return true;
}

static const char *convert_to_text(const TableReader *reader, const json_t *value, GError **err)
{
    g_autoptr(GString) text = g_string_new(NULL);
    return append_json_text(reader, value, false, text, err) ? arena_strdup(reader->arena, text->str) : NULL;
}

static bool add_fields(TableReader *reader, json_t *object, const char *prefix, GError **err)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value) {
        g_autofree char *heading = g_strconcat(prefix, *prefix ? "_" : "", key, NULL);
        if (json_is_object(value)) {
            if (!add_fields(reader, value, heading, err))
                return false;
            continue;
        }
        const char *text = convert_to_text(reader, value, err);
        if (!text ||
            !table_reader_add_field(reader, table_reader_make_field_name(reader, heading), text, err))
            return false;
    }
    return true;
}

static void advance(TableReader *reader, const char **next, size_t length)
{
    length += strspn(*next + length, WHITESPACE);
    for (const char *end = *next + length; *next < end; (*next)++)
        reader->line += **next == '\n';
}

static bool read_row(TableReader *reader, const char **next, const char *end, bool is_in_array, GError **err)
{
    json_error_t error;
    /* jansson reports how far it read as an int. */
    json_auto_t *row = json_loadb(*next, (size_t)MIN(end - *next, INT_MAX),
                                  JSON_DISABLE_EOF_CHECK | JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &error);
    if (!row) {
        reader->line += (uint32_t)MAX(error.line, 1) - 1;
        return fail_at(err, table_reader_get_position(reader), "this is not valid JSON: %s", error.text);
    }
    if (json_is_object(row)) {
        bool is_empty_table = !is_in_array && json_object_size(row) == 0;
        if (!is_empty_table && (!add_fields(reader, row, "", err) || !table_reader_end_row(reader, err)))
            return false;
    } else {
        const char *text = convert_to_text(reader, row, err);
        if (!text || !table_reader_add_text(reader, text, err))
            return false;
    }
    advance(reader, next, (size_t)error.position);
    return true;
}

static bool read_array(TableReader *reader, const char *next, const char *end, GError **err)
{
    advance(reader, &next, 1);
    for (bool has_row = *next != ']'; has_row; advance(reader, &next, has_row)) {
        if (!read_row(reader, &next, end, true, err))
            return false;
        has_row = *next == ',';
    }
    if (*next != ']')
        return fail_at(err, table_reader_get_position(reader),
                       "this is not valid JSON: expected , or ] after a row");
    advance(reader, &next, 1);
    return !*next ||
           fail_at(err, table_reader_get_position(reader), "this is not valid JSON: text follows the array");
}

bool table_read_json(TableReader *reader, GError **err)
{
    g_autoptr(GString) text = quote_numbers(&reader->table);
    const char *next = text->str, *end = text->str + text->len;
    advance(reader, &next, 0);
    bool is_document = g_ascii_strcasecmp(strrchr(reader->table.path, '.'), ".json") == 0;
    if (is_document && *next == '[')
        return read_array(reader, next, end, err);
    if (is_document && *next != '{')
        return fail_at(err, table_reader_get_position(reader),
                       "a table in JSON is an array or an object, and this file %s",
                       *next ? "is neither" : "is empty");
    while (*next)
        if (!read_row(reader, &next, end, false, err))
            return false;
    return true;
}
