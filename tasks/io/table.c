#include "tasks/io/table.h"

#include "support/number.h"
#include "support/vformat.h"
#include "tasks/io/file_signature.h"
#include "tasks/io/text_source.h"

#include <string.h>

enum { MINUS_SIGN = 0x2212 };

struct Table {
    char *path;
    TextSource *source;
    GString *text; /* unread rows from `cursor` on, then ROW_PADDING newlines */
    size_t cursor;
    bool is_eof; /* the source is exhausted */
    bool is_json, is_converted;
    AdjacencyRule adjacency;
    Dialect dialect;
    char **names;
    size_t min_field_count;  /* a row may omit the unnamed columns after these */
    bool *has_decimal_comma; /* per column: the sample contains an unambiguous decimal comma */
    bool *is_id_column;
    Row row;
    size_t line, next_line;
    /* The end offset of a chunk's rows; 0 if the table is not a chunk. A chunk owns only `text` and `row`. */
    size_t chunk_end;
};

static char *get_text_end(const Table *table)
{
    return table->text->str + table->text->len - ROW_PADDING;
}

static void append_padding(GString *text)
{
    g_string_set_size(text, text->len + ROW_PADDING);
    memset(text->str + text->len - ROW_PADDING, '\n', ROW_PADDING);
}

/* At least doubles the unread text, so that a long row is not split again for each block. */
static bool fill_buffer(Table *table, GError **err)
{
    GString *text = table->text;
    g_string_truncate(text, text->len - ROW_PADDING);
    g_string_erase(text, 0, (gssize)table->cursor);
    table->cursor = 0;
    bool ok = true;
    for (size_t unread_length = text->len, old_length = 0;
         ok && !table->is_eof && text->len <= 2 * unread_length;) {
        old_length = text->len;
        ok = text_source_read_block(table->source, text, err);
        table->is_eof = text->len == old_length;
    }
    append_padding(text);
    return ok;
}

static bool set_split_error(const Table *table, RowStatus status, GError **err)
{
    if (status == ROW_TOO_WIDE)
        return table_set_error(table, err, "the row has more than %d fields, which is the limit",
                               ROW_MAX_FIELDS);
    if (status == ROW_OPEN_QUOTE)
        return table_set_error(table, err, "a quote is opened and never closed");
    return table_set_error(table, err, "the row is longer than the limit of %d MiB, or a quote is left open",
                           ROW_MAX_BYTES >> 20);
}

/* Reads the start of the file, and installs a converter for formats other than delimited text. */
static bool detect_format(Table *table, GError **err)
{
    GString *text = table->text;
    /* The second read detects the end of a small file. */
    for (int i = 0; i < 2; i++)
        if (!fill_buffer(table, err))
            return false;
    while (!table->is_eof && text->len < ROW_MAX_BYTES &&
           strcspn(text->str, "\r\n") == text->len - ROW_PADDING)
        if (!fill_buffer(table, err))
            return false;
    g_string_truncate(text, text->len - ROW_PADDING);
    if (!file_signature_check_table(table->path, text->str, err))
        return false;
    table->is_json = json_lines_detect_format(text->str);
    table->is_converted =
        table->is_json || adjacency_detect_format(text->str, table->is_eof, table->adjacency);
    if (table->is_converted) {
        LineConverter *converter =
            (table->is_json ? json_lines_converter_new : adjacency_converter_new)(text->str);
        if (!text_source_convert_lines(table->source, converter, text, err))
            return false;
        table->is_eof = false;
    }
    append_padding(text);
    return true;
}

static bool detect_dialect(Table *table, HeaderPredicate *is_header, const void *data, GError **err)
{
    for (bool is_final = false, is_first = true; !is_final; is_first = false) {
        if (!is_first && !fill_buffer(table, err))
            return false;
        char *start = table->text->str, *end = get_text_end(table);
        is_final = table->is_eof || end - start > ROW_MAX_BYTES;
        RowStatus status = row_split(&table->row, start, end, table->is_eof, ',');
        if (status == ROW_TOO_WIDE || (is_final && status != ROW_COMPLETE))
            return set_split_error(table, status, err);
        if (dialect_detect(&table->dialect, start, (size_t)(end - start), is_final,
                           table->is_converted ? ',' : 0, is_header, data))
            return true;
    }
    return fail(err, "%s is empty", table->path);
}

