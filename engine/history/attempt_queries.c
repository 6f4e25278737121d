#include "engine/history/attempt_queries.h"

#include "support/json_writer.h"

#define SELECT_SUMMARIES \
    "SELECT run, task, path, params AS 'params!', number AS attempt, state, reason, command, exit_code," \
    " message, executor, host, started, seconds, cpu_seconds, peak_memory, coarse AS 'coarse?'" \
    " FROM attempts"

static const char *const matching_sql =
    "WITH matching AS (SELECT attempts.*, max(run) OVER (PARTITION BY workflow, path) AS last"
    "  FROM attempts JOIN runs ON runs.id = run"
    "  WHERE (?1 IS NULL OR workflow = ?1) AND (?2 IS NULL OR run = ?2)"
    "    AND (coalesce(?3, ?4) IS NULL OR path = ?4 OR (task = ?4 AND ?3 IS NOT NULL)"
    "    OR (task = ?3 AND NOT EXISTS (SELECT 1 FROM json_each(?5) AS pair WHERE instr(',' ||"
    "      substr(path, length(task) + 2) || ',', ',' || pair.value || ',') = 0 AND NOT EXISTS"
    "      (SELECT 1 FROM json_each(attempts.params) AS own WHERE own.key || '=' || own.value = "
    "pair.value)))))"
    " SELECT id, run, number, peak_memory, task, path, params, state, message, reason, command, executor,"
    "  host, coalesce(exit_code, -1), started, seconds, cpu_seconds"
    " FROM matching WHERE run = last ORDER BY id";

static void clear_attempt_row(gpointer data)
{
    AttemptRow *attempt = data;
    char *strings[] = {attempt->task,    attempt->path,      attempt->params,  attempt->state,
                       attempt->message, attempt->reason,    attempt->command, attempt->executor,
                       attempt->host,    attempt->log_prefix};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
}

static AttemptRow read_attempt(const Query *row)
{
    return (AttemptRow){.id = query_get_int(row, 0),
                        .run = query_get_int(row, 1),
                        .number = query_get_int(row, 2),
                        .peak_memory = query_get_int(row, 3),
                        .task = g_strdup(query_get_text(row, 4)),
                        .path = g_strdup(query_get_text(row, 5)),
                        .params = g_strdup(query_get_text(row, 6)),
                        .state = g_strdup(query_get_text(row, 7)),
                        .message = g_strdup(query_get_text(row, 8)),
                        .reason = g_strdup(query_get_text(row, 9)),
                        .command = g_strdup(query_get_text(row, 10)),
                        .executor = g_strdup(query_get_text(row, 11)),
                        .host = g_strdup(query_get_text(row, 12)),
                        .exit_code = (int)query_get_int(row, 13),
                        .start_time = query_get_double(row, 14),
                        .seconds = query_get_double(row, 15),
                        .cpu_seconds = query_get_double(row, 16),
                        .log_prefix = project_format_log_prefix(query_get_int(row, 1), query_get_text(row, 5),
                                                                (int)query_get_int(row, 2))};
}

GArray *history_find_attempts(Db *db, const AttemptFilter *filter)
{
    g_autoptr(GString) pairs = g_string_new("[");
    for (const char *const *pair = filter->pairs; pair && *pair; pair++)
        if (**pair)
            json_append_string_item(pairs, *pair);
    g_string_append_c(pairs, ']');
    GArray *attempts = g_array_new(FALSE, FALSE, sizeof(AttemptRow));
    g_array_set_clear_func(attempts, clear_attempt_row);
    g_auto(Query) row = db_query(db, matching_sql, "sIsss", filter->workflow, filter->run, filter->task,
                                 filter->path, pairs->str);
    while (query_next(&row)) {
        AttemptRow attempt = read_attempt(&row);
        g_array_append_val(attempts, attempt);
    }
    return attempts;
}

int64_t history_get_last_attempted_run(Db *db, const char *workflow)
{
    return db_query_int(db,
                        "SELECT run FROM attempts JOIN runs ON runs.id = run"
                        " WHERE ?1 IS NULL OR workflow = ?1 ORDER BY attempts.id DESC",
                        "s", workflow);
}

char *history_get_log_prefix(Db *db, int64_t attempt)
{
    g_auto(Query) row = db_query(db, "SELECT run, path, number FROM attempts WHERE id = ?", "i", attempt);
    return query_next(&row) ? project_format_log_prefix(query_get_int(&row, 0), query_get_text(&row, 1),
                                                        (int)query_get_int(&row, 2))
                            : NULL;
}

