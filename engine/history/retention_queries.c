#include "engine/history/retention_queries.h"
#include "executor/environment/environment.h"

#define DEFERRED_RESULTS "(SELECT result FROM pulled_results WHERE deferred)"
#define IS_TRIAL_RUN "(json_array_length(request, '$.sets') + json_array_length(request, '$.recipes') > 0)"

Query history_query_workflows(Db *db)
{
    return db_query(db, "SELECT max(id) AS run, workflow, file FROM runs GROUP BY workflow", "");
}

bool history_next_workflow(Query *cursor, WorkflowRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (WorkflowRow){query_get_int(cursor, 0), query_get_text(cursor, 1), query_get_text(cursor, 2)};
    return true;
}

json_t *history_list_last_runs(Db *db)
{
    return json_from_rows(history_query_workflows(db));
}

Query history_query_displaced_results(Db *db, const char *workflow)
{
    return db_query(
        db,
        "WITH own AS (SELECT id, status = 'done' AND json_array_length(request, '$.targets') = 0 AS complete"
        "  FROM runs WHERE workflow = ?1 AND NOT " IS_TRIAL_RUN "),"
        " replaced AS (SELECT path, max(since) AS last FROM"
        "  (SELECT path, since FROM former WHERE workflow = ?1"
        "   UNION ALL SELECT path, since FROM latest WHERE workflow = ?1)"
        "  WHERE since IN (SELECT id FROM own) GROUP BY path)"
        " SELECT result, until, (SELECT max(id) FROM own WHERE id >= since AND id < until) AS own_run"
        " FROM former LEFT JOIN replaced USING (path) WHERE workflow = ?1 AND since >= coalesce(last, 0)"
        " AND until IN (SELECT id FROM runs WHERE " IS_TRIAL_RUN ")"
        " AND own_run >= coalesce((SELECT max(id) FROM own WHERE complete), 0)",
        "s", workflow);
}

bool history_next_displaced(Query *cursor, DisplacedRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (DisplacedRow){query_get_int(cursor, 0), query_get_int(cursor, 1), query_get_int(cursor, 2)};
    return true;
}

Query history_query_recent_results(Db *db, double oldest_time)
{
    return db_query(
        db,
        "SELECT result, max(used) AS last FROM ("
        " SELECT results.id AS result, started AS used FROM results JOIN attempts ON attempts.id = attempt"
        " UNION ALL"
        " SELECT result, (SELECT started FROM runs WHERE id >= until ORDER BY id LIMIT 1) FROM former"
        " UNION ALL"
        " SELECT result, started FROM latest JOIN (SELECT workflow, max(started) AS started FROM runs"
        "  GROUP BY workflow) USING (workflow)"
        ") GROUP BY result HAVING last >= ? ORDER BY last DESC, result DESC",
        "f", oldest_time);
}

bool history_next_recent(Query *cursor, int64_t *result, double *last_use_time)
{
    if (!query_next(cursor))
        return false;
    *result = query_get_int(cursor, 0);
    *last_use_time = query_get_double(cursor, 1);
    return true;
}

Query history_query_attempt_usage(Db *db, double oldest_time)
{
    return db_query(db,
                    "SELECT attempts.id, run, project, surroundings, path, number, runs.started >= ?"
                    " FROM attempts JOIN runs ON runs.id = run ORDER BY attempts.id DESC",
                    "f", oldest_time);
}

bool history_next_attempt_usage(Query *cursor, AttemptUsageRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (AttemptUsageRow){.attempt = query_get_int(cursor, 0),
                             .run = query_get_int(cursor, 1),
                             .project_deps = query_get_int(cursor, 2),
                             .system_deps = query_get_int(cursor, 3),
                             .path = query_get_text(cursor, 4),
                             .number = (int)query_get_int(cursor, 5),
                             .is_recent = query_get_int(cursor, 6)};
    return true;
}

Query history_query_run_usage(Db *db, double oldest_time)
{
    return db_query(db, "SELECT definition, params, git_deleted, id, started >= ? FROM runs", "f",
                    oldest_time);
}

