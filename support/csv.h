/* csv.h: whole CSV texts, for small files whose separator is known. */
#pragma once

#include "support/error.h"

/* Appends one field, in quotes if it needs them. */
void csv_append_field(GString *line, const char *field);

/* The rows of a file, each a NULL-terminated array of strings, all of one length. */
GPtrArray *csv_read_file(const char *path, GError **err);
/* The same for text that has been read. `path` is for messages. */
GPtrArray *csv_parse_text(const char *path, const char *text, GError **err);
/* The same with another `separator`, as row_split() takes it. */
GPtrArray *csv_parse_delimited_text(const char *path, const char *text, char separator, GError **err);