/* True if `separator` could also be a thousands separator in `text`, as in 1,234. */
static bool is_ambiguous_separator(const char *text, char separator)
{
    text += *text == '-' || *text == '+';
    size_t integer_digit_count = strspn(text, "0123456789");
    return integer_digit_count >= 1 && integer_digit_count <= 3 && *text != '0' &&
           text[integer_digit_count] == separator &&
           strspn(text + integer_digit_count + 1, "0123456789") == 3 && !text[integer_digit_count + 4];
}

static bool is_decimal_comma_number(const char *text)
{
    return strchr(text, ',') && dialect_is_number(text) && !is_ambiguous_separator(text, ',');
}

static void init_columns(Table *table)
{
    const Dialect *dialect = &table->dialect;
    table->names = g_new0(char *, dialect->width + 1);
    table->has_decimal_comma = g_new0(bool, dialect->width);
    table->is_id_column = g_new0(bool, dialect->width);
    for (size_t i = 0; i < dialect->width; i++) {
        table->names[i] = dialect->header ? g_strdup(dialect->header[i]) : g_strdup_printf("%zu", i + 1);
        if (*table->names[i])
            table->min_field_count = i + 1;
        table->is_id_column[i] =
            !g_ascii_strcasecmp(table->names[i], "user") || !g_ascii_strcasecmp(table->names[i], "item");
    }
    for (guint row = 0; row < dialect->sample->len; row++) {
        char **fields = dialect->sample->pdata[row];
        for (size_t i = 0; i < dialect->width && fields[i]; i++)
            table->has_decimal_comma[i] |= is_decimal_comma_number(fields[i]);
    }
}

Table *table_open_with_options(const char *path, const TableOptions *options, GError **err)
{
    g_autoptr(Table) table = g_new0(Table, 1);
    table->path = g_strdup(path);
    table->line = 1;
    table->adjacency = options->adjacency;
    append_padding(table->text = g_string_new(NULL));
    if (!(table->source = text_source_open(path, err)) || !detect_format(table, err) ||
        !detect_dialect(table, table->is_converted ? NULL : options->is_header, options->header_data, err))
        return NULL;
    init_columns(table);
    table->cursor = table->dialect.offset;
    table->line = MAX(table->dialect.line_count, 1);
    table->next_line = table->dialect.line_count + !table->is_converted; /* a converter adds the header */
    return g_steal_pointer(&table);
}

Table *table_open_with_header_predicate(const char *path, HeaderPredicate *is_header, const void *data,
                                        GError **err)
{
    return table_open_with_options(path, &(TableOptions){.is_header = is_header, .header_data = data}, err);
}

Table *table_open(const char *path, GError **err)
{
    return table_open_with_header_predicate(path, NULL, NULL, err);
}

void table_close(Table *table)
{
    if (!table)
        return;
    g_string_free(table->text, TRUE);
    row_clear(&table->row);
    if (!table->chunk_end) {
        text_source_close(table->source);
        dialect_clear(&table->dialect);
        g_strfreev(table->names);
        g_free(table->has_decimal_comma);
        g_free(table->is_id_column);
        g_free(table->path);
    }
    g_free(table);
}

const char *table_get_path(const Table *table)
{
    return table->path;
}

const Dialect *table_get_dialect(const Table *table)
{
    return &table->dialect;
}

size_t table_get_column_count(const Table *table)
{
    return table->dialect.width;
}

const char *table_get_column_name(const Table *table, size_t column)
{
    return table->names[column];
}

int table_find_column(const Table *table, const char *name)
{
    for (int i = 0; table->names[i]; i++)
        if (g_ascii_strcasecmp(table->names[i], name) == 0)
            return i;
    return -1;
}

int table_require_column(const Table *table, const char *name, GError **err)
{
    int column = table_find_column(table, name);
    if (column < 0) {
        g_autofree char *names = g_strjoinv(", ", table->names);
        error_set(err, ERROR_INPUT, "%s has no column '%s'; its columns are %.400s", table->path, name,
                  names);
    }
    return column;
}

