/* Writes display tables as CSV and Markdown. */
#include "support/csv.h"
#include "support/dialect.h"
#include "support/tables/display_table.h"

#include <string.h>

void csv_append_inert_field(GString *out, const char *text)
{
    const char *start = text + strspn(text, " \t\r");
    bool is_formula = *start && strchr("=+-@", *start) && !dialect_is_number(text);
    g_autofree char *escaped = is_formula ? g_strconcat("'", text, NULL) : NULL;
    csv_append_field(out, escaped ? escaped : text);
}

static void append_field(GString *out, const char *text, bool is_generated, bool is_first)
{
    g_string_append(out, is_first ? "" : ",");
    (is_generated ? csv_append_field : csv_append_inert_field)(out, text);
}

static char *format_cell_text(const DisplayTable *table, const Cell *cell)
{
    GString *text = g_string_new(cell->text);
    if (cell->detail)
        g_string_append_printf(text, " %s", cell->detail);
    if (cell->significance)
        g_string_append_printf(text, " %s", significance_symbols[cell->significance]);
    if (cell->is_bold)
        g_string_append_printf(text, " (%s)", table->bold_meaning);
    return g_string_free(text, FALSE);
}

static void append_csv_header(const DisplayTable *table, bool has_caption_column, GString *out)
{
    g_string_append(out, has_caption_column ? "table" : "");
    for (guint column = 0; column < table->headers->len; column++) {
        g_autofree char *header = display_table_format_header(table, column);
        append_field(out, header, false, column == 0 && !has_caption_column);
    }
    g_string_append_c(out, '\n');
}

/* Consecutive tables with equal headers are merged, with a column for their captions. */
void display_tables_append_csv(const GPtrArray *tables, GString *out)
{
    bool has_caption_column = tables->len > 1;
    g_autoptr(GString) current_header = g_string_new(NULL);
    for (guint i = 0; i < tables->len; i++) {
        const DisplayTable *table = tables->pdata[i];
        g_autoptr(GString) headers = g_string_new(NULL);
        append_csv_header(table, has_caption_column, headers);
        if (!g_string_equal(headers, current_header))
            g_string_append_printf(out, "%s%s", i ? "\n" : "",
                                   g_string_assign(current_header, headers->str)->str);
        for (guint row = 0; row < display_table_count_rows(table); row++) {
            if (has_caption_column)
                append_field(out, table->caption, false, true);
            for (guint column = 0; column < table->headers->len; column++) {
                const Cell *cell = display_table_get_cell(table, row, column);
                g_autofree char *text = format_cell_text(table, cell);
                append_field(out, text, cell->is_number, column == 0 && !has_caption_column);
            }
            g_string_append_c(out, '\n');
        }
    }
}

static void append_escaped(GString *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '<' || *text == '>' || *text == '&')
            g_string_append(out, *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : "&amp;");
        else
            g_string_append_printf(out, "%s%c", strchr("\\`*_[]|~$#!", *text) ? "\\" : "", *text);
    }
}

static void append_markdown_cell(GString *out, const Cell *cell)
{
    g_string_append(out, cell->is_bold ? " **" : " ");
    append_escaped(out, cell->text);
    g_string_append(out, cell->is_bold ? "**" : "");
    if (cell->detail)
        g_string_append_printf(out, " %s", cell->detail);
    g_string_append_printf(out, "%s%s |", cell->significance ? " " : "",
                           significance_symbols[cell->significance]);
}

static void append_markdown_table(const DisplayTable *table, GString *out)
{
    if (*table->caption) {
        g_string_append(out, "### ");
        append_escaped(out, table->caption);
        g_string_append(out, "\n\n");
    }
    g_string_append_c(out, '|');
    for (guint column = 0; column < table->headers->len; column++) {
        g_autofree char *header = display_table_format_header(table, column);
        append_markdown_cell(out, &(Cell){.text = header});
    }
    g_string_append(out, "\n|");
    for (guint column = 0; column < table->headers->len; column++)
        g_string_append(out, display_table_is_numeric_column(table, column) ? " ---: |" : " --- |");
    for (guint row = 0; row < display_table_count_rows(table); row++) {
        g_string_append(out, "\n|");
        for (guint column = 0; column < table->headers->len; column++)
            append_markdown_cell(out, display_table_get_cell(table, row, column));
    }
    g_string_append(out, *table->footnote ? "\n\n" : "");
    append_escaped(out, table->footnote);
    g_string_append_c(out, '\n');
}

void display_tables_append_markdown(const GPtrArray *tables, GString *out)
{
    for (guint i = 0; i < tables->len; i++) {
        g_string_append(out, i ? "\n" : "");
        append_markdown_table(tables->pdata[i], out);
    }
}
