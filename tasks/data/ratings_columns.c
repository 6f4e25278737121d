/* Detects the user, item, rating and time columns of a ratings file. */
#include "tasks/core/task.h"
#include "tasks/data/ratings_file.h"
#include "tasks/io/timestamp.h"

#include <string.h>

static const char *const role_names[] = {"user", "item", "rating", "time"};

static bool is_time(const char *text)
{
    Timestamp time;
    return timestamp_parse(text, strlen(text), &time) || !text[strspn(text, "0123456789,. \u00a0\u202f")];
}

/* A time after 1973, which no rating or play count reaches. */
static bool is_calendar_time(const char *text)
{
    Timestamp time;
    return timestamp_is_compact_date(text) ||
           (timestamp_parse(text, strlen(text), &time) &&
            time.seconds[time.is_valid[DAY_FIRST] ? DAY_FIRST : MONTH_FIRST] > 100000000);
}

static bool has_digit(const char *text)
{
    return strpbrk(text, "0123456789");
}

/* 0,1,2,3 is the header that pandas gives to columns without names. 0,1,2 could be a rating. */
static bool is_column_number_header(char *const *row, bool is_rows_layout)
{
    size_t count = 0, min_count = is_rows_layout && !**row ? 2 : 4;
    for (row += !**row; *row && (*row)[0] == '0' + (int)count && !(*row)[1]; row++)
        count++;
    return !*row && count >= min_count;
}

bool ratings_row_is_header(char *const *row, char *const *next, const void *data)
{
    const RatingsFormat *format = data;
    int known_name_count = 0;
    for (ColumnRole role = 0; role < ROLE_COUNT; role++) {
        known_name_count += column_find_by_role(row, role) >= 0;
        for (size_t i = 0; format->columns[role] && row[i]; i++)
            known_name_count += g_ascii_strcasecmp(row[i], format->columns[role]) == 0;
    }
    if (known_name_count >= 3 || is_column_number_header(row, format->layout == LAYOUT_ROWS))
        return true;
    if (!dialect_is_non_numeric_row(row))
        return false;
    int user = column_find_by_role(row, ROLE_USER);
    if (known_name_count == 2 || (user >= 0 && strlen(row[user]) > 3))
        return true;
    /* Unknown names form a header only above a numeric row. Ids such as u1 and missing-value markers are not
     * names. */
    bool is_above_number = false;
    for (size_t i = 0; next && row[i] && next[i]; i++) {
        if (has_digit(row[i]) && !is_time(next[i]))
            return false;
        is_above_number |= dialect_is_number(next[i]) && !dialect_is_missing(row[i]);
    }
    return is_above_number;
}

static bool is_column_assigned(const int columns[], int column)
{
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        if (columns[role] == column)
            return true;
    return false;
}

static bool is_column_available(const Table *table, const int columns[], int column)
{
    return (size_t)column < table_get_column_count(table) && !is_column_assigned(columns, column) &&
           *table_get_column_name(table, column);
}

static bool is_role_disabled(const RatingsFormat *format, ColumnRole role)
{
    return role >= ROLE_RATING && g_strcmp0(format->columns[role], "none") == 0;
}

static bool fail_ambiguous_column(const Table *table, ColumnRole role, GError **err)
{
    char **header = table_get_dialect(table)->header;
    if (!header)
        return fail(err,
                    "%s needs a user and an item column, separated by a comma, tab, semicolon, space or ::",
                    table_get_path(table));
    g_autofree char *names = g_strjoinv(", ", header);
    return fail(err,
                "%s: cannot identify the %s column among %.400s; rename it '%s', or select it with "
                "the setting %s_column of `preprocess`%s; for a column per item, set layout=matrix",
                table_get_path(table), role_names[role], names, role_names[role], role_names[role],
                role == ROLE_RATING ? " ('none' if there is none)" : "");
}

static void assign_column(const Table *table, int columns[], ColumnRole role, int column)
{
    columns[role] = column;
    if (table_get_dialect(table)->header)
        task_log_message("%s: using the column '%s' as the %s", table_get_path(table),
                         table_get_column_name(table, column), role_names[role]);
}

