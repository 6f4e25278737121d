#include "support/csv.h"
#include "support/json_writer.h"
#include "support/metrics/metric_layout.h"
#include "support/sanitize.h"
#include "support/string_append.h"
#include "support/suggest.h"
#include "support/tables/display_table.h"

#include <math.h>

enum { FLUSH_SIZE = 64 << 10 };

#define INCOMPLETE_NOTE "Values in parentheses are outdated, or are means that lack a value."

bool metric_output_format_parse(const char *name, MetricOutputFormat *format, GError **err)
{
    static const char *const names[] = {"text", "csv", "json", "markdown", "latex"};
    for (*format = 0; *format < G_N_ELEMENTS(names); ++*format)
        if (g_ascii_strcasecmp(name, names[*format]) == 0)
            return true;
    g_autofree char *suggestion = suggest_name(name, names, G_N_ELEMENTS(names));
    return fail(err, "there is no format '%s'%s", name, suggestion);
}

static void flush_if_large(const MetricWriteOptions *options, GString *out)
{
    if (options->flush && out->len > FLUSH_SIZE)
        options->flush(out);
}

static uint32_t get_page_end(const MetricLayout *layout, const MetricWriteOptions *options)
{
    uint64_t end = options->max_row_count ? (uint64_t)options->offset + options->max_row_count : UINT32_MAX;
    return (uint32_t)MIN(end, layout->row_indexes->len);
}

static void write_csv(MetricLayout *layout, const MetricWriteOptions *options, GString *out)
{
    void (*append_field)(GString *, const char *) =
        options->is_for_spreadsheet ? csv_append_inert_field : csv_append_field;
    for (uint32_t i = 0; i < layout->column_count; i++) {
        append_field(out, layout->columns[i].name);
        g_string_append_c(out, i + 1 < layout->column_count ? ',' : '\n');
    }
    for (uint32_t position = options->offset; position < get_page_end(layout, options); position++) {
        metric_layout_select_row(layout, position);
        for (uint32_t i = 0; i < layout->column_count; i++) {
            const LayoutColumn *column = &layout->columns[i];
            const char *label = column->kind < LAYOUT_VALUE ? metric_layout_get_label(layout, column) : NULL;
            double number = 0;
            if (label)
                append_field(out, label);
            else if (column->kind >= LAYOUT_VALUE && metric_layout_get_number(layout, column, &number))
                metric_append_number(out, number);
            g_string_append_c(out, i + 1 < layout->column_count ? ',' : '\n');
        }
        flush_if_large(options, out);
    }
}

