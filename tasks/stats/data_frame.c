#include "tasks/stats/data_frame.h"

#include "support/metrics/metric_set.h"
#include "support/number.h"
#include "support/suggest.h"
#include "tasks/io/table.h"

#include <math.h>

enum { MAX_COLUMNS = 2000 };

static void column_free(gpointer data)
{
    Column *column = data;
    g_free(column->name);
    g_clear_pointer(&column->levels, ids_free);
    g_clear_pointer(&column->codes, g_array_unref);
    g_clear_pointer(&column->numbers, g_array_unref);
    g_free(column);
}

DataFrame *data_frame_new(void)
{
    DataFrame *frame = g_new0(DataFrame, 1);
    frame->columns = g_ptr_array_new_with_free_func(column_free);
    return frame;
}

void data_frame_free(DataFrame *frame)
{
    if (!frame)
        return;
    g_ptr_array_unref(frame->columns);
    g_free(frame->first_path);
    g_free(frame);
}

bool names_contain(const char *const *names, const char *name)
{
    for (; names && *names; names++)
        if (g_ascii_strcasecmp(*names, name) == 0)
            return true;
    return false;
}

Column *data_frame_find_column(const DataFrame *frame, const char *name)
{
    for (guint i = 0; i < frame->columns->len; i++) {
        Column *column = frame->columns->pdata[i];
        if (g_ascii_strcasecmp(column->name, name) == 0)
            return column;
    }
    return NULL;
}

Column *data_frame_require_column(const DataFrame *frame, const char *name, GError **err)
{
    Column *column = data_frame_find_column(frame, name);
    if (column)
        return column;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < frame->columns->len; i++)
        g_ptr_array_add(names, ((Column *)frame->columns->pdata[i])->name);
    g_autofree char *suggestion = suggest_name_from_array(name, names);
    error_set(err, ERROR_INPUT, "%s has no column or param '%s'%s", frame->first_path, name, suggestion);
    return NULL;
}

Column *data_frame_require_label(const DataFrame *frame, const char *name, GError **err)
{
    Column *column = data_frame_require_column(frame, name, err);
    if (column && !column->levels) {
        error_set(err, ERROR_INPUT, "%s: '%s' is a measurement, and cannot label rows", frame->first_path,
                  name);
        return NULL;
    }
    return column;
}

Column *data_frame_require_numeric(const DataFrame *frame, const char *name, GError **err)
{
    Column *column = data_frame_require_column(frame, name, err);
    if (!column || column->numbers)
        return column;
    g_autofree double *level_values = g_new(double, ids_get_count(column->levels));
    level_values[0] = NAN;
    for (uint32_t level = 1; level < ids_get_count(column->levels); level++) {
        const char *text = ids_get_name(column->levels, level);
        if (!number_parse_double(text, strlen(text), &level_values[level])) {
            error_set(err, ERROR_INPUT, "%s: '%s' must be numeric, but contains '%s'", frame->first_path,
                      name, text);
            return NULL;
        }
    }
    column->numbers = g_array_sized_new(FALSE, FALSE, sizeof(double), frame->row_count);
    for (uint32_t row = 0; row < frame->row_count; row++)
        g_array_append_val(column->numbers, level_values[column_get_code(column, row)]);
    return column;
}

static Column *add_column(DataFrame *frame, const char *name, bool is_label)
{
    Column *column = g_new0(Column, 1);
    column->name = g_utf8_make_valid(name, -1);
    if (is_label) {
        column->levels = ids_new();
        ids_intern(column->levels, "", 0);
        column->codes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    } else {
        column->numbers = g_array_new(FALSE, FALSE, sizeof(double));
    }
    g_ptr_array_add(frame->columns, column);
    return column;
}

/* Appends missing values to `column` until it has `row_count` rows. */
static void pad_column(Column *column, uint32_t row_count)
{
    const double missing = NAN;
    if (column->levels)
        g_array_set_size(column->codes, row_count);
    while (!column->levels && column->numbers->len < row_count)
        g_array_append_val(column->numbers, missing);
}

