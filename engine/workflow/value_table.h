/* value_table.h: the values of a param from the text of a table: CSV, TSV, JSON, JSON Lines, YAML or lines.
 */
#pragma once

#include "engine/workflow/workflow.h"

typedef struct {
    const char *path; /* its extension gives the format */
    const char *text; /* ends in a NUL */
    size_t size;
    /* A person saved it: a title may precede the header, and a file of unknown format is delimited text.
     * Otherwise such a file has one value on each line. */
    bool is_sample_sheet;
} TableText;

/* Appends Values with distinct labels. They refer to `arena`, and not to `table`. */
bool value_table_parse(Arena *arena, const TableText *table, GArray *values, GError **err);
