/* feature_file.c: a FeatureTable as CSV, and as RecSysExp's pair of files. */
#include "support/number.h"
#include "tasks/core/task.h"
#include "tasks/hybrid/feature_table.h"
#include "tasks/io/csv_writer.h"
#include "tasks/io/parallel_reader.h"

#include <math.h>
#include <string.h>

/* Far below FLT_MAX, so that no weighted sum overflows. */
#define MAX_VALUE 1e30

typedef struct {
    int user, item, rating, novelty;
    size_t features[MAX_FEATURES];
} FeatureColumns;

static bool has_no_digits(const char *text)
{
    return !strpbrk(text, "0123456789");
}

static bool find_columns(const Table *file, FeatureTable *table, FeatureColumns *columns, GError **err)
{
    if ((columns->user = table_require_column(file, "user", err)) < 0 ||
        (columns->item = table_require_column(file, "item", err)) < 0)
        return false;
    columns->rating = table_find_column(file, "rating");
    columns->novelty = table_find_column(file, "novelty");
    table->has_ratings = columns->rating >= 0;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (int i = 0; i < (int)table_get_column_count(file); i++) {
        const char *name = table_get_column_name(file, i);
        /* A column with no name is the row number that pandas and R write. */
        if (!*name)
            continue;
        if (table_find_column(file, name) != i)
            return fail(err, "%s has two columns named '%s'", table_get_path(file), name);
        if (i == columns->user || i == columns->item || i == columns->rating || i == columns->novelty)
            continue;
        if (table_compute_sample_fraction(file, i, has_no_digits) == 1) {
            task_log_message("%s: column '%s' is not numeric, so is not a feature", table_get_path(file),
                             name);
            continue;
        }
        if (names->len == MAX_FEATURES)
            return fail(err, "%s has more than %d features, which is the limit", table_get_path(file),
                        MAX_FEATURES);
        columns->features[names->len] = i;
        g_ptr_array_add(names, (gpointer)name);
    }
    if (names->len == 0)
        return fail(err, "%s has no features: they are the columns after user, item, rating and novelty",
                    table_get_path(file));
    feature_table_set_names(table, names);
    return true;
}

static bool read_id(const Table *file, size_t column, Ids *ids, uint32_t *number, GError **err)
{
    size_t length = 0;
    const char *text = table_get_field(file, column, &length);
    if (length == 0)
        return table_set_error(file, err, "column '%s' is empty", table_get_column_name(file, column));
    *number = ids_intern(ids, text, length);
    return true;
}

static inline bool read_value(const Table *file, size_t column, double *value, GError **err)
{
    if (!table_parse_number(file, column, value, err))
        return false;
    return fabs(*value) <= MAX_VALUE ||
           table_set_error(file, err, "%g in column '%s' exceeds the limit of %g", *value,
                           table_get_column_name(file, column), MAX_VALUE);
}

static bool has_no_features(const Table *file, const FeatureColumns *columns, size_t width)
{
    for (size_t i = 0; i < width; i++)
        if (!table_is_missing(file, columns->features[i]))
            return false;
    return true;
}

static bool read_csv_row(const Table *file, const FeatureColumns *columns, FeatureTable *table, GError **err)
{
    uint32_t user = 0, item = 0;
    double rating = 0, novelty = NAN, value = 0;
    if (!read_id(file, columns->user, table->users, &user, err) ||
        !read_id(file, columns->item, table->items, &item, err) ||
        (columns->rating >= 0 && !read_value(file, columns->rating, &rating, err)) ||
        (columns->novelty >= 0 && !read_value(file, columns->novelty, &novelty, err)))
        return false;
    float *features = feature_table_append_row(table, user, item, rating, novelty);
    bool is_unranked = has_no_features(file, columns, table->feature_count);
    for (size_t i = 0; i < table->feature_count; i++) {
        if (!is_unranked && !read_value(file, columns->features[i], &value, err))
            return false;
        features[i] = is_unranked ? NAN : (float)value;
    }
    return true;
}

typedef struct {
    FeatureTable *table;
    FeatureColumns columns;
} CsvReadContext;

static void *parse_chunk(Table *chunk, const void *data, GError **err)
{
    const CsvReadContext *context = data;
    g_autoptr(FeatureTable) chunk_table = feature_table_new();
    chunk_table->feature_count = context->table->feature_count;
    while (table_next(chunk, err) && read_csv_row(chunk, &context->columns, chunk_table, err))
        continue;
    return *err ? NULL : g_steal_pointer(&chunk_table);
}

static void merge_chunk(const void *chunk_table, void *data)
{
    feature_table_append_table(((CsvReadContext *)data)->table, chunk_table);
}

static bool read_csv(FeatureTable *table, const char *path, GError **err)
{
    static const ChunkParser parser = {parse_chunk, merge_chunk, (GDestroyNotify)feature_table_free};
    g_autoptr(Table) file = table_open(path, err);
    CsvReadContext context = {.table = table};
    return file && find_columns(file, table, &context.columns, err) &&
           parallel_reader_read_table(file, &parser, &context, err);
}

