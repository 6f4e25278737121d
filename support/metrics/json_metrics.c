/* Reads metrics from JSON and JSON Lines. jansson is not used, as it rejects NaN, Infinity and large
 * integers, which Python writes, and builds a tree of every array. */
#include "support/error_position.h"
#include "support/metrics/metric_reader.h"
#include "support/string_append.h"

#include <math.h>

/* A longer array has only a curve and its last value. A nested container with more metrics is data. */
enum { MAX_ELEMENT_COUNT = 20, MAX_METRICS_PER_CONTAINER = 1000 };
enum { MAX_DEPTH = 200, MAX_NAME_LENGTH = 1000, MAX_NUMBER_LENGTH = 400, MAX_QUOTED_NUMBER_LENGTH = 32 };

typedef struct {
    MetricReader *reader;
    const char *text, *cursor, *end;
    GString *name;       /* of the current value, as in "history[3].loss" */
    GString *curve_name; /* the same without indexes */
    GArray *elements;    /* Metric; within arrays that may yet turn out to be long */
    size_t record_index;
    GError **err;
} JsonParser;

typedef struct {
    int depth, array_depth;
    size_t position; /* in the innermost array */
    bool is_in_long_array, is_ignored;
} Context;

static bool parse_value(JsonParser *parser, Context context);

static bool fail_syntax(const JsonParser *parser, const char *expected)
{
    uint32_t line = 1;
    const char *line_start = parser->text, *cursor = parser->cursor;
    bool is_at_end = cursor == parser->end;
    while (is_at_end && cursor > parser->text && g_ascii_isspace(cursor[-1]))
        cursor--;
    for (const char *c = parser->text; c < cursor; c++)
        if (*c == '\n')
            line++, line_start = c + 1;
    error_set(parser->err, ERROR_INPUT, "invalid JSON: expected %s%s", expected,
              is_at_end ? ", but the file ends" : "");
    error_set_position(parser->err, parser->reader->name, line, (uint32_t)(cursor - line_start) + 1);
    return false;
}

/* Skips white space, and returns the next character or NUL. */
static char peek_character(JsonParser *parser)
{
    while (parser->cursor < parser->end && g_ascii_isspace(*parser->cursor))
        parser->cursor++;
    return parser->cursor < parser->end ? *parser->cursor : '\0';
}

static bool consume_character(JsonParser *parser, char expected)
{
    bool is_present = peek_character(parser) == expected;
    parser->cursor += is_present;
    return is_present;
}

/* Moves past the string at the cursor. */
static bool skip_string(JsonParser *parser)
{
    const char *c = parser->cursor + 1;
    while (c < parser->end && *c != '"' && *c != '\n')
        c += *c == '\\' && c + 1 < parser->end ? 2 : 1;
    parser->cursor = c;
    if (c == parser->end || *c != '"')
        return fail_syntax(parser, "a closing quote");
    parser->cursor++;
    return true;
}

static gunichar parse_code_unit(const char *c, const char *end)
{
    gunichar unit = 0;
    for (int i = 2; i < 6; i++) {
        if (end - c < 6 || c[0] != '\\' || c[1] != 'u' || !g_ascii_isxdigit(c[i]))
            return 0;
        unit = unit << 4 | (gunichar)g_ascii_xdigit_value(c[i]);
    }
    return unit;
}

/* Control characters become spaces, as a name is one line. */
static void append_unescaped(GString *out, const char *c, const char *end)
{
    while (c < end) {
        gunichar unit = *c == '\\' ? parse_code_unit(c, end) : 0;
        if (unit) {
            gunichar low = unit >> 10 == 0x36 ? parse_code_unit(c + 6, end) : 0;
            bool is_pair = low >> 10 == 0x37;
            unit = is_pair ? 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff)) : unit;
            g_string_append_unichar(out, unit < ' ' ? ' ' : g_unichar_validate(unit) ? unit : 0xfffd);
            c += is_pair ? 12 : 6;
            continue;
        }
        bool is_escaped = *c == '\\';
        c += is_escaped;
        g_string_append_c(out, (guchar)*c < ' ' || (is_escaped && strchr("bfnrt", *c)) ? ' ' : *c);
        c++;
    }
}

static void add_number(JsonParser *parser, Context context, double value, bool is_null)
{
    if (context.is_ignored || parser->name->len > MAX_NAME_LENGTH)
        return;
    MetricReader *reader = parser->reader;
    const char *curve_name = parser->curve_name->len ? parser->curve_name->str : "value";
    if (context.array_depth <= 1 && !is_null)
        metric_reader_add_point(reader, curve_name,
                                context.array_depth ? context.position : parser->record_index, value);
    if (context.array_depth == 0) {
        metric_reader_set_value(reader, curve_name, value, is_null);
        return;
    }
    if (!context.is_in_long_array) {
        Metric element = {arena_strdup(&reader->set->arena, parser->name->str), NULL, value, is_null};
        g_array_append_val(parser->elements, element);
    }
    if (context.array_depth == 1) {
        size_t length = parser->curve_name->len;
        string_append(parser->curve_name, length ? ".last" : "value.last");
        metric_reader_set_value(reader, parser->curve_name->str, value, is_null);
        g_string_truncate(parser->curve_name, length);
    }
}