double table_compute_sample_fraction(const Table *table, size_t column, bool (*predicate)(const char *text))
{
    size_t present_count = 0, match_count = 0;
    for (guint i = 0; i < table->dialect.sample->len; i++) {
        char **fields = table->dialect.sample->pdata[i];
        if (column < g_strv_length(fields) && !dialect_is_missing(fields[column])) {
            present_count++;
            match_count += predicate(fields[column]);
        }
    }
    return present_count ? (double)match_count / (double)present_count : 0;
}

bool table_is_json(const Table *table)
{
    return table->is_json;
}

static bool is_nested_json(const char *text)
{
    return g_str_has_prefix(text, JSON_NESTED_PREFIX);
}

bool table_check_scalar(const Table *table, size_t column, GError **err)
{
    return !table->is_json || table_compute_sample_fraction(table, column, is_nested_json) == 0 ||
           fail(
               err,
               "%s: the JSON key '%s' contains an array or object; expected one object for each (user, item) "
               "pair",
               table->path, table->names[column]);
}

void table_mark_id_column(Table *table, size_t column)
{
    table->is_id_column[column] = true;
}

static bool is_integral_float(const Field *field)
{
    return field->length > 2 && memcmp(field->text + field->length - 2, ".0", 2) == 0 &&
           strspn(field->text, "0123456789") == field->length - 2;
}

static bool is_row_tail_empty(const Row *row, size_t first)
{
    for (size_t i = first; i < row->count; i++)
        if (row->fields[i].length)
            return false;
    return true;
}

static bool finalize_row(Table *table, GError **err)
{
    Row *row = &table->row;
    size_t width = table->dialect.width;
    if (row->count < table->min_field_count || !is_row_tail_empty(row, width))
        return table_set_error(table, err, "the row has %zu field%s, and the %s has %zu%s%s", row->count,
                               row->count == 1 ? "" : "s", table->dialect.header ? "header" : "first row",
                               width,
                               row->count > width && table->dialect.separator == ','
                                   ? "; put quotes around a field that contains a comma"
                                   : "",
                               table->adjacency != ADJACENCY_NEVER
                                   ? "; if each row is a user and a list of items, set layout=adjacency"
                                   : "");
    const bool *is_id_column = table->is_id_column;
    for (Field *field = row->fields, *end = field + MIN(row->count, width); field < end; field++) {
        if (field->is_escaped)
            field_unescape(field);
        if (*is_id_column++ && is_integral_float(field))
            field->length -= 2;
        field->text[field->length] = '\0';
    }
    return true;
}

/* Advances past the row that was just split or skipped, if it is complete and at most ROW_MAX_BYTES long. */
static inline bool consume_row(Table *table, RowStatus status)
{
    size_t next = status == ROW_COMPLETE ? (size_t)(table->row.next - table->text->str) : 0;
    if (status != ROW_COMPLETE || next - table->cursor > ROW_MAX_BYTES)
        return false;
    table->cursor = next;
    table->next_line += 1 + table->row.line_break_count;
    return true;
}

/* Called after consume_row() fails: reads more input, or sets the error for `status`. */
static bool read_rest_of_row(Table *table, RowStatus status, GError **err)
{
    table->line = table->next_line;
    if (status == ROW_TRUNCATED && get_text_end(table) - (table->text->str + table->cursor) <= ROW_MAX_BYTES)
        return fill_buffer(table, err);
    return set_split_error(table, status, err);
}

bool table_next(Table *table, GError **err)
{
    for (;;) {
        char *start = table->text->str + table->cursor, *end = get_text_end(table);
        if (table->chunk_end ? table->cursor == table->chunk_end : start == end && table->is_eof)
            return false;
        table->line = table->next_line;
        RowStatus status = row_split(&table->row, start, end, table->is_eof, table->dialect.separator);
        if (!consume_row(table, status)) {
            if (!read_rest_of_row(table, status, err))
                return false;
        } else if (!is_row_tail_empty(&table->row, 0)) {
            return finalize_row(table, err);
        }
    }
}