bool history_next_run_usage(Query *cursor, RunUsageRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (RunUsageRow){.run = query_get_int(cursor, 3), .is_recent = query_get_int(cursor, 4)};
    for (int column = 0; column < (int)G_N_ELEMENTS(row->digests); column++)
        row->digest_count += query_get_digest(cursor, column, &row->digests[row->digest_count]);
    return true;
}

Query history_query_acceptances(Db *db)
{
    return db_query(db, "SELECT result, run FROM acceptances", "");
}

bool history_next_acceptance(Query *cursor, int64_t *result, int64_t *run)
{
    if (!query_next(cursor))
        return false;
    *result = query_get_int(cursor, 0);
    *run = query_get_int(cursor, 1);
    return true;
}

Query history_query_reusable_results(Db *db)
{
    return db_query(
        db,
        "SELECT result, outputs, workflow, path FROM latest WHERE reusable AND result NOT "
        "IN " DEFERRED_RESULTS " UNION ALL"
        " SELECT results.id, outputs, workflow, path FROM results JOIN attempts ON attempts.id = attempt"
        " JOIN runs ON runs.id = run WHERE reusable AND results.id NOT IN (SELECT result FROM latest)"
        " AND results.id NOT IN " DEFERRED_RESULTS,
        "");
}

bool history_next_reusable(Query *cursor, ReusableRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (ReusableRow){.result = query_get_int(cursor, 0),
                         .workflow = query_get_text(cursor, 2),
                         .path = query_get_text(cursor, 3)};
    row->outputs = query_get_blob(cursor, 1, &row->outputs_size);
    return true;
}

GArray *history_list_latest_result_ids(Db *db, const char *workflow)
{
    return query_collect_ids(db_query(db, "SELECT result FROM latest WHERE workflow = ?", "s", workflow));
}

GArray *history_list_pinned_results(Db *db)
{
    return query_collect_ids(db_query(db, "SELECT result FROM pins WHERE result NOT NULL", ""));
}

GArray *history_list_pinned_runs(Db *db)
{
    return query_collect_ids(db_query(db, "SELECT DISTINCT run FROM pins WHERE run NOT NULL", ""));
}

json_t *history_list_pins(Db *db)
{
    return json_from_rows(
        db_query(db,
                 "SELECT name, runs.id AS run, result, workflow, path AS instance FROM pins"
                 " LEFT JOIN results ON results.id = result LEFT JOIN attempts ON attempts.id = attempt"
                 " JOIN runs ON runs.id = coalesce(pins.run, attempts.run) ORDER BY runs.id, name",
                 ""));
}

bool history_insert_pin(Db *db, const char *name, int64_t run, int64_t result)
{
    if (db_query_int(db, "SELECT 1 FROM pins WHERE name = ? AND (run IS NOT ? OR result IS NOT ?)", "sII",
                     name, run, result))
        return false;
    db_execute_statement(db, "INSERT OR IGNORE INTO pins VALUES (?, ?, ?)", "sII", name, run, result);
    return true;
}

bool history_delete_pins(Db *db, const char *name, int64_t run)
{
    db_execute_statement(db, "DELETE FROM pins WHERE name = ? OR run = ?", "sI", name, run);
    return db_query_int(db, "SELECT changes()", "");
}

void history_delete_expired_results(Db *db)
{
    db_execute_statement(db, "DELETE FROM former WHERE until < (SELECT min(id) FROM runs)", "");
}

Query history_query_result_environments(Db *db)
{
    return db_query(db,
                    "SELECT id, json_extract(action, '$.environment') FROM results"
                    " WHERE instr(action, '\"environment\":') AND json_valid(action)",
                    "");
}

bool history_next_result_environment(Query *cursor, int64_t *result, Digest *digest)
{
    while (query_next(cursor)) {
        *result = query_get_int(cursor, 0);
        if (query_get_text(cursor, 1) && environment_parse_id(query_get_text(cursor, 1), digest))
            return true;
    }
    return false;
}
