#include "tasks/data/ratings_file.h"

#include "support/number.h"
#include "tasks/core/task.h"
#include "tasks/io/csv_writer.h"

#include <math.h>
#include <string.h>

static bool check_unrated(const char *text, GError **err)
{
    double value;
    return g_str_equal(text, "none") || number_parse_double(text, strlen(text), &value) ||
           fail(err, "'%s' is neither a number nor none", text);
}

const ParamSpec ratings_format_params[] = {
    {.name = "user_column", .is_optional = true, .help = "name or position (from 1) of the users' column"},
    {.name = "item_column", .is_optional = true, .help = "name or position of the items' column"},
    {.name = "rating_column",
     .is_optional = true,
     .help = "name or position of the ratings' column, or none"},
    {.name = "time_column", .is_optional = true, .help = "name or position of the times' column, or none"},
    {.name = "layout",
     .type = PARAM_CHOICE,
     .choices = CHOICES("auto", "rows", "adjacency", "matrix", "bare-matrix", "jester"),
     .default_value = "auto",
     .help = "a rating in each row; a user and items in each row; a matrix with ids, or without; Jester's "
             "matrix"},
    {.name = "unrated",
     .is_optional = true,
     .check = check_unrated,
     .help = "the value of a matrix cell that has no rating, or none (default: 0, and 99 for jester)"},
    {.name = "date_order",
     .type = PARAM_CHOICE,
     .choices = CHOICES("auto", "day-first", "month-first"),
     .default_value = "auto",
     .help = "how to read 01/02/2024; auto infers the order from the file's other dates"},
    {.name = "duplicates",
     .type = PARAM_CHOICE,
     .choices = CHOICES("last", "first", "latest", "earliest", "mean", "sum", "max", "error", "auto"),
     .default_value = "auto",
     .help = "policy for duplicate (user, item) pairs; auto is earliest in `preprocess`, latest in `folds`, "
             "and last in a file without times"},
    {.name = "missing",
     .type = PARAM_CHOICE,
     .choices = CHOICES("error", "drop", "mean", "user-mean", "item-mean"),
     .default_value = "error",
     .help = "policy for rows whose rating is empty or NA; drop also removes rows that lack an id or time"},
    {0},
};

RatingsFormat ratings_format_from_settings(const Settings *settings, DuplicatePolicy auto_policy)
{
    RatingsFormat format = {.layout = settings_get_choice_index(settings, "layout"),
                            .unrated = settings_get_string_or_default(settings, "unrated", NULL),
                            .duplicates = settings_get_choice_index(settings, "duplicates"),
                            .missing_policy = settings_get_choice_index(settings, "missing"),
                            .date_order = settings_get_choice_index(settings, "date_order")};
    if (format.duplicates == DUPLICATES_AUTO)
        format.duplicates = auto_policy;
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        if (settings_has_value(settings, ratings_format_params[role].name))
            format.columns[role] = settings_get_string(settings, ratings_format_params[role].name);
    return format;
}

typedef struct {
    Table *table;
    int columns[ROLE_COUNT];
    MissingPolicy missing_policy;
    bool allow_empty;
    TimeColumn *times;
    Ratings *ratings;
    size_t capacity;
    RatingsCounts counts;
} Reader;

