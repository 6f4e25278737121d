#include "engine/cache/index_maintenance.h"

#define TABLE_STATEMENTS(name) \
    { \
        "SELECT rowid FROM " name, "DELETE FROM " name " WHERE rowid = ?" \
    }

static const struct {
    const char *list_sql, *delete_sql;
} statements[] = {
    [TABLE_RESULTS] = TABLE_STATEMENTS("results"), [TABLE_ATTEMPTS] = TABLE_STATEMENTS("attempts"),
    [TABLE_RUNS] = TABLE_STATEMENTS("runs"),       [TABLE_DEPENDENCY_SETS] = TABLE_STATEMENTS("observations"),
    [TABLE_COPIES] = TABLE_STATEMENTS("copies"),
};

GArray *index_list_row_ids(Db *db, IndexTable table)
{
    return query_collect_ids(db_query(db, statements[table].list_sql, ""));
}

void index_delete_row(Db *db, IndexTable table, int64_t id)
{
    db_execute_statement(db, statements[table].delete_sql, "i", id);
}

Query index_query_copies(Db *db)
{
    return db_query(db, "SELECT rowid, digest, length(bytes) FROM copies", "");
}

bool index_next_copy(Query *cursor, CopyRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (CopyRow){.id = query_get_int(cursor, 0), .size = (uint64_t)query_get_int(cursor, 2)};
    row->has_digest = query_get_digest(cursor, 1, &row->digest);
    return true;
}

void index_delete_copy(Db *db, const Digest *digest)
{
    db_execute_statement(db, "DELETE FROM copies WHERE digest = ?", "d", digest);
}

void index_clear_digest_cache(Db *db)
{
    db_execute_statement(db, "DELETE FROM digests", "");
}

void index_mark_result_lost(Db *db, int64_t result_id)
{
    db_execute_statement(
        db, "UPDATE results SET reusable = 0, note = 'the stored result is missing' WHERE id = ?", "i",
        result_id);
}

#define DANGLING_ROW_QUERY(table, condition) \
    { \
        table, "SELECT count(*) FROM " table " WHERE " condition, "DELETE FROM " table " WHERE " condition \
    }
#define NO_RESULT "result NOT IN (SELECT id FROM results)"
#define NO_RUN "run NOT IN (SELECT id FROM runs)"
#define NO_SET(column) column " NOT IN (SELECT id FROM observations UNION SELECT 0)"

/* Ordered so that deleting one table's dangling rows creates none in an earlier table. */
static const struct {
    const char *table, *count_sql, *delete_sql;
} dangling_row_queries[] = {
    DANGLING_ROW_QUERY("attempts", NO_RUN),
    DANGLING_ROW_QUERY("results", "attempt NOT IN (SELECT id FROM attempts) OR " NO_SET(
                                      "project") " OR " NO_SET("surroundings")),
    DANGLING_ROW_QUERY("latest", NO_RESULT),
    DANGLING_ROW_QUERY("former", NO_RESULT),
    DANGLING_ROW_QUERY("acceptances", NO_RESULT " OR " NO_RUN),
    DANGLING_ROW_QUERY("pins", "(run NOT NULL AND " NO_RUN ") OR (result NOT NULL AND " NO_RESULT ")"),
};
enum { FIRST_TABLE_AFTER_RESULTS = 2 };

json_t *index_count_dangling_rows(Db *db)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(dangling_row_queries); i++) {
        int64_t count = db_query_int(db, dangling_row_queries[i].count_sql, "");
        if (count)
            json_object_set_new(counts, dangling_row_queries[i].table, json_integer(count));
    }
    return counts;
}

void index_delete_dangling_rows(Db *db)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dangling_row_queries); i++) {
        if (i == FIRST_TABLE_AFTER_RESULTS)
            db_execute_statement(
                db,
                "UPDATE runs SET pruned = 1 WHERE id IN (SELECT runs.id FROM"
                " (SELECT workflow, since, until FROM former WHERE " NO_RESULT
                "  UNION SELECT workflow, since, 1e18 FROM latest WHERE " NO_RESULT ") AS gone"
                " JOIN runs ON runs.workflow = gone.workflow AND runs.id >= since AND runs.id < until)",
                "");
        db_execute_statement(db, dangling_row_queries[i].delete_sql, "");
    }
}

char *index_check_integrity(Db *db)
{
    g_auto(Query) row = db_query(db, "PRAGMA integrity_check(1)", "");
    g_autofree char *message = g_strdup(query_next(&row) ? query_get_text(&row, 0) : "ok");
    query_close(&row);
    json_decref(index_count_dangling_rows(db));
    db_query_int(db, "SELECT 1 FROM digests, copies LIMIT 1", "");
    return g_strcmp0(message, "ok") == 0 ? NULL : g_steal_pointer(&message);
}

void index_compact_file(Db *db)
{
    bool is_sparse =
        db_query_int(db, "PRAGMA freelist_count", "") > db_query_int(db, "PRAGMA page_count", "") / 4;
    if (db_commit(db, NULL) && is_sparse)
        db_execute_script(db, "VACUUM", NULL);
}
