#include "support/tables/display_table.h"

#include "support/sanitize.h"

#include <math.h>

const char *const significance_symbols[] = {"", "†", "+", "−", "≈"};

static void cell_clear(gpointer data)
{
    Cell *cell = data;
    g_free(cell->text);
    g_free(cell->detail);
}

static void display_table_free(gpointer data)
{
    DisplayTable *table = data;
    g_free(table->caption);
    g_free(table->footnote);
    g_ptr_array_unref(table->groups);
    g_ptr_array_unref(table->headers);
    g_array_unref(table->cells);
    g_free(table);
}

GPtrArray *display_tables_new(void)
{
    return g_ptr_array_new_with_free_func(display_table_free);
}

DisplayTable *display_tables_add_table(GPtrArray *tables, const char *caption)
{
    DisplayTable *table = g_new(DisplayTable, 1);
    *table = (DisplayTable){.caption = replace_control_characters(caption, false),
                            .footnote = g_strdup(""),
                            .groups = g_ptr_array_new_with_free_func(g_free),
                            .headers = g_ptr_array_new_with_free_func(g_free),
                            .cells = g_array_new(FALSE, FALSE, sizeof(Cell))};
    g_array_set_clear_func(table->cells, cell_clear);
    g_ptr_array_add(tables, table);
    return table;
}

void display_table_add_column(DisplayTable *table, const char *group, const char *header)
{
    g_ptr_array_add(table->groups, replace_control_characters(group, false));
    g_ptr_array_add(table->headers, replace_control_characters(header, false));
}

Cell *display_table_add_text(DisplayTable *table, const char *text)
{
    g_array_append_vals(table->cells, &(Cell){.text = replace_control_characters(text, false)}, 1);
    return &g_array_index(table->cells, Cell, table->cells->len - 1);
}

Cell *display_table_add_number(DisplayTable *table, double value, int decimals)
{
    g_autofree char *text = isnan(value) ? g_strdup("") : g_strdup_printf("%.*f", decimals, value);
    Cell *cell = display_table_add_text(table, text);
    cell->is_number = true;
    return cell;
}

int choose_decimal_count(double max_magnitude)
{
    if (!(max_magnitude > 0) || (max_magnitude >= 0.01 && max_magnitude < 10))
        return 4;
    int decimals = 3 - (int)floor(log10(max_magnitude));
    return CLAMP(decimals, 0, 15);
}

guint display_table_count_rows(const DisplayTable *table)
{
    return table->cells->len / table->headers->len;
}

const Cell *display_table_get_cell(const DisplayTable *table, guint row, guint column)
{
    return &g_array_index(table->cells, Cell, row * table->headers->len + column);
}

bool display_table_is_numeric_column(const DisplayTable *table, guint column)
{
    return table->cells->len && display_table_get_cell(table, 0, column)->is_number;
}

bool display_table_has_groups(const DisplayTable *table)
{
    return *(const char *)table->groups->pdata[table->groups->len - 1];
}

guint display_table_get_group_span(const DisplayTable *table, guint column)
{
    guint end = column + 1;
    while (end < table->groups->len && g_str_equal(table->groups->pdata[end], table->groups->pdata[column]))
        end++;
    return end - column;
}

char *display_table_format_header(const DisplayTable *table, guint column)
{
    const char *group = table->groups->pdata[column];
    return g_strconcat(group, *group ? ": " : "", table->headers->pdata[column], NULL);
}