static bool accept_any_text(const char *text G_GNUC_UNUSED)
{
    return true;
}

static bool is_label_column(const Table *table, size_t index, const DataFrameOptions *options)
{
    const char *name = table_get_column_name(table, index);
    if (names_contain(options->labels, name))
        return true;
    if (options->numbers)
        return !names_contain(options->numbers, name);
    /* A non-numeric value in a mostly numeric column must be an error on its line, not make the column a
     * label. */
    return table_compute_sample_fraction(table, index, accept_any_text) > 0 &&
           table_compute_sample_fraction(table, index, dialect_is_number) < 0.5;
}

static bool should_read_column(const char *name, const DataFrameOptions *options)
{
    /* pandas writes its row numbers under no name, and reads them back as "Unnamed: 0". */
    return *name && !g_str_has_prefix(name, "Unnamed: ") &&
           !(options->skip_prefix && g_str_has_prefix(name, options->skip_prefix));
}

static bool match_columns(DataFrame *frame, const Table *table, const DataFrameOptions *options,
                          Column **columns, GError **err)
{
    for (size_t i = 0; i < table_get_column_count(table); i++) {
        const char *name = table_get_column_name(table, i);
        if (!should_read_column(name, options))
            continue;
        if (frame->columns->len >= MAX_COLUMNS)
            return fail(err, "%s: more than %d columns", table_get_path(table), MAX_COLUMNS);
        if (table_find_column(table, name) != (int)i)
            return fail(err, "%s has two columns named '%s'", table_get_path(table), name);
        columns[i] = data_frame_find_column(frame, name);
        if (!columns[i])
            columns[i] = add_column(frame, name, is_label_column(table, i, options));
        pad_column(columns[i], frame->row_count);
    }
    return true;
}

static bool read_cell(const Table *table, size_t index, Column *column, GError **err)
{
    if (column->levels) {
        size_t length = 0;
        const char *text = table_get_field(table, index, &length);
        uint32_t code = ids_intern(column->levels, text, length);
        g_array_append_val(column->codes, code);
        return true;
    }
    double value = NAN;
    if (!table_is_missing(table, index) && !table_parse_number(table, index, &value, err))
        return false;
    g_array_append_val(column->numbers, value);
    return true;
}

static bool read_rows(DataFrame *frame, Table *table, const DataFrameOptions *options, GError **err)
{
    size_t width = table_get_column_count(table);
    g_autofree Column **columns = g_new0(Column *, width);
    if (!match_columns(frame, table, options, columns, err))
        return false;
    for (; table_next(table, err); frame->row_count++)
        for (size_t i = 0; i < width; i++)
            if (columns[i] && !read_cell(table, i, columns[i], err))
                return false;
    return !*err;
}

static bool is_summary(const Table *table)
{
    size_t named_count = 0;
    for (size_t i = 0; i < table_get_column_count(table); i++)
        named_count += should_read_column(table_get_column_name(table, i), &(DataFrameOptions){0});
    return named_count == (table_find_column(table, "users") >= 0 ? 3 : 2) &&
           table_find_column(table, "metric") >= 0 && table_find_column(table, "value") >= 0;
}

/* A repeated metric name starts a new row. */
static bool read_summary(DataFrame *frame, Table *table, GError **err)
{
    bool has_rows = false;
    for (; table_next(table, err); has_rows = true) {
        const char *name = table_get_field(table, (size_t)table_find_column(table, "metric"), NULL);
        Column *column = data_frame_find_column(frame, name);
        if (!column && frame->columns->len >= MAX_COLUMNS)
            return table_set_error(table, err, "more than %d metrics", MAX_COLUMNS);
        column = column ? column : add_column(frame, name, false);
        if (column->levels)
            return table_set_error(table, err, "the metric '%s' has the name of a param", name);
        frame->row_count += column->numbers->len > frame->row_count;
        pad_column(column, frame->row_count);
        if (!read_cell(table, (size_t)table_find_column(table, "value"), column, err))
            return false;
    }
    frame->row_count += has_rows;
    return !*err;
}

