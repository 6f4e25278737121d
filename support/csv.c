#include "support/csv.h"

#include "support/csv_row.h"
#include "support/files.h"

#include <string.h>

void csv_append_field(GString *line, const char *field)
{
    size_t length = strlen(field);
    bool padded = length && (field[0] == ' ' || field[length - 1] == ' ');
    if (!padded && !strpbrk(field, ",\"\r\n")) {
        g_string_append_len(line, field, (gssize)length);
        return;
    }
    g_string_append_c(line, '"');
    for (const char *c = field; *c; c++) {
        if (*c == '"')
            g_string_append_c(line, '"');
        g_string_append_c(line, *c);
    }
    g_string_append_c(line, '"');
}

GPtrArray *csv_parse_delimited_text(const char *path, const char *text, char separator, GError **err)
{
    g_autofree char *padding = g_strnfill(ROW_PADDING, '\n');
    g_autofree char *padded = g_strconcat(text, padding, NULL);
    const char *end = padded + strlen(text);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_auto(Row) row = {0};
    for (char *start = padded; (start += strspn(start, "\r\n")) < end; start = row.next) {
        RowStatus status = row_split(&row, start, end, true, separator);
        if (status != ROW_COMPLETE) {
            error_set(err, ERROR_INPUT, "%s: row %u has %s", path, rows->len + 1,
                      status == ROW_TOO_WIDE ? "too many fields" : "a quote that is never closed");
            return NULL;
        }
        g_ptr_array_add(rows, row_copy_fields(&row));
        if (row.count != g_strv_length(rows->pdata[0])) {
            error_set(err, ERROR_INPUT, "%s: row %u has %zu fields, and the header has %u", path, rows->len,
                      row.count, g_strv_length(rows->pdata[0]));
            return NULL;
        }
    }
    return g_steal_pointer(&rows);
}

GPtrArray *csv_parse_text(const char *path, const char *text, GError **err)
{
    return csv_parse_delimited_text(path, text, ',', err);
}

GPtrArray *csv_read_file(const char *path, GError **err)
{
    g_autofree char *text = files_read(path, NULL, err);
    return text ? csv_parse_text(path, text, err) : NULL;
}
