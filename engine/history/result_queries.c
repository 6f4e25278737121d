#include "engine/history/result_queries.h"

#define IS_ACCEPTED "results.id IN (SELECT result FROM acceptances)"

Query history_query_run_results(Db *db, int64_t run)
{
    return db_query(
        db,
        "SELECT result, workflow, path FROM latest"
        " WHERE workflow = (SELECT workflow FROM runs WHERE id = ?1) AND since <= ?1"
        " UNION ALL SELECT result, workflow, path FROM former"
        " WHERE workflow = (SELECT workflow FROM runs WHERE id = ?1) AND since <= ?1 AND ?1 < until"
        " ORDER BY 1, 3",
        "i", run);
}

Query history_query_latest_results(Db *db)
{
    return db_query(db, "SELECT result, workflow, path FROM latest ORDER BY result", "");
}

Query history_query_all_results(Db *db)
{
    return db_query(db, "SELECT id, NULL, NULL FROM results ORDER BY id DESC", "");
}

Query history_query_possible_writers(Db *db, const char *path, int64_t preferred_result)
{
    return db_query(
        db,
        "SELECT results.id, NULL, NULL FROM results JOIN observations ON observations.id = project"
        " WHERE length(outputs) = 0 AND instr(entries, ?)"
        " ORDER BY results.id = ? DESC, results.id DESC",
        "bi", path, strlen(path) + 1, preferred_result);
}

bool history_next_result(Query *cursor, ResultRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (ResultRow){query_get_int(cursor, 0), query_get_text(cursor, 1), query_get_text(cursor, 2)};
    return true;
}

GArray *history_list_run_result_ids(Db *db, int64_t run)
{
    return query_collect_ids(history_query_run_results(db, run));
}

GArray *history_list_failure_dependency_sets(Db *db, int64_t run)
{
    return query_collect_ids(db_query(
        db, "SELECT DISTINCT project FROM attempts WHERE run = ? AND project IS NOT NULL", "i", run));
}

GArray *history_list_pulled_result_ids(Db *db)
{
    return query_collect_ids(db_query(db, "SELECT result FROM pulled_results", ""));
}

bool history_has_results(Db *db)
{
    return db_query_int(db, "SELECT 1 FROM results LIMIT 1", "");
}

LatestResult history_get_latest_result(Db *db, const char *workflow, const char *path)
{
    g_auto(Query) row =
        db_query(db, "SELECT result, since, published FROM latest WHERE workflow = ? AND path = ?", "ss",
                 workflow, path);
    return query_next(&row)
               ? (LatestResult){query_get_int(&row, 0), query_get_int(&row, 1), query_get_int(&row, 2)}
               : (LatestResult){0};
}

Query history_query_outputs(Db *db)
{
    return db_query(db, "SELECT id, project, outputs FROM results ORDER BY id", "");
}

bool history_next_outputs(Query *cursor, OutputsRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (OutputsRow){.result = query_get_int(cursor, 0), .project_deps = query_get_int(cursor, 1)};
    row->outputs = query_get_blob(cursor, 2, &row->outputs_size);
    return true;
}

Query history_query_producer(Db *db, int64_t result)
{
    return db_query(db,
                    "SELECT attempt, run, results.project, results.surroundings, workflow, task, path,"
                    " attempts.params, git_commit, git_prefix, folder, action, origins, outputs, " IS_ACCEPTED
                    " FROM results JOIN attempts ON attempts.id = attempt JOIN runs ON runs.id = run"
                    " WHERE results.id = ?",
                    "i", result);
}

bool history_next_producer(Query *cursor, ProducerRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (ProducerRow){.attempt = query_get_int(cursor, 0),
                         .run = query_get_int(cursor, 1),
                         .project_deps = query_get_int(cursor, 2),
                         .system_deps = query_get_int(cursor, 3),
                         .workflow = query_get_text(cursor, 4),
                         .task = query_get_text(cursor, 5),
                         .path = query_get_text(cursor, 6),
                         .params = query_get_text(cursor, 7),
                         .commit = query_get_text(cursor, 8),
                         .git_prefix = query_get_text(cursor, 9),
                         .root = query_get_text(cursor, 10),
                         .action = query_get_text(cursor, 11),
                         .origins = query_get_text(cursor, 12),
                         .is_accepted = query_get_int(cursor, 14)};
    row->outputs = query_get_blob(cursor, 13, &row->outputs_size);
    return true;
}

json_t *history_get_acceptance(Db *db, int64_t result)
{
    return json_from_row(
        db_query(db,
                 "SELECT run, started AS time, acceptances.user, reason, note FROM acceptances"
                 " JOIN runs ON runs.id = run WHERE result = ?",
                 "i", result));
}

Query history_query_notable_successes(Db *db, int64_t run)
{
    return db_query(db,
                    "SELECT results.id, path, " IS_ACCEPTED " AS accepted, wrote_errors"
                    " FROM results JOIN attempts ON attempts.id = attempt"
                    " WHERE run = ? OR wrote_errors OR accepted",
                    "i", run);
}

Query history_query_uncached_successes(Db *db, const char *workflow, const Digest *definition)
{
    return db_query(db,
                    "SELECT results.id, attempts.path, " IS_ACCEPTED ", wrote_errors FROM latest"
                    " JOIN results ON results.id = latest.result JOIN attempts ON attempts.id = attempt"
                    " WHERE workflow = ?1 AND NOT latest.reusable AND since IS NOT NULL"
                    " AND run IN (SELECT id FROM runs WHERE definition = ?2)",
                    "sd", workflow, definition);
}

bool history_next_success(Query *cursor, SuccessRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (SuccessRow){query_get_int(cursor, 0), query_get_text(cursor, 1), query_get_int(cursor, 2),
                        query_get_int(cursor, 3)};
    return true;
}

Query history_query_failures_by_reason(Db *db, int64_t run, const char *reason)
{
    return db_query(
        db,
        "SELECT path, message, coalesce(exit_code, -1), max(id), state FROM attempts WHERE run = ?1"
        " AND path IN (SELECT path FROM attempts WHERE run = ?1 AND state = 'failed' AND reason = ?2)"
        " GROUP BY path HAVING state = 'failed'",
        "is", run, reason);
}