GArray *history_find_result_attempts(Db *db, int64_t result)
{
    g_auto(Query) row =
        db_query(db, "SELECT run, path FROM attempts WHERE id = (SELECT attempt FROM results WHERE id = ?)",
                 "i", result);
    return query_next(&row) ? history_find_attempts(db, &(AttemptFilter){.run = query_get_int(&row, 0),
                                                                         .path = query_get_text(&row, 1)})
                            : NULL;
}

bool history_get_running_attempt_key(Db *db, int64_t run, const char *path, Digest *key)
{
    g_auto(Query) query = db_query(
        db,
        "SELECT action_key FROM attempts WHERE run = ? AND path = ? AND state = 'running' ORDER BY id DESC",
        "is", run, path);
    return query_next(&query) && query_get_digest(&query, 0, key);
}

bool history_is_attempt_running(Db *db, int64_t attempt)
{
    return db_query_int(db, "SELECT state = 'running' FROM attempts WHERE id = ?", "i", attempt);
}

json_t *history_get_attempt_summary(const Project *project, int64_t attempt)
{
    return json_from_row(db_query(project->db, SELECT_SUMMARIES " WHERE id = ?", "i", attempt));
}

json_t *history_list_attempt_summaries(const Project *project, int64_t run)
{
    return json_from_rows(db_query(project->db, SELECT_SUMMARIES " WHERE run = ? ORDER BY id", "i", run));
}

json_t *history_find_unresolved_failure(Db *db, const char *workflow, const char *path)
{
    return json_from_row(
        db_query(db,
                 "SELECT attempts.id AS id, run, number, coalesce(message, state) AS message, seconds,"
                 " project, surroundings FROM attempts JOIN runs ON runs.id = run"
                 " WHERE workflow = ?1 AND path = ?2 AND state = 'failed'"
                 " AND run > coalesce((SELECT since FROM latest WHERE workflow = ?1 AND path = ?2),"
                 "  (SELECT max(since) FROM former WHERE workflow = ?1 AND path = ?2), 0)"
                 " ORDER BY attempts.id DESC LIMIT 1",
                 "ss", workflow, path));
}

Query history_query_failures(Db *db, const char *workflow)
{
    return db_query(
        db,
        "SELECT path, message, coalesce(exit_code, -1), max(attempts.id), state"
        " FROM attempts JOIN runs ON runs.id = run"
        " WHERE workflow = ? AND path IN (SELECT path FROM attempts WHERE state IN ('failed', 'lost'))"
        " GROUP BY path HAVING state IN ('failed', 'lost')",
        "s", workflow);
}

bool history_next_failure(Query *cursor, FailureRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (FailureRow){query_get_text(cursor, 0), query_get_text(cursor, 1), (int)query_get_int(cursor, 2)};
    return true;
}

Query history_query_intervals(Db *db, int64_t run, double run_start_time, double run_duration)
{
    return db_query(db,
                    "SELECT executor, coalesce(slot, -id), task, path, state, started - ?2,"
                    " coalesce(seconds, max(?2 + ?3 - started, 0)) FROM attempts WHERE run = ?1"
                    " ORDER BY executor IS NULL, 1, 2, started",
                    "iff", run, run_start_time, run_duration);
}

bool history_next_interval(Query *cursor, IntervalRow *row)
{
    if (!query_next(cursor))
        return false;
    *row = (IntervalRow){.executor = query_get_text(cursor, 0),
                         .slot = query_get_int(cursor, 1),
                         .task = query_get_text(cursor, 2),
                         .path = query_get_text(cursor, 3),
                         .state = query_get_text(cursor, 4),
                         .start = query_get_double(cursor, 5),
                         .end = query_get_double(cursor, 5) + query_get_double(cursor, 6)};
    return true;
}

int64_t history_count_untraced_results(Db *db, const char *workflow)
{
    /* Most projects have no such attempt, and a scan is much cheaper than the join. */
    if (!db_query_int(db, "SELECT 1 FROM attempts WHERE coarse LIMIT 1", ""))
        return 0;
    return db_query_int(
        db,
        "SELECT count(*) FROM latest JOIN results ON results.id = latest.result"
        " JOIN attempts ON attempts.id = attempt WHERE workflow = ? AND since IS NOT NULL AND coarse",
        "s", workflow);
}
