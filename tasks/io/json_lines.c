/* JSON Lines as CSV: each key in the first lines becomes a column. */
#include "support/csv.h"
#include "support/number.h"
#include "tasks/io/line_converter.h"

#include <jansson.h>
#include <string.h>

enum { DETECTION_LINE_COUNT = 3 };

typedef struct {
    LineConverter base;
    GPtrArray *keys;
    GString *field;
} JsonLinesConverter;

static bool is_object_start(const char *line)
{
    if (*line != '{')
        return false;
    line += 1 + strspn(line + 1, " \t\r\n");
    return *line == '"' || *line == '\'' || g_str_has_prefix(line, "u'");
}

/* Checks several lines, so that JSON after a title line is not detected as CSV. */
bool json_lines_detect_format(const char *sample)
{
    for (int i = 0; i < DETECTION_LINE_COUNT; i++, sample += strcspn(sample, "\r\n"))
        if (is_object_start(sample += strspn(sample, " \t\r\n")))
            return true;
    return false;
}

/* An array becomes a list of categories. jansson limits the depth of the recursion. */
static void append_value(GString *field, const json_t *value) // NOLINT(misc-no-recursion)
{
    char number[NUMBER_BUFFER_BYTES];
    if (json_is_string(value))
        g_string_append(field, json_string_value(value));
    else if (json_is_integer(value))
        g_string_append_len(field, number, number_format_int(number, json_integer_value(value)) - number);
    else if (json_is_real(value))
        g_string_append_len(field, number, number_format_double(number, json_real_value(value)) - number);
    else if (json_is_boolean(value))
        g_string_append(field, json_is_true(value) ? "true" : "false");
    else if (json_is_object(value))
        g_string_append(field, JSON_NESTED_PREFIX);
    for (size_t i = 0; i < json_array_size(value); i++)
        append_value(g_string_append(field, JSON_NESTED_PREFIX), json_array_get(value, i));
}

static bool convert_line(LineConverter *self, char *line, GString *csv, GError **err)
{
    JsonLinesConverter *converter = (JsonLinesConverter *)self;
    json_error_t parse_error;
    bool is_blank = !line[strspn(line, " \t")] || *line == '#' || g_str_has_prefix(line, "//");
    json_auto_t *object = is_blank ? NULL : json_loads(line, JSON_ALLOW_NUL, &parse_error);
    if (!is_blank && !json_is_object(object))
        return fail(err, "expected JSON Lines, with one object on each line: %s",
                    object ? "the line is an array" : parse_error.text);
    size_t start = csv->len;
    for (guint i = 0; object && i < converter->keys->len; i++) {
        append_value(g_string_truncate(converter->field, 0),
                     json_object_get(object, converter->keys->pdata[i]));
        /* Line breaks in fields are replaced, so that CSV line numbers match the input. */
        csv_append_field(i ? g_string_append_c(csv, ',') : csv,
                         g_strdelimit(converter->field->str, "\r\n", ' '));
    }
    if (json_object_size(object) > 0 && !csv->str[start + strspn(csv->str + start, ",")])
        return fail(err, "the JSON object has no value under any key of the first lines");
    g_string_append_c(csv, '\n');
    return true;
}

static void clear_converter(LineConverter *self)
{
    JsonLinesConverter *converter = (JsonLinesConverter *)self;
    g_ptr_array_unref(converter->keys);
    g_string_free(converter->field, TRUE);
}

LineConverter *json_lines_converter_new(const char *sample)
{
    JsonLinesConverter *converter = g_new(JsonLinesConverter, 1);
    *converter = (JsonLinesConverter){
        {convert_line, clear_converter, NULL}, g_ptr_array_new_with_free_func(g_free), g_string_new(NULL)};
    json_auto_t *all_keys = json_object();
    for (const char *line = sample; *line; line += strspn(line, "\r\n")) {
        size_t length = strcspn(line, "\r\n");
        json_auto_t *object = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
        json_object_update_missing(all_keys, object);
        line += length;
    }
    GString *header = g_string_new(NULL);
    for (void *entry = json_object_iter(all_keys); entry; entry = json_object_iter_next(all_keys, entry)) {
        if (converter->keys->len)
            g_string_append_c(header, ',');
        g_ptr_array_add(converter->keys, g_strdup(json_object_iter_key(entry)));
        csv_append_field(header, json_object_iter_key(entry));
    }
    converter->base.header = g_string_free(header, FALSE);
    return &converter->base;
}
