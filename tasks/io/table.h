/* table.h: the streaming reader for delimited text and JSON Lines. It handles compression, encoding,
 * separator detection, quotes, decimal commas, and blank and title rows. */
#pragma once

#include "support/dialect.h"
#include "tasks/io/line_converter.h"

typedef struct Table Table;

/* Opens a file that has a header. */
Table *table_open(const char *path, GError **err);
/* Opens a file whose first row is a header only if `is_header` returns true. Without a header, the columns
 * are named 1, 2, 3 and so on. */
Table *table_open_with_header_predicate(const char *path, HeaderPredicate *is_header, const void *data,
                                        GError **err);

typedef struct {
    HeaderPredicate *is_header; /* as for table_open_with_header_predicate() */
    const void *header_data;
    AdjacencyRule adjacency; /* adjacency lists are converted to the columns user, item and rank */
} TableOptions;

Table *table_open_with_options(const char *path, const TableOptions *options, GError **err);
void table_close(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_close)

const char *table_get_path(const Table *table);
const Dialect *table_get_dialect(const Table *table);
size_t table_get_column_count(const Table *table);
const char *table_get_column_name(const Table *table, size_t column);
/* Returns the index of the column `name`, compared case-insensitively, or -1. */
int table_find_column(const Table *table, const char *name);
/* Like table_find_column(), but on failure sets an error that lists the columns. */
int table_require_column(const Table *table, const char *name, GError **err);

/* Returns the fraction of non-missing sample values in `column` that satisfy `predicate`; 0 if all are
 * missing. */
double table_compute_sample_fraction(const Table *table, size_t column, bool (*predicate)(const char *text));

/* True if the file is JSON Lines, whose columns have no meaningful order. */
bool table_is_json(const Table *table);
/* Fails if the column's first values are JSON arrays or objects. */
bool table_check_scalar(const Table *table, size_t column, GError **err);

/* Marks `column` as an id column, in which 12.0 is read as 12, because data frames convert integers to
 * floats. Columns named user and item are marked by default. */
void table_mark_id_column(Table *table, size_t column);

/* Advances to the next row. Returns false at end of file, and on an error, which sets `*err`. `err` must not
 * be NULL. */
bool table_next(Table *table, GError **err);
/* Moves about one block of rows into a new Table, which another thread may read. The chunk must be closed
 * before `table`. Returns NULL at end of file and on error. */
Table *table_read_chunk(Table *table, GError **err);
/* A field of this row, NUL-terminated and valid until the next row. `length` may be NULL. */
const char *table_get_field(const Table *table, size_t column, size_t *length);
/* A finite number, or an error that names the file, line, column and text. */
bool table_parse_number(const Table *table, size_t column, double *value, GError **err);
/* True for an empty field or a missing-value marker such as NA or NaN. */
bool table_is_missing(const Table *table, size_t column);
/* The line on which this row starts, from 1. */
size_t table_get_line_number(const Table *table);
/* Sets an error that starts with "FILE:LINE: ", and returns false. */
bool table_set_error(const Table *table, GError **err, const char *format, ...) G_GNUC_PRINTF(3, 4);
