#include "engine/workflow/yaml_delimiters.h"

#include <glib.h>
#include <string.h>
#include <yaml.h>

enum { MAX_DEPTH = 256 };

/* Returns the offset of the character at `mark`, or `size`. */
static size_t get_mark_offset(const char *text, size_t size, yaml_mark_t mark)
{
    size_t offset = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    for (size_t line = 0; line < mark.line && offset < size; offset++)
        line += text[offset] == '\n';
    for (size_t column = 0; column < mark.column && offset < size; column++)
        offset += (size_t)g_utf8_skip[(unsigned char)text[offset]];
    return MIN(offset, size);
}

static bool is_bracket_closed(const char *text, size_t size, size_t offset)
{
    char opening = text[offset], closing = opening == '[' ? ']' : '}';
    for (size_t depth = 0; offset < size; offset++) {
        depth += text[offset] == opening;
        if (text[offset] == closing && --depth == 0)
            return true;
    }
    return false;
}

typedef struct {
    yaml_mark_t brackets[MAX_DEPTH]; /* those that are open */
    size_t depth;
    yaml_mark_t quote;
    bool has_quote; /* it runs into the error's line, where the next value's opening quote closed it */
} OpenDelimiters;

static void scan_until_line(yaml_parser_t *parser, size_t error_line, OpenDelimiters *open)
{
    yaml_token_t token;
    for (bool is_done = false; !is_done && open->depth < MAX_DEPTH && yaml_parser_scan(parser, &token);) {
        is_done = token.type == YAML_STREAM_END_TOKEN || token.start_mark.line > error_line;
        bool is_quoted =
            token.type == YAML_SCALAR_TOKEN && (token.data.scalar.style == YAML_SINGLE_QUOTED_SCALAR_STYLE ||
                                                token.data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE);
        if (is_quoted && token.start_mark.line < error_line && token.end_mark.line == error_line) {
            open->quote = token.start_mark;
            is_done = open->has_quote = true;
        } else if (!is_done && (token.type == YAML_FLOW_SEQUENCE_START_TOKEN ||
                                token.type == YAML_FLOW_MAPPING_START_TOKEN)) {
            open->brackets[open->depth++] = token.start_mark;
        } else if (token.start_mark.line < error_line && open->depth > 0) {
            open->depth -=
                token.type == YAML_FLOW_SEQUENCE_END_TOKEN || token.type == YAML_FLOW_MAPPING_END_TOKEN;
        }
        yaml_token_delete(&token);
    }
    if (parser->error && parser->problem && strstr(parser->problem, "found unexpected") && parser->context &&
        strstr(parser->context, "quoted scalar")) {
        open->quote = parser->context_mark;
        open->has_quote = true;
    }
}

bool yaml_find_unclosed_delimiter(const char *text, size_t size, size_t error_line, YamlDelimiter *delimiter)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return false;
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    OpenDelimiters open = {0};
    scan_until_line(&parser, error_line, &open);
    yaml_parser_delete(&parser);
    for (size_t i = open.depth + open.has_quote; i-- > 0;) {
        bool is_quote = i == open.depth;
        yaml_mark_t mark = is_quote ? open.quote : open.brackets[i];
        size_t offset = get_mark_offset(text, size, mark);
        if (offset < size && text[offset] && strchr(is_quote ? "'\"" : "[{", text[offset]) &&
            (is_quote || !is_bracket_closed(text, size, offset))) {
            *delimiter = (YamlDelimiter){text[offset], mark.line, mark.column};
            return true;
        }
    }
    return false;
}