static void write_json_columns(const MetricLayout *layout, GString *out)
{
    static const char *const kind_names[] = {"instance", "task", "run", "param",   "status",
                                             "metric",   "sd",   "n",   "partial", "instances"};
    json_open_container(out, "columns", '[');
    for (const LayoutColumn *column = layout->columns; column < layout->columns + layout->column_count;
         column++) {
        json_open_container(out, NULL, '{');
        json_append_string_member(out, "name", column->name);
        json_append_string_member(out, "kind", kind_names[column->kind]);
        if (column->kind == LAYOUT_VALUE && column->decimals >= 0)
            json_append_number_member(out, "decimals", column->decimals);
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
}

static void write_json_row(const MetricLayout *layout, GString *out)
{
    json_open_container(out, NULL, '{');
    for (const LayoutColumn *column = layout->columns; column < layout->columns + layout->column_count;
         column++) {
        const char *label = column->kind < LAYOUT_VALUE ? metric_layout_get_label(layout, column) : NULL;
        double number = 0;
        if (label) {
            json_append_string_member(out, column->name, label);
        } else if (column->kind >= LAYOUT_VALUE && metric_layout_get_number(layout, column, &number)) {
            json_append_key(out, column->name);
            metric_append_number(string_append(out, isfinite(number) ? "" : "\""), number);
            string_append(out, isfinite(number) ? "" : "\"");
        } else if (column->kind == LAYOUT_VALUE || column->kind == LAYOUT_DEVIATION) {
            json_append_key(out, column->name);
            string_append(out, "null");
        }
    }
    g_string_append_c(out, '}');
}

static void write_json(MetricLayout *layout, const MetricWriteOptions *options, GString *out)
{
    const GPtrArray *warnings = layout->table->warnings;
    metric_layout_choose_decimals(layout, options->digits);
    write_json_columns(layout, g_string_append_c(out, '{'));
    json_append_number_member(out, "count", layout->row_indexes->len);
    json_open_container(out, "warnings", '[');
    for (guint i = 0; i < warnings->len; i++)
        json_append_string_item(out, warnings->pdata[i]);
    json_open_container(g_string_append_c(out, ']'), "rows", '[');
    g_autoptr(GString) row = g_string_new(NULL);
    for (uint32_t position = options->offset; position < get_page_end(layout, options); position++) {
        metric_layout_select_row(layout, position);
        write_json_row(layout, g_string_assign(row, "["));
        string_append(string_append(out, position > options->offset ? "," : ""), row->str + 1);
        flush_if_large(options, out);
    }
    string_append(out, "]}\n");
}

static const char *get_visible_label(const MetricLayout *layout, const LayoutColumn *column)
{
    const char *label = metric_layout_get_label(layout, column);
    return label && (column->kind != LAYOUT_STATUS || layout->row->status != METRIC_ROW_CURRENT) ? label : "";
}

/* Appends `text` on one line, and returns its width in a terminal. */
static size_t append_terminal_text(GString *out, const char *text)
{
    size_t width = 0;
    while (text[width] >= ' ' && text[width] <= '~')
        width++;
    if (!text[width]) {
        string_append_bytes(out, text, width);
        return width;
    }
    g_autofree char *sanitized = replace_control_characters(text, false);
    string_append(out, sanitized);
    width = 0;
    for (const char *c = sanitized; *c; c = g_utf8_next_char(c))
        width += g_unichar_iszerowidth(g_utf8_get_char(c)) ? 0 : 1 + g_unichar_iswide(g_utf8_get_char(c));
    return width;
}

/* Row -1 is the header. */
static size_t format_text_cell(MetricLayout *layout, int64_t position, const LayoutColumn *column,
                               GString *cell)
{
    cell->str[cell->len = 0] = '\0';
    if (position < 0 || column->kind < LAYOUT_VALUE)
        return append_terminal_text(cell, position < 0 ? column->name : get_visible_label(layout, column));
    metric_layout_append_rounded(layout, column, cell);
    return cell->len;
}

static void append_spaces(GString *out, size_t count)
{
    size_t start = out->len;
    memset(g_string_set_size(out, start + count)->str + start, ' ', count);
}

/* The first pass measures the columns, and the second writes them. */
static void write_text(MetricLayout *layout, const char *title, const MetricWriteOptions *options,
                       GString *out)
{
    g_autofree size_t *widths = g_new0(size_t, layout->column_count + 1);
    g_autoptr(GString) cell = g_string_new(NULL);
    if (*title) {
        append_terminal_text(out, title);
        string_append(out, ":\n");
    }
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t position = -1; position < get_page_end(layout, options); position++) {
            if (position >= 0)
                metric_layout_select_row(layout, (uint32_t)position);
            size_t indent = 0;
            for (uint32_t i = 0; i < layout->column_count; i++) {
                size_t width = format_text_cell(layout, position, &layout->columns[i], cell);
                bool is_number = layout->columns[i].kind >= LAYOUT_VALUE;
                widths[i] = MAX(widths[i], width);
                indent += is_number ? widths[i] - width : 0;
                if (pass == 1 && cell->len) {
                    append_spaces(out, indent);
                    string_append_bytes(out, cell->str, cell->len);
                    indent = 0;
                }
                indent += 2 + (is_number ? 0 : widths[i] - width);
            }
            string_append(out, pass == 1 ? "\n" : "");
            flush_if_large(options, out);
        }
    }
    string_append(out, layout->has_incomplete_cells ? INCOMPLETE_NOTE "\n" : "");
}

/* Adds "MEAN ± SD", with the count if some value is lacking. `column` is followed by those two. */
static void add_mean_cell(MetricLayout *layout, const LayoutColumn *column, DisplayTable *display)
{
    g_autoptr(GString) text = g_string_new(NULL);
    metric_layout_append_rounded(layout, column, text);
    Cell *cell = display_table_add_text(display, text->str);
    cell->is_number = true;
    bool is_complete = metric_cell_is_complete(layout->cells[column->index], layout->row);
    size_t prefix_length = g_string_assign(text, is_complete ? "± " : "n = ")->len;
    metric_layout_append_rounded(layout, column + (is_complete ? 1 : 2), text);
    cell->detail = text->len > prefix_length ? g_strdup(text->str) : NULL;
}

