/* value_table_delimited.c: reads CSV and TSV, with whichever separator the rows agree on. */
#include "engine/workflow/value_table_internal.h"

#include "support/dialect.h"

enum { MAX_TITLE_ROWS = 50 };

typedef struct {
    char *next;
    const char *end;
    uint32_t line, next_line;
    char separator;
    bool follows_empty_row;
    size_t filled_count; /* of the row's fields */
    RowStatus status;
} RowCursor;

/* Skips rows with nothing in them. False at the end, and if `cursor->status` is not ROW_COMPLETE. */
static bool read_next_row(RowCursor *cursor, Row *row)
{
    for (cursor->follows_empty_row = false; cursor->next < cursor->end; cursor->follows_empty_row = true) {
        cursor->line = cursor->next_line;
        cursor->status = row_split(row, cursor->next, cursor->end, true, cursor->separator);
        if (cursor->status != ROW_COMPLETE)
            return false;
        cursor->next = row->next;
        cursor->next_line += 1 + (uint32_t)row->line_break_count;
        cursor->filled_count = 0;
        for (size_t i = 0; i < row->count; i++)
            cursor->filled_count += row->fields[i].length > 0;
        if (cursor->filled_count > 0)
            return true;
    }
    return false;
}

/* One word, alone on its line, is the header of a table of one column. */
static bool can_be_title(const Row *row, const RowCursor *after)
{
    g_auto(Row) next_row = {0};
    RowCursor cursor = *after;
    return row->fields[0].text[0] == '#' || (after->filled_count == 1 && read_next_row(&cursor, &next_row) &&
                                             (row->count > 1 || cursor.follows_empty_row ||
                                              memchr(row->fields[0].text, ' ', row->fields[0].length)));
}

/* The rows above the first that looks like a header of several columns; 0 if there is no such row. */
static unsigned count_titles(RowCursor cursor)
{
    g_auto(Row) row = {0};
    for (unsigned count = 0; count < MAX_TITLE_ROWS && read_next_row(&cursor, &row); count++) {
        RowCursor rest = cursor;
        g_auto(Row) next_row = {0};
        bool has_more = read_next_row(&rest, &next_row);
        /* #name,value is a header, unless the next row has another width. */
        bool is_comment =
            row.fields[0].text[0] == '#' && (row.fields[0].text[1] == ' ' || next_row.count != row.count);
        if (cursor.filled_count > 1 && !is_comment)
            return has_more ? count : 0;
        if (!can_be_title(&row, &cursor))
            break;
    }
    return 0;
}

/* A table of one column may have any character in its values, so the header has to confirm a separator. */
static RowCursor find_header(const TableText *table, RowCursor cursor)
{
    Dialect dialect = {0};
    dialect_detect(&dialect, cursor.next, table->size, true, 0, NULL, NULL);
    const char *extension = strrchr(table->path, '.');
    bool is_csv = extension && g_ascii_strcasecmp(extension, ".csv") == 0;
    const char candidates[] = {dialect.separator, ',', ';', '\t', '|'};
    dialect_clear(&dialect);
    g_auto(Row) row = {0};
    for (const char *separator = candidates; separator < candidates + sizeof candidates; separator++) {
        if (!*separator || strchr(" :", *separator))
            continue;
        cursor.separator = *separator;
        RowCursor header = cursor;
        for (unsigned count = table->is_sample_sheet ? count_titles(cursor) : 0; count > 0; count--)
            read_next_row(&header, &row);
        RowCursor after = header;
        if (read_next_row(&after, &row) && row.count > 1)
            return header;
    }
    cursor.separator = is_csv ? ',' : '\t';
    return cursor;
}

static const char *copy_field(Arena *arena, Field field)
{
    field.text = arena_strndup(arena, field.text, field.length);
    if (field.is_escaped)
        field_unescape(&field);
    field.text[field.length] = '\0';
    return field.text;
}

/* A column without a heading gets NULL. */
static bool read_header(TableReader *reader, const Row *row, GPtrArray *names, GError **err)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < row->count; i++) {
        const char *name =
            row->fields[i].length
                ? table_reader_make_field_name(reader, copy_field(reader->arena, row->fields[i]))
                : NULL;
        if (name && !g_hash_table_add(seen, (gpointer)name))
            return fail_at(err, table_reader_get_position(reader), "two columns are called '%s'", name);
        g_ptr_array_add(names, (gpointer)name);
    }
    return true;
}

static bool add_row(TableReader *reader, const Row *row, const GPtrArray *names, GError **err)
{
    for (size_t i = 0; i < MAX(row->count, names->len); i++) {
        const char *name = i < names->len ? names->pdata[i] : NULL;
        if (name ? i >= row->count : i >= names->len && row->fields[i].length > 0)
            return fail_at(err, table_reader_get_position(reader),
                           "this row has %zu field%s, and the header has %u", row->count,
                           row->count == 1 ? "" : "s", names->len);
        /* pandas and R write row numbers in a first column without a heading. */
        if (!name && i > 0 && i < row->count && row->fields[i].length > 0)
            return fail_at(err, table_reader_get_position(reader), "column %zu has a value and no heading",
                           i + 1);
        if (name && !table_reader_add_field(reader, name, copy_field(reader->arena, row->fields[i]), err))
            return false;
    }
    return table_reader_end_row(reader, err);
}

bool table_read_delimited(TableReader *reader, GError **err)
{
    const TableText *table = &reader->table;
    g_autofree char *text = memcpy(g_malloc0(table->size + ROW_PADDING + 1), table->text, table->size);
    memset(text + table->size, '\n', ROW_PADDING);
    if (!strchr(table->text, '\n'))
        g_strdelimit(text, "\r", '\n');
    RowCursor cursor = find_header(table, (RowCursor){text, text + table->size, .next_line = 1});
    g_auto(Row) row = {0};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    while (read_next_row(&cursor, &row)) {
        reader->line = cursor.line;
        if (names->len == 0 ? !read_header(reader, &row, names, err) : !add_row(reader, &row, names, err))
            return false;
    }
    reader->line = cursor.line;
    return cursor.status == ROW_COMPLETE ||
           fail_at(err, table_reader_get_position(reader), "this row has %s",
                   cursor.status == ROW_TOO_WIDE ? "too many fields" : "a quote that is never closed");
}
