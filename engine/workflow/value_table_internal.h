/* value_table_internal.h: what the readers of each table format share. */
#pragma once

#include "engine/workflow/value_table.h"

typedef struct {
    Arena *arena;
    TableText table; /* valid UTF-8, without a byte order mark */
    GArray *values;
    GArray *fields; /* of KeyValue: the row that is being read */
    uint32_t line;
} TableReader;

static inline Position table_reader_get_position(const TableReader *reader)
{
    return (Position){reader->table.path, reader->line, 1};
}

/* `heading` with _ for each run of characters that a placeholder cannot have. It lives in the arena. */
const char *table_reader_make_field_name(TableReader *reader, const char *heading);
/* The strings of these three must live in the arena. */
bool table_reader_add_field(TableReader *reader, const char *name, const char *text, GError **err);
bool table_reader_end_row(TableReader *reader, GError **err);
bool table_reader_add_text(TableReader *reader, const char *text, GError **err);

bool table_read_delimited(TableReader *reader, GError **err);
bool table_read_json(TableReader *reader, GError **err);