static Column *intern_param_column(DataFrame *frame, const char *name)
{
    Column *column = data_frame_find_column(frame, name);
    column = column ? column : add_column(frame, name, true);
    column->is_param = true;
    return column;
}

/* Labels the rows from `first` on. The file may repeat the param in a column of its own. */
static bool fill_param_column(DataFrame *frame, const char *path, const char *name, const char *value,
                              uint32_t first, GError **err)
{
    Column *column = intern_param_column(frame, name);
    if (!column->levels)
        return fail(err, "%s: '%s' is both a param and a column of numbers; rename one", path, name);
    g_autofree char *text = g_utf8_make_valid(value, -1);
    uint32_t code = ids_intern(column->levels, text, strlen(text));
    pad_column(column, frame->row_count);
    for (uint32_t row = first; row < frame->row_count; row++) {
        if (column_get_code(column, row) != 0 && column_get_code(column, row) != code)
            return fail(err, "%s: '%s' is a param with the value '%s', and a column with '%s'; rename one",
                        path, name, text, column_get_text(column, row));
        g_array_index(column->codes, uint32_t, row) = code;
    }
    return true;
}

static bool label_rows(DataFrame *frame, const GatheredInput *files, const char *path, char *const *values,
                       uint32_t first, const DataFrameOptions *options, GError **err)
{
    for (size_t i = 0; i < files->param_count; i++)
        if (!fill_param_column(frame, path, files->params[i], values[i], first, err))
            return false;
    return !options->extra_label_value ||
           fill_param_column(frame, path, options->extra_label, options->extra_label_value, first, err);
}

static bool is_header_numeric(const Table *table)
{
    for (size_t i = 0; i < table_get_column_count(table); i++)
        if (!dialect_is_number(table_get_column_name(table, i)))
            return false;
    return true;
}

static bool read_table_file(DataFrame *frame, const char *path, const DataFrameOptions *options, GError **err)
{
    g_autoptr(Table) table = table_open(path, err);
    if (!table)
        return false;
    if (is_header_numeric(table))
        return fail(err, "%s starts with a row of numbers; add a header row with the column names", path);
    return is_summary(table) ? read_summary(frame, table, err) : read_rows(frame, table, options, err);
}

/* True for a directory, and for a file that is one JSON object. JSON Lines are rows of a table. */
static bool is_metrics_document(const char *path)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    g_autofree char *lowercase = g_ascii_strdown(path, -1);
    g_autoptr(GBytes) bytes =
        g_str_has_suffix(lowercase, ".json") ? metric_file_read_bytes(path, path, NULL) : NULL;
    const char *text = bytes ? g_bytes_get_data(bytes, NULL) : "";
    return text[strspn(text, " \t\r\n\xEF\xBB\xBF")] == '{' && !strstr(text, "}\n{") &&
           !strstr(text, "}\r\n{");
}

/* The document becomes one row. A number that repeats a param is left to that param. */
static bool read_metrics_document(DataFrame *frame, const char *path, const DataFrameOptions *options,
                                  GError **err)
{
    g_auto(MetricSet) set = {0};
    if (!metric_set_read_path(&set, path, NULL, err))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < set.count; i++) {
        const Metric *metric = &set.metrics[i];
        Column *column = data_frame_find_column(frame, metric->name);
        if (metric->is_null || (column && column->is_param) || !should_read_column(metric->name, options))
            continue;
        if (!column && frame->columns->len >= MAX_COLUMNS)
            return fail(err, "%s: more than %d metrics", path, MAX_COLUMNS);
        column =
            column ? column : add_column(frame, metric->name, names_contain(options->labels, metric->name));
        if ((column->levels ? column->codes : column->numbers)->len > frame->row_count)
            return fail(err,
                        "%s has two metrics named '%s'; declare the file with the right one as an output",
                        path, metric->name);
        pad_column(column, frame->row_count);
        double value = isfinite(metric->value) ? metric->value : NAN;
        metric_append_number(g_string_truncate(text, 0), value);
        if (column->levels)
            g_array_append_vals(column->codes, &(uint32_t){ids_intern(column->levels, text->str, text->len)},
                                1);
        else
            g_array_append_val(column->numbers, value);
    }
    frame->row_count++;
    return set.count > 0 || fail(err, "%s has no numbers", path);
}

