/* Reads metrics from CSV and TSV: a training log, a single row, or a small table with labelled rows. */
#include "support/dialect.h"
#include "support/error_position.h"
#include "support/metrics/metric_reader.h"

#include <math.h>

/* A longer table that is not a training log is data. */
enum { MAX_ROW_COUNT = 200, MAX_CELL_COUNT = 2000 };

typedef struct {
    MetricReader *reader;
    Dialect dialect;
    char *cursor, *end;
    size_t line; /* of `cursor`, from 1 */
    Row row;
} TableParser;

static void table_parser_clear(TableParser *parser)
{
    dialect_clear(&parser->dialect);
    row_clear(&parser->row);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableParser, table_parser_clear)

/* Accepts a decimal comma. */
static bool parse_cell(const char *text, double *value)
{
    g_autofree char *normalized = strchr(text, ',') ? g_strdelimit(g_strdup(text), ",", '.') : NULL;
    return metric_parse_number(normalized ? normalized : text, strlen(text), value);
}

/* pandas and R write their row numbers under no name. */
static bool is_index_header(const char *header)
{
    return !*header || g_str_has_prefix(header, "Unnamed: ");
}

static bool is_blank_row(const Row *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (row->fields[i].length > 0)
            return false;
    return true;
}

/* Sets `*cells` to the next row that is not blank, or to NULL at the end. */
static bool read_row(TableParser *parser, char ***cells, GError **err)
{
    for (*cells = NULL; !*cells && parser->cursor < parser->end;) {
        Row *row = &parser->row;
        RowStatus status = row_split(row, parser->cursor, parser->end, true, parser->dialect.separator);
        if (status != ROW_COMPLETE || (row->count != parser->dialect.width && !is_blank_row(row))) {
            if (status == ROW_COMPLETE)
                error_set(err, ERROR_INPUT, "the row has %zu fields, and the header has %zu", row->count,
                          parser->dialect.width);
            else
                error_set(err, ERROR_INPUT, "the row has %s",
                          status == ROW_TOO_WIDE ? "too many fields" : "a quote that is never closed");
            error_set_position(err, parser->reader->name, (uint32_t)parser->line, 1);
            return false;
        }
        *cells = is_blank_row(row) ? NULL : row_copy_fields(row);
        parser->cursor = row->next;
        parser->line += 1 + row->line_break_count;
    }
    return true;
}

/* True if a column such as "epoch" counts the rows, and no column of text distinguishes them. */
static bool is_training_log(const Dialect *dialect)
{
    bool has_steps = false;
    for (size_t column = 0; column < dialect->width; column++) {
        const char *first_text = NULL;
        bool has_repeated_text = false, has_other_text = false;
        for (guint row = 0; row < dialect->sample->len; row++) {
            char **cells = dialect->sample->pdata[row];
            if (g_strv_length(cells) != dialect->width || dialect_is_missing(cells[column]) ||
                parse_cell(cells[column], &(double){0}))
                continue;
            has_repeated_text |= first_text && g_str_equal(first_text, cells[column]);
            has_other_text |= first_text && !g_str_equal(first_text, cells[column]);
            first_text = first_text ? first_text : cells[column];
        }
        if (has_repeated_text && has_other_text) /* a category, such as train and test; not a timestamp */
            return false;
        has_steps |= !first_text && get_step_name_rank(dialect->header[column]) >= 0;
    }
    return has_steps;
}

/* An empty cell is a step at which the metric was not logged. */
static bool read_training_log(TableParser *parser, GError **err)
{
    for (size_t position = 0;; position++) {
        g_auto(GStrv) cells = NULL;
        if (!read_row(parser, &cells, err))
            return false;
        if (!cells)
            return true;
        for (size_t column = 0; cells[column]; column++) {
            const char *header = parser->dialect.header[column];
            double value = 0;
            bool is_number = parse_cell(cells[column], &value);
            if (is_index_header(header) || (!is_number && dialect_is_missing(cells[column])))
                continue;
            if (!is_number) { /* an earlier value must not pass for the last one */
                metric_reader_set_value(parser->reader, header, NAN, true);
                continue;
            }
            g_autofree char *step_name = get_step_name_rank(header) >= 0 ? g_ascii_strdown(header, -1) : NULL;
            metric_reader_set_value(parser->reader, header, value, false);
            metric_reader_add_point(parser->reader, step_name ? step_name : header, position, value);
        }
    }
}

static const char *get_cell(const GPtrArray *rows, guint row, size_t column)
{
    return ((char **)rows->pdata[row])[column];
}

static bool is_numeric_column(const GPtrArray *rows, size_t column, bool requires_integers)
{
    bool has_number = false, has_text = false;
    for (guint row = 0; row < rows->len; row++) {
        double number = 0;
        bool is_number = parse_cell(get_cell(rows, row, column), &number);
        if (requires_integers && (!is_number || number != floor(number)))
            return false;
        has_number |= is_number;
        has_text |= !is_number && !dialect_is_missing(get_cell(rows, row, column));
    }
    return has_number || !has_text;
}

