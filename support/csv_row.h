/* csv_row.h: splits one row of delimited text into fields, without changing the text. */
#pragma once

#include "support/error.h"

#include <stdint.h>

enum { ROW_MAX_BYTES = 16 << 20, ROW_MAX_FIELDS = 100000 };
/* The text to split must be followed by this many newlines, which end every scan. */
enum { ROW_PADDING = 16 };

typedef struct {
    char *text;
    uint32_t length;
    bool is_escaped; /* it holds doubled quotes */
} Field;

typedef struct {
    Field *fields;
    size_t count, capacity;
    size_t line_break_count; /* line breaks inside quotes */
    char *next;              /* where the next row starts */
} Row;

void row_clear(Row *row);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Row, row_clear)

typedef enum { ROW_COMPLETE, ROW_TRUNCATED, ROW_OPEN_QUOTE, ROW_TOO_WIDE } RowStatus;

/* As a separator, ':' stands for "::", and ' ' for any run of spaces and tabs. `is_last` says that no text
 * follows `end`. Spaces around a field are left out. */
RowStatus row_split(Row *row, char *start, const char *end, bool is_last, char separator);
/* Finds only `next` and `line_break_count`, which is faster. */
RowStatus row_skip(Row *row, char *start, const char *end, bool is_last, char separator);

/* Undoes the field's doubled quotes, in place. */
void field_unescape(Field *field);
/* Returns the fields, unescaped, as a new NULL-terminated array. */
char **row_copy_fields(const Row *row);
