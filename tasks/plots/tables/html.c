#include "tasks/plots/tables/html.h"

#include "tasks/text/markup.h"

static void append_header_rows(const DisplayTable *table, GString *out)
{
    g_string_append(out, "<thead><tr>");
    for (guint column = 0, span = 0; display_table_has_groups(table) && column < table->groups->len;
         column += span) {
        const char *group = table->groups->pdata[column];
        span = display_table_get_group_span(table, column);
        g_string_append_printf(out, "<th colspan=\"%u\"%s>", span, *group ? " class=\"group\"" : "");
        markup_append_escaped(out, group);
        g_string_append(out, column + span < table->groups->len ? "</th>" : "</th></tr>\n<tr>");
    }
    for (guint column = 0; column < table->headers->len; column++) {
        g_string_append(out,
                        display_table_is_numeric_column(table, column) ? "<th class=\"number\">" : "<th>");
        markup_append_escaped(out, table->headers->pdata[column]);
        g_string_append(out, "</th>");
    }
    g_string_append(out, "</tr></thead>\n");
}

static void append_cell(const Cell *cell, GString *out)
{
    g_string_append(out, cell->is_number ? "<td class=\"number\">" : "<td>");
    if (cell->is_bold)
        markup_append_element(out, "strong", cell->text);
    else
        markup_append_escaped(out, cell->text);
    if (cell->detail) {
        g_string_append_c(out, ' ');
        markup_append_element(out, "small", cell->detail);
    }
    if (cell->significance)
        markup_append_element(out, "sup", significance_symbols[cell->significance]);
    g_string_append(out, "</td>");
}

void display_tables_append_html(const GPtrArray *tables, GString *out)
{
    for (guint i = 0; i < tables->len; i++) {
        const DisplayTable *table = tables->pdata[i];
        g_string_append(out, "<div class=\"sheet\" tabindex=\"0\"><table>");
        if (*table->caption)
            markup_append_element(out, "caption", table->caption);
        append_header_rows(table, out);
        for (guint row = 0; row < display_table_count_rows(table); row++) {
            g_string_append(out, "<tr>");
            for (guint column = 0; column < table->headers->len; column++)
                append_cell(display_table_get_cell(table, row, column), out);
            g_string_append(out, "</tr>\n");
        }
        g_string_append(out, "</table></div>\n");
        bool next_has_same_note =
            i + 1 < tables->len &&
            g_str_equal(((const DisplayTable *)tables->pdata[i + 1])->footnote, table->footnote);
        if (*table->footnote && !next_has_same_note)
            markup_append_element(out, "p", table->footnote);
    }
}