/* Some encoders write NaN and Infinity as strings, and Python's `default=str` does so with NumPy's floats. A
 * string of digits alone is more likely an id. */
static bool parse_string(JsonParser *parser, Context context)
{
    const char *start = parser->cursor + 1;
    if (!skip_string(parser))
        return false;
    size_t length = (size_t)(parser->cursor - 1 - start);
    if (length > MAX_QUOTED_NUMBER_LENGTH)
        return true;
    char word[MAX_QUOTED_NUMBER_LENGTH + 1];
    memcpy(word, start, length);
    word[length] = '\0';
    double value = 0;
    if ((strchr(word, '.') || !g_ascii_isdigit(*word)) && metric_parse_number(word, length, &value))
        add_number(parser, context, value, false);
    return true;
}

static bool parse_literal(JsonParser *parser, Context context)
{
    char word[MAX_NUMBER_LENGTH + 1];
    size_t length = 0;
    for (const char *c = parser->cursor; c < parser->end && length < MAX_NUMBER_LENGTH &&
                                         (g_ascii_isalnum(*c) || *c == '.' || *c == '-' || *c == '+');
         c++)
        word[length++] = *c;
    word[length] = '\0';
    double value = NAN;
    if (metric_parse_number(word, length, &value))
        add_number(parser, context, value, false);
    else if (g_str_equal(word, "null"))
        add_number(parser, context, NAN, true);
    else if (!g_str_equal(word, "true") && !g_str_equal(word, "false"))
        return fail_syntax(parser, "a value");
    parser->cursor += length;
    return true;
}

static bool parse_key(JsonParser *parser)
{
    if (peek_character(parser) != '"')
        return fail_syntax(parser, "a key in double quotes");
    const char *start = parser->cursor + 1;
    if (!skip_string(parser))
        return false;
    size_t key_start = string_append(parser->name, parser->name->len ? "." : "")->len;
    append_unescaped(parser->name, start, parser->cursor - 1);
    string_append(string_append(parser->curve_name, parser->curve_name->len ? "." : ""),
                  parser->name->str + key_start);
    return consume_character(parser, ':') || fail_syntax(parser, "':'");
}

static bool parse_container(JsonParser *parser, Context context, bool is_array)
{
    MetricSet *set = parser->reader->set;
    size_t name_length = parser->name->len, curve_name_length = parser->curve_name->len;
    size_t first_metric = set->count,
           max_count = context.depth ? MAX_METRICS_PER_CONTAINER : MAX_METRICS_PER_FILE;
    guint first_element = parser->elements->len;
    if (++context.depth > MAX_DEPTH)
        return fail_syntax(parser, "at most 200 levels of nesting");
    context.array_depth += is_array;
    parser->cursor++;
    for (size_t index = 0; !consume_character(parser, is_array ? ']' : '}'); index++) {
        if (index > 0 && !consume_character(parser, ','))
            return fail_syntax(parser, is_array ? "',' or ']'" : "',' or '}'");
        if (is_array && (index == MAX_ELEMENT_COUNT ||
                         parser->elements->len - first_element > MAX_METRICS_PER_CONTAINER)) {
            context.is_in_long_array = true;
            g_array_set_size(parser->elements, first_element);
        }
        context.position = is_array ? index : context.position;
        if (is_array && !context.is_in_long_array && !context.is_ignored)
            g_string_append_printf(parser->name, "[%zu]", index);
        if ((!is_array && !parse_key(parser)) || !parse_value(parser, context))
            return false;
        g_string_truncate(parser->name, name_length);
        g_string_truncate(parser->curve_name, curve_name_length);
        if (set->count - first_metric > max_count || parser->elements->len > MAX_METRICS_PER_FILE) {
            context.is_ignored = true;
            set->count = first_metric;
            g_array_set_size(parser->elements, first_element);
        }
    }
    return true;
}

static bool parse_value(JsonParser *parser, Context context)
{
    char first = peek_character(parser);
    return first == '{' || first == '[' ? parse_container(parser, context, first == '[')
           : first == '"'               ? parse_string(parser, context)
                                        : parse_literal(parser, context);
}

bool metric_reader_parse_json(MetricReader *reader, const char *text, size_t size, GError **err)
{
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) curve_name = g_string_new(NULL);
    g_autoptr(GArray) elements = g_array_new(FALSE, FALSE, sizeof(Metric));
    JsonParser parser = {reader, text, text, text + size, name, curve_name, elements, 0, err};
    for (; peek_character(&parser) || parser.cursor < parser.end; parser.record_index++) {
        /* A list of bare numbers, such as ids or predictions, is no curve. */
        bool is_data = parser.record_index > 0 && *parser.cursor != '{';
        if (is_data && !g_ascii_isalnum(*parser.cursor) && !strchr("[\"-", *parser.cursor))
            return fail_syntax(&parser, "the end of the file, or another object");
        if (!parse_value(&parser, (Context){0}))
            return false;
        for (guint i = 0; i < elements->len; i++) {
            const Metric *element = &g_array_index(elements, Metric, i);
            metric_reader_set_value(reader, element->name, element->value, element->is_null);
        }
        g_array_set_size(elements, 0);
        if (is_data || reader->set->count - reader->first_metric > MAX_METRICS_PER_FILE) {
            metric_reader_discard(reader);
            break;
        }
    }
    return true;
}
