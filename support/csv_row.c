#include "support/csv_row.h"

#include <string.h>

typedef unsigned char Bytes __attribute__((vector_size(16)));
typedef uint64_t Words __attribute__((vector_size(16)));

void row_clear(Row *row)
{
    g_free(row->fields);
}

static inline bool is_line_break(char c)
{
    return c == '\n' || c == '\r';
}

/* The next line break, `one` or `other`. */
static inline char *find_field_end(char *c, char one, char other)
{
    for (;; c += sizeof(Bytes)) {
        Bytes bytes;
        memcpy(&bytes, c, sizeof bytes);
        Words hits =
            (Words)((bytes == (guchar)one) | (bytes == (guchar)other) | (bytes == '\n') | (bytes == '\r'));
        uint64_t first = GUINT64_FROM_LE(hits[0]), second = GUINT64_FROM_LE(hits[1]);
        if (first | second)
            return c + (first ? 0 : 8) + __builtin_ctzll(first ? first : second) / 8;
    }
}

static inline bool is_padding(char c, char separator)
{
    return c == ' ' || (c == '\t' && separator == ' ');
}

static inline char *skip_padding(char *c, char separator)
{
    while (is_padding(*c, separator))
        c++;
    return c;
}

static inline char *split_unquoted_field(Field *field, char *start, char separator)
{
    char *stop = find_field_end(start, separator, separator == ' ' ? '\t' : separator);
    while (separator == ':' && *stop == ':' && stop[1] != ':')
        stop = find_field_end(stop + 1, ':', ':');
    char *end = stop;
    while (end > start && end[-1] == ' ')
        end--;
    *field = (Field){start, (uint32_t)(end - start), false};
    return stop;
}

/* Returns what follows the field, or NULL if the quote is never closed. Text that merely starts with a
 * quotation, as some titles do, is taken as it stands. */
static char *split_quoted_field(Row *row, Field *field, char *start, const char *end, char separator)
{
    bool escaped = false;
    char *close = start + 1;
    for (; (close = memchr(close, '"', (size_t)(end - close))) && close[1] == '"'; close += 2)
        escaped = true;
    if (!close)
        return NULL;
    char *stop = separator == ' ' ? close + 1 : skip_padding(close + 1, separator);
    bool separated = separator == ' ' ? is_padding(*stop, ' ') : *stop == separator;
    if (!is_line_break(*stop) && (!separated || (separator == ':' && stop[1] != ':')))
        return split_unquoted_field(field, start, separator);
    for (const char *c = start; c < close; c++)
        row->line_break_count += *c == '\n' || (*c == '\r' && c[1] != '\n');
    *field = (Field){start + 1, (uint32_t)(close - start - 1), escaped};
    return stop;
}

static RowStatus finish_row(Row *row, char *line_break, const char *end, bool is_last)
{
    char *next = line_break + (line_break[0] == '\r' && line_break[1] == '\n' ? 2 : 1);
    row->next = next > end ? (char *)end : next;
    return next > end && !is_last ? ROW_TRUNCATED : ROW_COMPLETE;
}

static G_GNUC_NO_INLINE RowStatus split_general_row(Row *row, char *c, const char *end, bool is_last,
                                                    char separator)
{
    for (row->count = 0;; c += separator == ':' ? 2 : separator != ' ') {
        if (row->count == ROW_MAX_FIELDS)
            return ROW_TOO_WIDE;
        if (row->count + sizeof(Bytes) >= row->capacity) {
            row->capacity = MIN(2 * row->count + 4 * sizeof(Bytes), ROW_MAX_FIELDS);
            row->fields = g_renew(Field, row->fields, row->capacity);
        }
        Field *field = &row->fields[row->count++];
        if (*(c = skip_padding(c, separator)) != '"')
            c = split_unquoted_field(field, c, separator);
        else if (!(c = split_quoted_field(row, field, c, end, separator)))
            return is_last ? ROW_OPEN_QUOTE : ROW_TRUNCATED;
        if (separator == ' ')
            c = skip_padding(c, ' ');
        if (is_line_break(*c))
            return finish_row(row, c, end, is_last);
    }
}

/* One bit for each byte of a comparison. */
static inline unsigned compute_byte_mask(Words hits)
{
    hits &= GUINT64_TO_LE(0x8040201008040201U);
    return (unsigned)(hits[0] * 0x0101010101010101U >> 56 | hits[1] * 0x0101010101010101U >> 56 << 8);
}

/* Most rows have no quote or space, so their fields lie between the separators, which are found sixteen bytes
 * at a time. Returns the line break, or NULL if this row is not that simple. */
static inline char *split_unquoted_row(Row *row, char *start, char separator)
{
    Field *field = row->fields;
    for (char *block = start; field - row->fields + sizeof(Bytes) < row->capacity; block += sizeof(Bytes)) {
        Bytes bytes;
        memcpy(&bytes, block, sizeof bytes);
        unsigned stops = compute_byte_mask((Words)(bytes == (guchar)separator));
        unsigned others = compute_byte_mask((Words)(bytes <= '"')) & ~stops;
        for (stops &= (others & -others) - 1; stops; stops &= stops - 1) {
            char *stop = block + __builtin_ctz(stops);
            if (separator == ':' && (stop < start || stop[1] != ':'))
                continue;
            *field++ = (Field){start, (uint32_t)(stop - start), false};
            start = stop + 1 + (separator == ':');
        }
        if (others) {
            char *stop = block + __builtin_ctz(others);
            *field++ = (Field){start, (uint32_t)(stop - start), false};
            row->count = (size_t)(field - row->fields);
            return is_line_break(*stop) ? stop : NULL;
        }
    }
    return NULL;
}

RowStatus row_split(Row *row, char *start, const char *end, bool is_last, char separator)
{
    row->line_break_count = 0;
    char *line_break = separator != ' ' && row->fields ? split_unquoted_row(row, start, separator) : NULL;
    return line_break ? finish_row(row, line_break, end, is_last)
                      : split_general_row(row, start, end, is_last, separator);
}

RowStatus row_skip(Row *row, char *start, const char *end, bool is_last, char separator)
{
    row->line_break_count = 0;
    char *stop = find_field_end(start, '"', '"');
    return is_line_break(*stop) ? finish_row(row, stop, end, is_last)
                                : row_split(row, start, end, is_last, separator);
}

void field_unescape(Field *field)
{
    uint32_t length = 0;
    for (uint32_t i = 0; i < field->length; i += field->text[i] == '"' ? 2 : 1)
        field->text[length++] = field->text[i];
    *field = (Field){field->text, length, false};
}

char **row_copy_fields(const Row *row)
{
    char **fields = g_new0(char *, row->count + 1);
    for (size_t i = 0; i < row->count; i++) {
        Field copy = row->fields[i];
        copy.text = fields[i] = g_strndup(copy.text, copy.length);
        if (copy.is_escaped)
            field_unescape(&copy);
        copy.text[copy.length] = '\0';
    }
    return fields;
}
