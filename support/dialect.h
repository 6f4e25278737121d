/* dialect.h: detects the separator, header and title rows of delimited text from its first rows. */
#pragma once

#include "support/csv_row.h"

/* Returns true if `row` is a header. `next` is the following row, or NULL. Both are NULL-terminated. */
typedef bool HeaderPredicate(char *const *row, char *const *next, const void *data);

typedef struct {
    char separator; /* in the encoding of row_split() */
    size_t width;
    char **header;      /* NULL if there is none */
    size_t title_count; /* title rows before the table */
    size_t offset;      /* of the first row of data */
    size_t line_count;  /* lines before `offset` */
    GPtrArray *sample;  /* the first rows of data, each an array of strings that ends in NULL */
} Dialect;

/* `text` must be padded as row_split() requires. If `is_header` is NULL, the table's first row is its header.
 * A `separator` of 0 requests detection. Returns false if `text` has no complete non-blank row. */
bool dialect_detect(Dialect *dialect, char *text, size_t size, bool is_last, char separator,
                    HeaderPredicate *is_header, const void *data);
void dialect_clear(Dialect *dialect);

/* True for a number with a decimal point or comma. */
bool dialect_is_number(const char *text);
/* True for an empty field or a missing-value marker such as NA or NaN. */
bool dialect_is_missing(const char *text);
/* True if no field is a number. */
bool dialect_is_non_numeric_row(char *const *row);