/* Users and items without a known name are the first two columns. */
static bool assign_id_columns(const Table *table, int columns[], GError **err)
{
    int first = *table_get_column_name(table, 0) ? 0 : 1; /* after the row numbers that pandas and R write */
    for (ColumnRole role = ROLE_USER; role <= ROLE_ITEM; role++) {
        for (int i = first; i < first + 2 && columns[role] < 0 && !table_is_json(table); i++)
            if (is_column_available(table, columns, i))
                assign_column(table, columns, role, i);
        if (columns[role] < 0)
            return fail_ambiguous_column(table, role, err);
        if (!table_check_scalar(table, (size_t)columns[role], err))
            return false;
    }
    return true;
}

static bool is_key_column_name(const char *name)
{
    g_autofree char *key = column_normalize_name(name);
    return g_str_has_suffix(key, "id") || g_strv_contains(CHOICES("index", "row", "rank", "unnamed"), key);
}

/* If no header name denotes the rating, uses the only unassigned numeric column. */
static bool infer_rating_column(const Table *table, int columns[], GError **err)
{
    int found = -1;
    for (int i = 0; (size_t)i < table_get_column_count(table); i++) {
        if (!is_column_available(table, columns, i) || is_key_column_name(table_get_column_name(table, i)) ||
            table_compute_sample_fraction(table, i, dialect_is_number) <= 0.5 ||
            table_compute_sample_fraction(table, i, is_calendar_time) > 0.5)
            continue;
        if (found >= 0 || i < MAX(columns[ROLE_USER], columns[ROLE_ITEM]))
            return fail_ambiguous_column(table, ROLE_RATING, err);
        found = i;
    }
    if (found >= 0)
        assign_column(table, columns, ROLE_RATING, found);
    return true;
}

static bool has_text(const char *text G_GNUC_UNUSED)
{
    return true;
}

static bool assign_value_columns(const Table *table, const RatingsFormat *format, int columns[], GError **err)
{
    bool has_header = table_get_dialect(table)->header;
    for (int i = 2; columns[ROLE_TIME] < 0 && !is_role_disabled(format, ROLE_TIME) && i <= 3; i++)
        if (is_column_available(table, columns, i) &&
            table_compute_sample_fraction(table, i, i == 3 && !has_header ? is_time : is_calendar_time) > 0.5)
            assign_column(table, columns, ROLE_TIME, i);
    if (columns[ROLE_RATING] >= 0 || is_role_disabled(format, ROLE_RATING))
        return true;
    if (has_header)
        return infer_rating_column(table, columns, err);
    for (int i = 2; columns[ROLE_RATING] < 0 && i <= 3; i++)
        if (is_column_available(table, columns, i) && table_compute_sample_fraction(table, i, has_text) > 0)
            columns[ROLE_RATING] = i;
    return true;
}

static bool assign_columns_by_name(const Table *table, const RatingsFormat *format, int columns[],
                                   GError **err)
{
    char **header = table_get_dialect(table)->header;
    for (ColumnRole role = 0; role < ROLE_COUNT; role++) {
        if (!format->columns[role] || is_role_disabled(format, role))
            continue;
        int column = column_resolve_name(table, format->columns[role], err);
        if (column < 0)
            return false;
        if (is_column_assigned(columns, column))
            return fail(err, "%s: the column '%s' is assigned to two roles", table_get_path(table),
                        table_get_column_name(table, column));
        columns[role] = column;
    }
    for (ColumnRole role = 0; header && role < ROLE_COUNT; role++) {
        int column = format->columns[role] ? -1 : column_find_by_role(header, role);
        if (column < 0 || is_column_assigned(columns, column))
            continue;
        for (int i = column + 1; header[i]; i++)
            if (g_ascii_strcasecmp(header[i], header[column]) == 0)
                return fail(err, "%s has two columns named '%s'", table_get_path(table), header[i]);
        columns[role] = column;
    }
    return true;
}

static bool is_not_number(const char *text)
{
    return !dialect_is_number(text);
}

static bool is_integer_above_ten(const char *text)
{
    return !text[strspn(text, "0123456789")] && g_ascii_strtod(text, NULL) > 10;
}