static void reader_clear(Reader *reader)
{
    table_close(reader->table);
    time_column_free(reader->times);
    ratings_free(reader->ratings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static void resize_rows(Reader *reader, size_t capacity)
{
    Ratings *ratings = reader->ratings;
    reader->capacity = capacity;
    ratings->user = g_renew(uint32_t, ratings->user, capacity);
    ratings->item = g_renew(uint32_t, ratings->item, capacity);
    ratings->rating = g_renew(double, ratings->rating, capacity);
    if (reader->columns[ROLE_TIME] >= 0)
        ratings->time = g_renew(int64_t, ratings->time, capacity);
}

static bool finish_times(Reader *reader, GError **err)
{
    Ratings *ratings = reader->ratings;
    if (ratings->time && !time_column_finish(reader->times, ratings->time, err))
        return false;
    for (size_t row = 0; ratings->time && row < ratings->count; row++)
        if (ratings->time[row])
            return true;
    g_clear_pointer(&ratings->time, g_free);
    return true;
}

static bool is_value_missing(const Reader *reader, ColumnRole role)
{
    return reader->columns[role] >= 0 && table_is_missing(reader->table, (size_t)reader->columns[role]);
}

static bool fail_missing_value(const Reader *reader, const char *field_name, GError **err)
{
    return table_set_error(reader->table, err,
                           "the %s is missing; to skip such rows, set missing to drop in "
                           "`preprocess`",
                           field_name);
}

static bool read_rating(Reader *reader, double *rating, GError **err)
{
    *rating = 1;
    size_t column = (size_t)reader->columns[ROLE_RATING];
    if (reader->ratings->is_implicit || table_parse_number(reader->table, column, rating, NULL))
        return true;
    if (!is_value_missing(reader, ROLE_RATING))
        return table_parse_number(reader->table, column, rating, err);
    *rating = NAN;
    reader->counts.missing_count++;
    return reader->missing_policy != MISSING_ERROR || fail_missing_value(reader, "rating", err);
}

static bool read_row(Reader *reader, GError **err)
{
    Ratings *ratings = reader->ratings;
    size_t row = ratings->count, user_length, item_length;
    const char *user = table_get_field(reader->table, (size_t)reader->columns[ROLE_USER], &user_length);
    const char *item = table_get_field(reader->table, (size_t)reader->columns[ROLE_ITEM], &item_length);
    if (reader->counts.row_count++ == RATINGS_MAX_ROWS)
        return table_set_error(reader->table, err, "there are more than %d rows, which is the limit",
                               RATINGS_MAX_ROWS);
    if (reader->missing_policy == MISSING_DROP &&
        (!user_length || !item_length || is_value_missing(reader, ROLE_RATING) ||
         is_value_missing(reader, ROLE_TIME))) {
        reader->counts.missing_count++;
        return true;
    }
    if (!user_length || !item_length)
        return fail_missing_value(reader, user_length ? "item" : "user", err);
    if (row == reader->capacity)
        resize_rows(reader, 2 * row);
    if (!read_rating(reader, &ratings->rating[row], err))
        return false;
    if (ratings->time && !time_column_read(reader->times, ratings->time, row, err))
        return false;
    ratings->user[row] = ids_intern(ratings->users, user, user_length);
    ratings->item[row] = ids_intern(ratings->items, item, item_length);
    ratings->count++;
    return true;
}

static bool read_rows(Reader *reader, const char *path, GError **err)
{
    g_autoptr(GError) error = NULL;
    reader->ratings->is_implicit = reader->columns[ROLE_RATING] < 0;
    reader->ratings->is_declared_counts =
        !reader->ratings->is_implicit &&
        column_is_count_name(table_get_column_name(reader->table, (size_t)reader->columns[ROLE_RATING]));
    resize_rows(reader, 1 << 16);
    while (table_next(reader->table, &error) && read_row(reader, &error))
        continue;
    if (error) {
        g_propagate_error(err, g_steal_pointer(&error));
        return false;
    }
    if (reader->counts.row_count == reader->counts.missing_count &&
        (reader->counts.row_count || !reader->allow_empty))
        return fail(err, "%s has no ratings", path);
    if (reader->counts.missing_count)
        task_log_message("%s: %s %zu row%s with a missing value", path,
                         reader->missing_policy == MISSING_DROP ? "dropped" : "filled in",
                         reader->counts.missing_count, reader->counts.missing_count == 1 ? "" : "s");
    reader->ratings->user_count = ids_get_count(reader->ratings->users);
    reader->ratings->item_count = ids_get_count(reader->ratings->items);
    return finish_times(reader, err);
}

static bool check_finite(const Ratings *ratings, const char *path, GError **err)
{
    for (size_t row = 0; row < ratings->count; row++)
        if (!isfinite(ratings->rating[row]))
            return fail(err, "%s: the sum of the ratings overflows", path);
    return true;
}

Ratings *ratings_read_with_format(const char *path, const RatingsFormat *format, Ids *users, Ids *items,
                                  RatingsCounts *counts, GError **err)
{
    g_auto(Reader) reader = {.missing_policy = format->missing_policy,
                             .allow_empty = format->allow_empty,
                             .ratings = g_new0(Ratings, 1)};
    reader.ratings->users = users;
    reader.ratings->items = items;
    if (format->layout >= LAYOUT_MATRIX) {
        if (!ratings_read_matrix(path, format, reader.ratings, err))
            return NULL;
        if (counts)
            *counts = (RatingsCounts){.row_count = reader.ratings->count};
        return g_steal_pointer(&reader.ratings);
    }
    reader.table = ratings_open_table(path, format, reader.columns, err);
    if (reader.columns[ROLE_TIME] >= 0 && reader.table)
        reader.times = time_column_new(reader.table, (size_t)reader.columns[ROLE_TIME], format->date_order);
    if (!reader.table || !read_rows(&reader, path, err) ||
        !ratings_merge_duplicates(reader.ratings, format->duplicates, path, &reader.counts, err))
        return NULL;
    ratings_log_duplicates(reader.ratings, format->duplicates, path, reader.counts.duplicate_count);
    if (reader.counts.missing_count && format->missing_policy != MISSING_DROP)
        ratings_fill_missing(reader.ratings, format->missing_policy);
    if ((reader.counts.missing_count || reader.counts.duplicate_count) &&
        !check_finite(reader.ratings, path, err))
        return NULL;
    if (counts)
        *counts = reader.counts;
    return g_steal_pointer(&reader.ratings);
}

Ratings *ratings_read(const char *path, Ids *users, Ids *items, GError **err)
{
    return ratings_read_with_format(path, &(RatingsFormat){0}, users, items, NULL, err);
}

Ratings *ratings_read_pairs(const char *path, Ids *users, Ids *items, GError **err)
{
    RatingsFormat format = {.columns = {[ROLE_RATING] = "none", [ROLE_TIME] = "none"}};
    return ratings_read_with_format(path, &format, users, items, NULL, err);
}

typedef struct {
    const Ratings *ratings;
    const uint32_t *rows;
} RowSelection;

static void write_row(CsvWriter *out, size_t position, const void *data)
{
    const RowSelection *selection = data;
    const Ratings *ratings = selection->ratings;
    size_t row = selection->rows ? selection->rows[position] : position;
    csv_write_text(out, ids_get_name(ratings->users, ratings->user[row]));
    csv_write_text(out, ids_get_name(ratings->items, ratings->item[row]));
    csv_write_double(out, ratings->rating[row]);
    if (ratings->time)
        csv_write_int(out, ratings->time[row]);
}

bool ratings_write(const Ratings *ratings, const uint32_t *rows, size_t count, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out =
        csv_writer_open(path, ratings->time ? "user,item,rating,timestamp" : "user,item,rating", err);
    if (!out)
        return false;
    csv_write_rows(out, count, write_row, &(RowSelection){ratings, rows});
    return csv_writer_finish(out, err);
}
