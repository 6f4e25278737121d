#include "tasks/filtering/profile/ratings.h"

#include "support/csv.h"
#include "support/files.h"
#include "tasks/filtering/documents/url.h"
#include "tasks/io/table.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const char *name;
    double min, max;
    bool is_integer;
    const char *expected;
} NumericColumn;

static const NumericColumn numeric_columns[] = {
    {"rating", 1, 5, false, "from 1 (less like this) to 5 (more like this)"},
    {"seconds", 0, 1e9, true, "a reading time, which is not negative"},
    {"time", 0, 1e15, true, "milliseconds since 1970"},
};

char *ratings_format_file_prefix(const EventLog *event_log)
{
    return g_strconcat("xpflow-ratings-", event_log_get_id(event_log), NULL);
}

/* Rounds to the precision of the event log, so that a row compares equal when it is read again. */
static bool read_numeric_field(const Table *table, const NumericColumn *spec, json_t *row, GError **err)
{
    int column = table_find_column(table, spec->name);
    double value = 0;
    if (column < 0 || table_is_missing(table, (size_t)column))
        return true;
    if (!table_parse_number(table, (size_t)column, &value, err))
        return false;
    if (value < spec->min || value > spec->max)
        return table_set_error(table, err, "the %s %g must be %s", spec->name, value, spec->expected);
    json_object_set_new(row, spec->name,
                        spec->is_integer ? json_integer(llround(value))
                                         : json_real(round(value * 100) / 100));
    return true;
}

/* The id of the item that the row names, by id or by URL; NULL if it was never shown. */
static json_t *find_item_id(const History *history, const char *text)
{
    g_autofree char *name = url_is_http(text)                 ? url_normalize(text)
                            : g_str_has_prefix(text, "file:") ? g_strdup(text)
                                                              : g_ascii_strdown(text, -1);
    return name ? json_object_get(history->items, name) : NULL;
}

/* Fails unless the table also has ratings or reading times. */
static int find_item_column(const Table *table, GError **err)
{
    bool has_urls = table_find_column(table, "item") < 0 && table_find_column(table, "url") >= 0;
    int column = table_require_column(table, has_urls ? "url" : "item", err);
    return column >= 0 && (table_find_column(table, "seconds") >= 0 ||
                           table_require_column(table, "rating", err) >= 0)
               ? column
               : -1;
}

/* Sets `latest[item]` to the file's last row for each item. */
static bool read_file(const char *path, const History *history, json_t *latest, FetchResult *fetch_result,
                      GError **err)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Table) table = table_open(path, &error);
    int column = table ? find_item_column(table, &error) : -1;
    if (column < 0) {
        fetch_result_add_error(fetch_result, "a file among the ratings is ignored: %s", error->message);
        return true;
    }
    g_autofree char *name = g_filename_display_basename(path);
    guint unknown_count = 0;
    while (table_next(table, err)) {
        json_auto_t *row = json_pack("{s:s}", "file", name);
        for (size_t i = 0; i < G_N_ELEMENTS(numeric_columns); i++)
            if (!read_numeric_field(table, &numeric_columns[i], row, err))
                return false;
        if (!json_object_get(row, "rating") && !json_object_get(row, "seconds"))
            continue;
        json_t *item = find_item_id(history, table_get_field(table, (size_t)column, NULL));
        if (item) {
            json_object_set(row, "item", item);
            json_object_set(latest, json_string_value(item), row);
        } else if (unknown_count++ == 0) {
            fetch_result_add_error(fetch_result,
                                   "%s:%zu: this reader was never shown that item, so such rows are ignored",
                                   path, table_get_line_number(table));
        }
    }
    return !*err;
}

static int compare_mtimes(const void *a, const void *b)
{
    struct stat left = {0}, right = {0};
    stat(*(char *const *)a, &left);
    stat(*(char *const *)b, &right);
    return (left.st_mtime > right.st_mtime) - (left.st_mtime < right.st_mtime);
}

/* An empty file is an incomplete download. */
static bool is_ratings_file(const char *path, const char *name)
{
    struct stat status;
    return g_regex_match_simple("^[^.~].*\\.(csv|tsv|txt)$", name, G_REGEX_CASELESS | G_REGEX_RAW, 0) &&
           stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

bool ratings_collect_rows(const char *directory, const char *prefix, const History *history, json_t *rows,
                          FetchResult *fetch_result, GError **err)
{
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    if (!names)
        return errno == ENOENT || fail_input_errno(err, "cannot list the ratings directory %s", directory);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        if (!g_str_has_prefix(names->pdata[i], prefix))
            continue;
        if (is_ratings_file(path, names->pdata[i]))
            g_ptr_array_add(paths, g_steal_pointer(&path));
        else if (g_str_has_suffix(path, ".xlsx") || g_str_has_suffix(path, ".ods"))
            fetch_result_add_error(fetch_result, "%s: save it as CSV for its ratings to count", path);
    }
    g_ptr_array_sort(paths, compare_mtimes);
    for (guint i = 0; i < paths->len; i++) {
        json_auto_t *latest = json_object();
        if (!read_file(paths->pdata[i], history, latest, fetch_result, err))
            return false;
        const char *item = NULL;
        json_t *row = NULL;
        json_object_foreach(latest, item, row)
            if (!history_has_row(history, row))
                json_array_append(rows, row);
    }
    return true;
}

char *ratings_format_template(const json_t *digest)
{
    GString *csv = g_string_new("title,item,seconds,rating\n");
    size_t i = 0;
    json_t *item = NULL;
    json_array_foreach(json_object_get(digest, "items"), i, item) {
        /* A spreadsheet would evaluate a formula at the start of the title, or after a semicolon that it
         * treats as a separator. */
        const char *title = get_string_field(item, "title");
        g_autofree char *text = g_strconcat(*title && strchr("=+-@", *title) ? "'" : "", title, NULL);
        csv_append_field(csv, g_strdelimit(text, ";", ','));
        g_string_append_printf(csv, ",%s,,\n", get_string_field(item, "id"));
    }
    return g_string_free(csv, FALSE);
}
