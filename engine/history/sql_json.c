#include "engine/history/sql_json.h"

#include "support/json_writer.h"
#include "support/vformat.h"

json_t *json_from_string(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = json_escape_invalid_bytes(text);
    return json_string_nocheck(valid);
}

json_t *json_from_format(const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    return json_from_string(text);
}

json_t *json_from_digest(const Digest *digest)
{
    return json_string_nocheck(digest_format_hex(digest).text);
}

static json_t *json_from_column(const Query *query, int column, char type_suffix)
{
    int type = sqlite3_column_type(query->statement, column);
    Digest digest;
    if (type_suffix == '?')
        return json_boolean(query_get_int(query, column));
    if (type == SQLITE_INTEGER)
        return json_integer(query_get_int(query, column));
    if (type == SQLITE_FLOAT)
        return json_real(query_get_double(query, column));
    if (type == SQLITE_BLOB)
        return query_get_digest(query, column, &digest) ? json_from_digest(&digest) : json_null();
    const char *text = query_get_text(query, column);
    json_t *parsed = text && type_suffix == '!' ? json_loads(text, 0, NULL) : NULL;
    return parsed ? parsed : json_from_string(text);
}

json_t *json_from_rows(Query query)
{
    json_t *rows = json_array();
    while (query_next(&query)) {
        json_t *row = json_object();
        for (int column = 0; column < sqlite3_column_count(query.statement); column++) {
            const char *name = sqlite3_column_name(query.statement, column);
            size_t length = strcspn(name, "?!");
            json_object_setn_new_nocheck(row, name, length, json_from_column(&query, column, name[length]));
        }
        json_array_append_new(rows, row);
    }
    query_close(&query);
    return rows;
}

json_t *json_from_row(Query query)
{
    json_auto_t *rows = json_from_rows(query);
    return json_incref(json_array_get(rows, 0));
}

json_t *commit_and_return_json(json_t *document, Db *db, GError **err)
{
    g_autoptr(GError) commit_error = NULL;
    if (db_commit(db, &commit_error))
        return document;
    /* After a database failure every query is empty, so that failure replaces any other error. */
    g_clear_error(err);
    g_propagate_error(err, g_steal_pointer(&commit_error));
    json_decref(document);
    return NULL;
}

const char **json_array_to_strv(const json_t *array)
{
    const char **strings = g_new0(const char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++)
        strings[i] = json_string_value(json_array_get(array, i));
    return strings;
}