/* Returns a label for each row, built from the key columns; NULL if the labels are not unique. */
static GPtrArray *build_row_labels(char *const *header, const GPtrArray *rows, const bool *is_key)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    for (guint row = 0; row < rows->len; row++) {
        g_autoptr(GString) label = g_string_new(NULL);
        for (size_t column = 0; header[column]; column++) {
            const char *cell = get_cell(rows, row, column);
            if (is_key[column] && parse_cell(cell, &(double){0}))
                g_string_append_printf(label, "%s=%s ", header[column], cell);
            else if (is_key[column] && *cell)
                g_string_append_printf(label, "%s ", cell);
        }
        if (g_ptr_array_find_with_equal_func(labels, label->str, g_str_equal, NULL))
            return NULL;
        g_ptr_array_add(labels, g_strdup(label->str));
    }
    return g_steal_pointer(&labels);
}

/* Rows are keyed by their text columns, then by leading integer columns such as a fold. Returns NULL if
 * those do not distinguish them. */
static GPtrArray *choose_row_labels(char *const *header, const GPtrArray *rows, bool *is_key)
{
    for (size_t column = 0; header[column]; column++)
        is_key[column] = !is_numeric_column(rows, column, false);
    GPtrArray *labels = build_row_labels(header, rows, is_key);
    for (size_t column = 0; !labels && header[column] && header[column + 1] &&
                            (is_key[column] || is_numeric_column(rows, column, true));
         column++) {
        is_key[column] |= !is_index_header(header[column]);
        labels = build_row_labels(header, rows, is_key);
    }
    return labels;
}

/* Returns the column "value" of a table such as (metric, value), whose labels are the names; or -1. */
static int find_value_column(char *const *header, const bool *is_key)
{
    bool has_key = false;
    int value_column = -1;
    for (int column = 0; header[column]; column++) {
        has_key |= is_key[column];
        value_column = g_ascii_strcasecmp(header[column], "value") == 0 ? column : value_column;
    }
    return has_key ? value_column : -1;
}

static void add_rows(MetricReader *reader, char *const *header, const GPtrArray *rows)
{
    g_autofree bool *is_key = g_new0(bool, g_strv_length((char **)header));
    g_autoptr(GPtrArray) labels = choose_row_labels(header, rows, is_key);
    int value_column = labels ? find_value_column(header, is_key) : -1;
    for (guint row = 0; row < rows->len; row++) {
        for (int column = 0; header[column]; column++) {
            const char *cell = get_cell(rows, row, (size_t)column);
            double number = NAN;
            bool is_number = parse_cell(cell, &number);
            /* `evaluate` writes the size of the sample beside each value. */
            bool is_sample_size = value_column >= 0 && g_ascii_strcasecmp(header[column], "users") == 0;
            if ((labels && is_key[column]) || is_index_header(header[column]) || is_sample_size ||
                (!is_number && !dialect_is_missing(cell)))
                continue;
            g_autofree char *name = !labels ? g_strdup_printf("row %u %s", row + 1, header[column])
                                    : column == value_column ? g_strchomp(g_strdup(labels->pdata[row]))
                                    : rows->len == 1 && value_column < 0
                                        ? g_strdup(header[column])
                                        : g_strconcat(labels->pdata[row], header[column], NULL);
            metric_reader_set_value(reader, name, is_number ? number : NAN, !is_number);
        }
    }
}

/* Rows such as "accuracy,0.5", with no header above them. */
static bool is_headerless_list(const Dialect *dialect)
{
    return dialect->width == 2 && *dialect->header[0] && !parse_cell(dialect->header[0], &(double){0}) &&
           parse_cell(dialect->header[1], &(double){0});
}

bool metric_reader_parse_table(MetricReader *reader, const char *text, size_t size, GError **err)
{
    g_autofree char *padded = g_malloc(size + ROW_PADDING + 1);
    memset((char *)memcpy(padded, text, size) + size, '\n', ROW_PADDING);
    padded[size + ROW_PADDING] = '\0';
    g_auto(TableParser) parser = {.reader = reader, .end = padded + size};
    Dialect *dialect = &parser.dialect;
    if (memchr(text, '\0', size) || !dialect_detect(dialect, padded, size, true, 0, NULL, NULL))
        return true;
    parser.cursor = padded + dialect->offset;
    parser.line = dialect->line_count + 1;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    if (is_headerless_list(dialect)) {
        g_ptr_array_add(rows, dialect->header);
        dialect->header = g_strsplit("metric,value", ",", -1);
    } else if (dialect->width == 2 && !*dialect->header[0] && g_str_equal(dialect->header[1], "0")) {
        g_free(dialect->header[1]); /* an unnamed pandas Series */
        dialect->header[1] = g_strdup("value");
    }
    if (dialect->width > MAX_CELL_COUNT || parse_cell(dialect->header[dialect->width - 1], &(double){0}))
        return true;
    if (is_training_log(dialect))
        return read_training_log(&parser, err);
    for (char **cells = NULL; rows->len <= MAX_ROW_COUNT; g_ptr_array_add(rows, cells)) {
        if (!read_row(&parser, &cells, err))
            return false;
        if (!cells)
            break;
    }
    if (rows->len <= MAX_ROW_COUNT && rows->len * dialect->width <= MAX_CELL_COUNT)
        add_rows(reader, dialect->header, rows);
    return true;
}