static char *format_footnote(const MetricLayout *layout, bool merges_means)
{
    uint32_t min_size = UINT32_MAX, max_size = 0;
    for (guint i = 0; i < layout->row_indexes->len; i++) {
        uint32_t size =
            metric_table_get_row(layout->table, g_array_index(layout->row_indexes, uint32_t, i))->size;
        min_size = MIN(min_size, size);
        max_size = MAX(max_size, size);
    }
    GString *footnote = g_string_new(NULL);
    if (merges_means) {
        g_string_append_printf(footnote, "Mean ± standard deviation over %s (n = %u",
                               layout->table->pooled_names, min_size);
        if (max_size > min_size)
            g_string_append_printf(footnote, " to %u", max_size);
        g_string_append(footnote, "). ");
    }
    g_string_append(footnote, layout->has_incomplete_cells ? INCOMPLETE_NOTE : "");
    return g_strchomp(g_string_free(footnote, FALSE));
}

static void add_display_table(MetricLayout *layout, const char *title, const MetricWriteOptions *options,
                              GPtrArray *tables)
{
    bool merges_means = options->format == METRIC_OUTPUT_LATEX && layout->table->deviations;
    DisplayTable *display = display_tables_add_table(tables, title);
    g_autoptr(GString) text = g_string_new(NULL);
    for (int64_t position = -1; position < get_page_end(layout, options); position++) {
        if (position >= 0)
            metric_layout_select_row(layout, (uint32_t)position);
        for (const LayoutColumn *column = layout->columns; column < layout->columns + layout->column_count;
             column++) {
            if (merges_means && column->kind > LAYOUT_VALUE)
                continue;
            if (position < 0) {
                display_table_add_column(display, "", column->name);
            } else if (column->kind < LAYOUT_VALUE) {
                display_table_add_text(display, get_visible_label(layout, column));
            } else if (merges_means) {
                add_mean_cell(layout, column, display);
            } else {
                metric_layout_append_rounded(layout, column, g_string_truncate(text, 0));
                display_table_add_text(display, text->str)->is_number = true;
            }
        }
    }
    g_free(display->footnote);
    display->footnote = format_footnote(layout, merges_means);
}

/* Returns arrays of row indexes: one for each task, or one in all. */
static GPtrArray *split_rows(const MetricTable *table, bool is_by_task)
{
    GPtrArray *sections = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) sections_by_task = g_hash_table_new(NULL, NULL);
    if (!is_by_task)
        g_ptr_array_add(sections, g_array_new(FALSE, FALSE, sizeof(uint32_t)));
    for (uint32_t i = 0; i < table->rows->len; i++) {
        const char *task = metric_table_get_row(table, i)->task;
        GArray *section = is_by_task ? g_hash_table_lookup(sections_by_task, task) : sections->pdata[0];
        if (!section) {
            g_ptr_array_add(sections, section = g_array_new(FALSE, FALSE, sizeof(uint32_t)));
            g_hash_table_insert(sections_by_task, (char *)task, section);
        }
        g_array_append_val(section, i);
    }
    return sections;
}

void metric_table_write(const MetricTable *table, const MetricWriteOptions *options, GString *out)
{
    bool is_exact = options->format == METRIC_OUTPUT_CSV || options->format == METRIC_OUTPUT_JSON;
    g_autoptr(GPtrArray) sections = split_rows(table, !is_exact);
    g_autoptr(GPtrArray) display_tables = display_tables_new();
    for (guint i = 0; i < sections->len; i++) {
        const GArray *row_indexes = sections->pdata[i];
        g_auto(MetricLayout) layout = {0};
        metric_layout_init(&layout, table, row_indexes, options);
        if (is_exact) {
            (options->format == METRIC_OUTPUT_CSV ? write_csv : write_json)(&layout, options, out);
            return;
        }
        metric_layout_choose_decimals(&layout, options->digits);
        const char *title = sections->len > 1
                                ? metric_table_get_row(table, g_array_index(row_indexes, uint32_t, 0))->task
                                : "";
        if (options->format == METRIC_OUTPUT_TEXT)
            write_text(&layout, title, options, string_append(out, i ? "\n" : ""));
        else if (layout.column_count > 0)
            add_display_table(&layout, title, options, display_tables);
    }
    if (display_tables->len)
        (options->format == METRIC_OUTPUT_LATEX ? display_tables_append_latex
                                                : display_tables_append_markdown)(display_tables, out);
}
