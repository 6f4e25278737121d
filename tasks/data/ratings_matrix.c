/* Wide matrices: a row for each user, and a column for each item. */
#include "support/number.h"
#include "tasks/data/ratings_file.h"

#include <math.h>
#include <string.h>

enum { JESTER_UNRATED = 99 };

typedef struct {
    Table *table;
    RatingsLayout layout;
    bool is_transposed; /* rows are items */
    double unrated;     /* NaN if only an empty cell is unrated */
    bool has_zero, has_negative;
    Ratings *ratings;
    size_t capacity;
} MatrixReader;

static bool reject_header(char *const *row G_GNUC_UNUSED, char *const *next G_GNUC_UNUSED,
                          const void *data G_GNUC_UNUSED)
{
    return false;
}

static bool is_role_name(char *name, ColumnRole role)
{
    return column_find_by_role((char *[]){name, NULL}, role) == 0;
}

static bool check_header(MatrixReader *reader, GError **err)
{
    const Dialect *layout = table_get_dialect(reader->table);
    char *corner = layout->header[0];
    bool is_label = !*corner || is_role_name(corner, ROLE_USER) || is_role_name(corner, ROLE_ITEM) ||
                    dialect_is_non_numeric_row(layout->header) ||
                    (!dialect_is_number(corner) &&
                     table_compute_sample_fraction(reader->table, 0, dialect_is_number) == 1);
    if (!is_label)
        return table_set_error(
            reader->table, err,
            "layout=matrix expects a header such as user,ITEM,ITEM...; for a matrix without ids, "
            "set layout=bare-matrix or layout=jester");
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **name = layout->header + 1; *name; name++)
        if (**name && !g_hash_table_add(names, *name))
            return table_set_error(reader->table, err, "the matrix has two columns named '%s'", *name);
    /* pandas can write the column axis name in the first cell, and the row axis name below it. */
    bool has_row_label_below =
        layout->sample->len && is_role_name(((char **)layout->sample->pdata[0])[0], ROLE_USER);
    reader->is_transposed = is_role_name(corner, ROLE_ITEM) && !has_row_label_below;
    return true;
}

static void add_rating(MatrixReader *reader, const char *row_id, const char *column_id, double rating)
{
    Ratings *ratings = reader->ratings;
    if (ratings->count == reader->capacity) {
        reader->capacity = MAX(2 * reader->capacity, 1024);
        ratings->user = g_renew(uint32_t, ratings->user, reader->capacity);
        ratings->item = g_renew(uint32_t, ratings->item, reader->capacity);
        ratings->rating = g_renew(double, ratings->rating, reader->capacity);
    }
    const char *user = reader->is_transposed ? column_id : row_id;
    const char *item = reader->is_transposed ? row_id : column_id;
    ratings->user[ratings->count] = ids_intern(ratings->users, user, strlen(user));
    ratings->item[ratings->count] = ids_intern(ratings->items, item, strlen(item));
    ratings->rating[ratings->count++] = rating;
}

static bool read_matrix_row(MatrixReader *reader, const char *row_id, GError **err)
{
    const Table *table = reader->table;
    size_t first_column = reader->layout == LAYOUT_BARE_MATRIX ? 0 : 1;
    for (size_t column = first_column; column < table_get_column_count(table); column++) {
        double rating;
        if (table_is_missing(table, column))
            continue;
        if (!table_parse_number(table, column, &rating, err))
            return false;
        reader->has_zero |= rating == 0;
        reader->has_negative |= rating < 0;
        if (rating == reader->unrated)
            continue;
        /* Columns without a header are named by their position. */
        const char *column_id =
            table_get_column_name(table, reader->layout == LAYOUT_JESTER ? column - 1 : column);
        if (!*column_id || reader->ratings->count == RATINGS_MAX_ROWS)
            return *column_id
                       ? table_set_error(table, err, "the limit is %d ratings", RATINGS_MAX_ROWS)
                       : table_set_error(table, err, "column %zu has a rating and no name", column + 1);
        add_rating(reader, row_id, column_id, rating);
    }
    return true;
}

static bool read_matrix_rows(MatrixReader *reader, GError **err)
{
    Table *table = reader->table;
    g_autoptr(Ids) row_ids = ids_new();
    g_autoptr(GError) error = NULL;
    for (uint32_t row = 0; table_next(table, &error); row++) {
        char line[NUMBER_BUFFER_BYTES + 1];
        *number_format_int(line, (int64_t)table_get_line_number(table)) = '\0';
        const char *row_id = reader->layout == LAYOUT_MATRIX ? table_get_field(table, 0, NULL) : line;
        if (!*row_id || ids_intern(row_ids, row_id, strlen(row_id)) != row)
            return table_set_error(table, err, "the id '%.80s' in the first column is empty or repeated",
                                   row_id);
        if (!read_matrix_row(reader, row_id, err))
            return false;
    }
    return !error || fail(err, "%s", error->message);
}

bool ratings_read_matrix(const char *path, const RatingsFormat *format, Ratings *ratings, GError **err)
{
    bool has_ids = format->layout == LAYOUT_MATRIX;
    g_autoptr(Table) table =
        table_open_with_header_predicate(path, has_ids ? NULL : reject_header, NULL, err);
    MatrixReader reader = {.table = table, .layout = format->layout, .ratings = ratings};
    if (!table || (has_ids && !check_header(&reader, err)))
        return false;
    if (has_ids)
        table_mark_id_column(table, 0);
    reader.unrated = format->layout == LAYOUT_JESTER ? JESTER_UNRATED : 0;
    if (format->unrated && !number_parse_double(format->unrated, strlen(format->unrated), &reader.unrated))
        reader.unrated = NAN;
    if (!read_matrix_rows(&reader, err))
        return false;
    if (!format->unrated && reader.unrated == 0 && reader.has_zero && reader.has_negative)
        return fail(err,
                    "%s has negative ratings, so 0 may be a rating too; set unrated=none if so, or unrated=0",
                    path);
    ratings->user_count = ids_get_count(ratings->users);
    ratings->item_count = ids_get_count(ratings->items);
    return ratings->count > 0 || fail(err, "%s has no ratings", path);
}