static bool reject_header_row(char *const *row G_GNUC_UNUSED, char *const *next G_GNUC_UNUSED,
                              const void *data G_GNUC_UNUSED)
{
    return false;
}

/* RecSysExp writes every feature of every row, as "rating 1:value 2:value ...". */
static bool read_skl_row(const Table *values, const Table *keys, FeatureTable *table, GError **err)
{
    uint32_t user = 0, item = 0;
    double rating = 0, value = 0;
    if (!read_id(keys, 0, table->users, &user, err) || !read_id(keys, 1, table->items, &item, err) ||
        !read_value(values, 0, &rating, err))
        return false;
    float *features = feature_table_append_row(table, user, item, rating, NAN);
    for (size_t i = 0; i < table->feature_count; i++) {
        const char *text = table_get_field(values, i + 1, NULL), *name = table->names[i];
        size_t length = strlen(name);
        if (strncmp(text, name, length) != 0 || text[length] != ':' ||
            !number_parse_double(text + length + 1, strlen(text + length + 1), &value) ||
            fabs(value) > MAX_VALUE)
            return table_set_error(
                values, err, "expected '%s:NUMBER', as on the first line, and found '%.80s'", name, text);
        features[i] = (float)value;
    }
    return true;
}

static bool read_skl_feature_names(const Table *values, FeatureTable *table, GError **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 1; i < table_get_column_count(values) && *table_get_field(values, i, NULL); i++) {
        const char *text = table_get_field(values, i, NULL);
        g_ptr_array_add(names, g_strndup(text, strcspn(text, ":")));
    }
    if (names->len == 0 || names->len > MAX_FEATURES)
        return table_set_error(
            values, err, "expected a rating and up to %d features, as in '0.8 1:0.25 2:0.5'", MAX_FEATURES);
    feature_table_set_names(table, names);
    return true;
}

static bool read_skl(FeatureTable *table, const char *path, const char *keys_path, GError **err)
{
    g_autoptr(Table) values = table_open_with_header_predicate(path, reject_header_row, NULL, err);
    g_autoptr(Table) keys =
        values ? table_open_with_header_predicate(keys_path, reject_header_row, NULL, err) : NULL;
    if (!keys)
        return false;
    if (table_get_column_count(keys) < 2)
        return fail(err, "%s must have 'user,item' on each line", keys_path);
    table->has_ratings = true;
    for (;;) {
        bool has_values = table_next(values, err), has_key = !*err && table_next(keys, err);
        if (*err || (!has_values && !has_key))
            return !*err;
        if (has_values != has_key)
            return fail(err, "%s ends after %zu rows, and %s has more", has_key ? path : keys_path,
                        table->row_count, has_key ? keys_path : path);
        if ((!table->names && !read_skl_feature_names(values, table, err)) ||
            !read_skl_row(values, keys, table, err))
            return false;
    }
}

FeatureTable *feature_table_read(const char *path, const char *keys_path, GError **err)
{
    g_autoptr(FeatureTable) table = feature_table_new();
    g_autofree char *sibling_path = NULL;
    if (!keys_path && g_str_has_suffix(path, ".skl"))
        sibling_path = g_strdup_printf("%.*skeys", (int)(strlen(path) - strlen("skl")), path);
    keys_path = keys_path ? keys_path : sibling_path;
    if (!(keys_path ? read_skl(table, path, keys_path, err) : read_csv(table, path, err)))
        return NULL;
    if (table->row_count == 0) {
        error_set(err, ERROR_INPUT, "%s has no rows", path);
        return NULL;
    }
    size_t duplicate_count = feature_table_sort_rows(table);
    if (duplicate_count)
        task_log_message("%s repeats a (user, item) pair %zu times; the last row of each is kept", path,
                         duplicate_count);
    return g_steal_pointer(&table);
}

bool feature_table_write(const FeatureTable *table, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, NULL, err);
    if (!out)
        return false;
    for (const char *const *name = CHOICES("user", "item", "rating", "novelty"); *name; name++)
        csv_write_text(out, *name);
    for (char **name = table->names; *name; name++)
        csv_write_text(out, *name);
    csv_end_row(out);
    for (uint32_t group = 0; group < table->group_count; group++) {
        for (size_t row = table->start[group]; row < table->start[group + 1]; row++) {
            csv_write_text(out, ids_get_name(table->users, table->user[group]));
            csv_write_text(out, ids_get_name(table->items, table->item[row]));
            csv_write_float(out, table->rating[row]);
            csv_write_float(out, table->novelty[row]);
            for (size_t i = 0; i < table->feature_count; i++)
                csv_write_float(out, feature_table_get_row(table, row)[i]);
            csv_end_row(out);
        }
    }
    return csv_writer_finish(out, err);
}
