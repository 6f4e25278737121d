#include "tasks/data/item_columns.h"

#include "tasks/io/column_roles.h"
#include "tasks/io/timestamp.h"

#include <string.h>

/* The column names of u.item in MovieLens 100K, which only its README lists. */
static const char *const movielens_names[] = {
    "item",        "title",     "released",  "video_released", "url",    "unknown",
    "Action",      "Adventure", "Animation", "Children's",     "Comedy", "Crime",
    "Documentary", "Drama",     "Fantasy",   "Film-Noir",      "Horror", "Musical",
    "Mystery",     "Romance",   "Sci-Fi",    "Thriller",       "War",    "Western"};

static bool matches_any_key(const char *name, const char *const *keys)
{
    g_autofree char *key = column_normalize_name(name);
    return g_strv_contains(keys, key);
}

static bool is_category_column_name(const char *name)
{
    return matches_any_key(name, CHOICES("genre", "genres", "genero", "generos", "category", "categories",
                                         "categoria", "categorias", "class", "classes", "type", "tags",
                                         "labels", "topic", "topics", "group", "brand", "author", "authors",
                                         "artist", "director", "directors", "cast", "actors", "publisher",
                                         "country", "language"));
}

static bool is_text_column_name(const char *name)
{
    return matches_any_key(name, CHOICES("title", "movietitle", "name", "description", "text", "summary",
                                         "overview", "plot", "tag", "titulo", "nome", "descricao"));
}

static int find_id_column(char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (matches_any_key(names[i], CHOICES("id")))
            return i;
    int column = column_find_by_role(names, ROLE_ITEM);
    /* A title is the id only if it is the first column. */
    return column > 0 && matches_any_key(names[column], CHOICES("title", "content", "artist")) ? -1 : column;
}

static bool is_header(char *const *row, char *const *next, const void *data)
{
    const ItemOptions *options = data;
    if (dialect_is_number(row[0]))
        return false;
    bool has_digit = strpbrk(row[0], "0123456789");
    /* Names such as Game and Song are also valid titles, so after the first column the name must contain
     * "id". */
    int id = find_id_column(row);
    g_autofree char *key = column_normalize_name(id > 0 ? row[id] : "");
    bool has_known_name = id == 0 || strstr(key, "id") || g_str_equal(key, "item");
    for (char *const *name = row; *name; name++)
        has_known_name |= is_category_column_name(*name) || is_text_column_name(*name) ||
                          g_strcmp0(*name, options->id_column) == 0;
    return (has_known_name && !has_digit) ||
           (next && dialect_is_non_numeric_row(row) && dialect_is_number(next[0]));
}

bool item_flag_is_set(const char *text)
{
    return g_str_equal(text, "1") || g_str_equal(text, "1.0") || g_ascii_strcasecmp(text, "true") == 0;
}

static bool is_flag(const char *text)
{
    return item_flag_is_set(text) || g_str_equal(text, "0") || g_str_equal(text, "0.0") ||
           g_ascii_strcasecmp(text, "false") == 0;
}

static bool is_not_content(const char *text)
{
    Timestamp time;
    return g_str_has_prefix(text, "http://") || g_str_has_prefix(text, "https://") ||
           dialect_is_number(text) || timestamp_parse(text, strlen(text), &time);
}

static ColumnKind get_category_kind(const char *name)
{
    return g_str_has_suffix(name, ":token_seq") ? COLUMN_TOKENS : COLUMN_CATEGORIES;
}

static ColumnKind classify_column(const ItemColumns *columns, size_t column)
{
    char *name = columns->names[column];
    size_t value_count = 0, flag_count = 0, list_count = 0, non_content_count = 0;
    for (size_t row = 0; row < columns->row_count; row++) {
        const char *text = item_columns_get_cell(columns, row, column);
        value_count += *text != '\0';
        flag_count += is_flag(text);
        list_count += strchr(text, '|') != NULL;
        non_content_count += *text && is_not_content(text);
    }
    if (value_count == 0 || !*name || column_find_by_role((char *[]){name, NULL}, ROLE_USER) == 0)
        return COLUMN_UNUSED;
    if (is_text_column_name(name))
        return COLUMN_TEXT;
    if (is_category_column_name(name) || g_str_has_suffix(name, ":token") || 10 * list_count > value_count)
        return get_category_kind(name);
    if (flag_count == value_count)
        return COLUMN_FLAG;
    return 2 * non_content_count > value_count ? COLUMN_UNUSED : COLUMN_TEXT;
}