/* True if all columns after the first are numeric, and none contains times. */
static bool has_only_numbers(const Table *table)
{
    for (size_t i = 1; i < table_get_column_count(table); i++)
        if (table_compute_sample_fraction(table, i, is_not_number) > 0 ||
            (i > 1 && table_compute_sample_fraction(table, i, is_calendar_time) > 0.5))
            return false;
    return true;
}

static bool has_distinct_first_column(const GPtrArray *sample)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < sample->len; i++)
        if (!g_hash_table_add(ids, ((char **)sample->pdata[i])[0]))
            return false;
    return sample->len > 1;
}

/* A row such as user,1,2,3: a label, then ids. */
static bool starts_with_matrix_header(const Table *table)
{
    const GPtrArray *sample = table_get_dialect(table)->sample;
    if (table_get_column_count(table) < 3 || sample->len < 2)
        return false;
    char *corner = ((char **)sample->pdata[0])[0], *names[] = {corner, NULL};
    bool is_label = !*corner || (strlen(corner) > 2 && (column_find_by_role(names, ROLE_USER) == 0 ||
                                                        column_find_by_role(names, ROLE_ITEM) == 0));
    bool is_above_numbers =
        !dialect_is_number(corner) && table_get_column_count(table) > 3 && has_only_numbers(table);
    for (guint i = 1; i < sample->len; i++)
        is_above_numbers &= dialect_is_number(((char **)sample->pdata[i])[0]);
    return (is_label || is_above_numbers) && has_distinct_first_column(sample);
}

/* Fails for a matrix or equal-length adjacency lists, whose first columns would be misread as ratings. */
static bool check_not_wide(const Table *table, const int columns[], GError **err)
{
    const Dialect *layout = table_get_dialect(table);
    if (columns[ROLE_ITEM] >= 0 || (columns[ROLE_RATING] >= 0 && layout->width <= 8) || table_is_json(table))
        return true;
    if (!layout->header && starts_with_matrix_header(table))
        return fail(
            err,
            "%s: the first row looks like the header of a matrix; set layout=matrix in `preprocess`. For a "
            "data frame saved with its index and no column names, set layout=rows",
            table_get_path(table));
    bool lists_three_items = layout->width == 4 && !layout->header &&
                             has_distinct_first_column(layout->sample) &&
                             table_compute_sample_fraction(table, 2, is_integer_above_ten) > 0.5;
    if ((layout->width > 4 || lists_three_items) && has_only_numbers(table))
        return fail(
            err,
            "%s has %zu columns of numbers, so its layout is ambiguous; in `preprocess`, set "
            "layout=adjacency "
            "(user item item ...), layout=matrix (a column for each item, with ids), layout=bare-matrix (no "
            "ids), layout=jester, or layout=rows (user, item, rating, time)",
            table_get_path(table), layout->width);
    return true;
}

Table *ratings_open_table(const char *path, const RatingsFormat *format, int columns[ROLE_COUNT],
                          GError **err)
{
    bool is_auto = format->layout == LAYOUT_AUTO;
    TableOptions options = {ratings_row_is_header, format,
                            format->layout == LAYOUT_ADJACENCY ? ADJACENCY_ALWAYS
                            : is_auto                          ? ADJACENCY_IF_RAGGED
                                                               : ADJACENCY_NEVER};
    g_autoptr(Table) table = table_open_with_options(path, &options, err);
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        columns[role] = -1;
    if (!table || !assign_columns_by_name(table, format, columns, err) ||
        (is_auto && !check_not_wide(table, columns, err)) || !assign_id_columns(table, columns, err) ||
        !assign_value_columns(table, format, columns, err))
        return NULL;
    table_mark_id_column(table, columns[ROLE_USER]);
    table_mark_id_column(table, columns[ROLE_ITEM]);
    size_t title_line_count = table_get_dialect(table)->title_count;
    if (title_line_count)
        task_log_message("%s: skipped %zu title line%s", path, title_line_count,
                         title_line_count == 1 ? "" : "s");
    return g_steal_pointer(&table);
}