/* Skips the complete rows in the buffer, and returns the status of the next row. */
static RowStatus skip_buffered_rows(Table *table)
{
    RowStatus status = ROW_TRUNCATED;
    for (char *end = get_text_end(table); table->text->str + table->cursor < end; status = ROW_TRUNCATED) {
        status = row_skip(&table->row, table->text->str + table->cursor, end, table->is_eof,
                          table->dialect.separator);
        if (!consume_row(table, status))
            break;
    }
    return status;
}

Table *table_read_chunk(Table *table, GError **err)
{
    Table chunk = *table;
    for (RowStatus status = skip_buffered_rows(table); table->cursor == chunk.cursor;
         status = skip_buffered_rows(table)) {
        if (table->is_eof && table->text->str + table->cursor == get_text_end(table))
            return NULL;
        if (!read_rest_of_row(table, status, err))
            return NULL;
        chunk.cursor = table->cursor;
    }
    /* The remainder of the buffer is copied too, because it can determine whether a field is quoted. */
    chunk.text = g_string_new_len(table->text->str + chunk.cursor, (gssize)(table->text->len - chunk.cursor));
    chunk.chunk_end = table->cursor - chunk.cursor;
    chunk.cursor = 0;
    chunk.is_eof = table->is_eof;
    chunk.row = (Row){0};
    return g_memdup2(&chunk, sizeof chunk);
}

const char *table_get_field(const Table *table, size_t column, size_t *length)
{
    bool is_present = column < table->row.count;
    if (length)
        *length = is_present ? table->row.fields[column].length : 0;
    return is_present ? table->row.fields[column].text : "";
}

/* Parses locale-formatted numbers: 3,5 and 1,234.5 and 1.234,5 and 1 234. */
static G_GNUC_NO_INLINE bool parse_localized_number(const Table *table, size_t column, double *value,
                                                    GError **err)
{
    const char *text = table_get_field(table, column, NULL), *name = table->names[column];
    bool has_decimal_comma = table->has_decimal_comma[column];
    if (is_ambiguous_separator(text, has_decimal_comma ? '.' : ','))
        return table_set_error(table, err,
                               "'%s' in column '%s' could have decimals or thousands; "
                               "save numbers with a decimal point and no thousands separator",
                               text, name);
    g_autofree char *normalized = g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
    const char *last_comma = strrchr(normalized, ','), *last_point = strrchr(normalized, '.');
    const char *separator = last_comma && (!last_point || last_comma > last_point) ? last_comma : last_point;
    if (separator && strchr(normalized, *separator) != separator)
        separator = NULL;
    g_autoptr(GString) canonical = g_string_new(NULL);
    for (const char *c = normalized; *c; c = g_utf8_next_char(c)) {
        gunichar character = g_utf8_get_char(c);
        bool is_group_separator = c != separator && c > normalized && g_ascii_isdigit(c[-1]) &&
                                  (!separator || c < separator) && strchr(" ,.'", *c) &&
                                  strspn(c + 1, "0123456789") == 3;
        if (!is_group_separator)
            g_string_append_unichar(canonical, c == separator            ? '.'
                                               : character == MINUS_SIGN ? '-'
                                                                         : character);
    }
    g_strstrip(canonical->str);
    if (number_parse_double(canonical->str, strlen(canonical->str), value))
        return true;
    if (!*text)
        return table_set_error(table, err, "column '%s' is empty, and needs a number", name);
    return table_set_error(table, err, "'%.80s' in column '%s' is not a number", text, name);
}

bool table_parse_number(const Table *table, size_t column, double *value, GError **err)
{
    size_t length;
    const char *text = table_get_field(table, column, &length);
    return (!table->has_decimal_comma[column] && number_parse_double(text, length, value)) ||
           parse_localized_number(table, column, value, err);
}

bool table_is_missing(const Table *table, size_t column)
{
    return dialect_is_missing(table_get_field(table, column, NULL));
}

size_t table_get_line_number(const Table *table)
{
    return table->line;
}

bool table_set_error(const Table *table, GError **err, const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return fail(err, "%s:%zu: %s", table->path, table->line, valid);
}