static bool set_column_kinds(ItemColumns *columns, const Table *table, const char *const *names, bool is_text,
                             GError **err)
{
    for (; names && *names; names++) {
        int column = column_resolve_name(table, *names, err);
        if (column < 0)
            return false;
        ColumnKind kind = classify_column(columns, column) == COLUMN_FLAG
                              ? COLUMN_FLAG
                              : get_category_kind(columns->names[column]);
        columns->kinds[column] = is_text ? COLUMN_TEXT : kind;
    }
    return true;
}

static bool choose_column_kinds(ItemColumns *columns, const Table *table, const ItemOptions *options,
                                GError **err)
{
    if (columns->values) {
        columns->kinds[table_find_column(table, "feature")] = COLUMN_FEATURE;
        return true;
    }
    if (options->text_columns || options->category_columns)
        return set_column_kinds(columns, table, options->text_columns, true, err) &&
               set_column_kinds(columns, table, options->category_columns, false, err);
    bool has_categories = false;
    for (size_t i = 0; i < columns->width; i++) {
        columns->kinds[i] = i == columns->id_column ? COLUMN_UNUSED : classify_column(columns, i);
        has_categories |= columns->kinds[i] > COLUMN_TEXT;
    }
    for (size_t i = 0; has_categories && options->prefer_categories && i < columns->width; i++)
        if (columns->kinds[i] == COLUMN_TEXT)
            columns->kinds[i] = COLUMN_UNUSED;
    return true;
}

static int choose_id_column(const Table *table, const ItemOptions *options, GError **err)
{
    const Dialect *layout = table_get_dialect(table);
    if (options->id_column)
        return column_resolve_name(table, options->id_column, err);
    if (layout->header)
        return find_id_column(layout->header) >= 0 ? find_id_column(layout->header)
                                                   : !*layout->header[0] && layout->width > 1;
    /* MovieLens 10M's tags.dat: user::item::tag::time. */
    return layout->separator == ':' && layout->width == 4 &&
           table_compute_sample_fraction(table, 1, dialect_is_number) == 1 &&
           table_compute_sample_fraction(table, 3, dialect_is_number) == 1;
}

static bool read_cells(ItemColumns *columns, Table *table, GError **err)
{
    int value_column = table_find_column(table, "feature") >= 0 ? table_find_column(table, "value") : -1;
    if (value_column >= 0)
        columns->values = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GError) error = NULL;
    for (double value; table_next(table, &error); columns->row_count++) {
        if (!*table_get_field(table, columns->id_column, NULL))
            return table_set_error(table, err, "the item's id is missing");
        if (value_column >= 0 && !table_parse_number(table, value_column, &value, err))
            return false;
        if (value_column >= 0)
            g_array_append_val(columns->values, value);
        for (size_t i = 0; i < columns->width; i++) {
            bool is_missing = i != columns->id_column && table_is_missing(table, i);
            g_ptr_array_add(
                columns->cells,
                is_missing ? "" : g_string_chunk_insert(columns->pool, table_get_field(table, i, NULL)));
        }
    }
    if (error)
        return fail(err, "%s", error->message);
    return columns->row_count > 0 || fail(err, "%s describes no items", table_get_path(table));
}

ItemColumns *item_columns_read(const char *path, const ItemOptions *options, GError **err)
{
    g_autoptr(Table) table = table_open_with_header_predicate(path, is_header, options, err);
    int id_column = table ? choose_id_column(table, options, err) : -1;
    if (id_column < 0)
        return NULL;
    table_mark_id_column(table, id_column);
    size_t width = table_get_column_count(table);
    g_autoptr(ItemColumns) columns = g_new(ItemColumns, 1);
    *columns = (ItemColumns){.width = width,
                             .id_column = id_column,
                             .names = g_new0(char *, width + 1),
                             .kinds = g_new0(ColumnKind, width),
                             .cells = g_ptr_array_new(),
                             .pool = g_string_chunk_new(1 << 16)};
    bool is_movielens = !table_get_dialect(table)->header && table_get_dialect(table)->separator == '|' &&
                        width == G_N_ELEMENTS(movielens_names);
    for (size_t i = 0; i < width; i++)
        columns->names[i] = g_strdup(is_movielens ? movielens_names[i] : table_get_column_name(table, i));
    if (!read_cells(columns, table, err) || !choose_column_kinds(columns, table, options, err))
        return NULL;
    return g_steal_pointer(&columns);
}

void item_columns_free(ItemColumns *columns)
{
    if (!columns)
        return;
    g_strfreev(columns->names);
    g_free(columns->kinds);
    g_ptr_array_unref(columns->cells);
    g_clear_pointer(&columns->values, g_array_unref);
    g_string_chunk_free(columns->pool);
    g_free(columns);
}