static bool read_file(DataFrame *frame, const GatheredInput *files, size_t file,
                      const DataFrameOptions *options, GError **err)
{
    const char *path = files->paths[file];
    uint32_t first = frame->row_count;
    if (!(is_metrics_document(path) ? read_metrics_document : read_table_file)(frame, path, options, err))
        return false;
    if (frame->row_count == first)
        return fail(err, "%s has no rows", path);
    return label_rows(frame, files, path, files->values[file], first, options, err);
}

/* Where each file is one row, a missing file is a row without values, which marks the means of its group. */
static bool add_missing_rows(DataFrame *frame, const GatheredInput *files, uint32_t first,
                             const DataFrameOptions *options, GError **err)
{
    bool has_row_for_each_file = frame->row_count - first == files->count;
    for (guint i = 0; i < frame->columns->len; i++) {
        const Column *column = frame->columns->pdata[i];
        has_row_for_each_file &= column->is_param || !column->levels;
    }
    if (files->missing_count > 0)
        task_log_message("instances that failed, and are left out: %zu", files->missing_count);
    for (size_t i = 0; has_row_for_each_file && i < files->missing_count; i++)
        if (!label_rows(frame, files, frame->first_path, files->missing_values[i], frame->row_count++,
                        options, err))
            return false;
    return true;
}

bool data_frame_read_files(DataFrame *frame, const GatheredInput *files, const DataFrameOptions *options,
                           GError **err)
{
    if (files->count == 0)
        return true;
    frame->first_path = frame->first_path ? frame->first_path : g_strdup(files->paths[0]);
    if (options->extra_label_value)
        intern_param_column(frame, options->extra_label);
    for (size_t i = 0; i < files->param_count; i++)
        intern_param_column(frame, files->params[i]);
    uint32_t first = frame->row_count;
    for (size_t file = 0; file < files->count; file++)
        if (!read_file(frame, files, file, options, err))
            return false;
    if (!add_missing_rows(frame, files, first, options, err))
        return false;
    for (guint i = 0; i < frame->columns->len; i++)
        pad_column(frame->columns->pdata[i], frame->row_count);
    return true;
}

DataFrame *data_frame_melt_columns(const DataFrame *frame, const GPtrArray *columns)
{
    DataFrame *melted = data_frame_new();
    melted->first_path = g_strdup(frame->first_path);
    melted->row_count = frame->row_count * columns->len;
    for (guint i = 0; i < frame->columns->len; i++) {
        const Column *label = frame->columns->pdata[i];
        if (!label->levels)
            continue;
        Column *copy = add_column(melted, label->name, true);
        copy->is_param = label->is_param;
        for (uint32_t level = 1; level < ids_get_count(label->levels); level++)
            ids_intern(copy->levels, ids_get_name(label->levels, level),
                       strlen(ids_get_name(label->levels, level)));
        for (guint repetition = 0; repetition < columns->len; repetition++)
            g_array_append_vals(copy->codes, label->codes->data, frame->row_count);
    }
    Column *names = add_column(melted, "column", true), *values = add_column(melted, "value", false);
    names->is_param = true;
    for (guint i = 0; i < columns->len; i++) {
        const Column *column = columns->pdata[i];
        uint32_t code = ids_intern(names->levels, column->name, strlen(column->name));
        for (uint32_t row = 0; row < frame->row_count; row++)
            g_array_append_val(names->codes, code);
        g_array_append_vals(values->numbers, column->numbers->data, frame->row_count);
    }
    return melted;
}
