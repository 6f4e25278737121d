#include "engine/history/run_queries.h"

#include "engine/cache/source_archive.h"
#include "engine/history/attempt_queries.h"

#define SELECT_RUNS \
    "SELECT id AS run, workflow, file, status, started, ended, host, version, git_commit AS 'commit'," \
    " git_branch AS branch, git_remote AS remote, git_dirty AS 'dirty?', git_prefix IS NOT NULL AS 'git?'," \
    " git_error, request AS 'request!', ran, cached, failed, skipped, pruned AS 'pruned?'," \
    " (SELECT json_group_array(name) FROM pins WHERE pins.run = runs.id) AS 'pins!' FROM runs"

int64_t history_get_recent_instance_count(Db *db, const char *workflow)
{
    return db_query_int(db,
                        "SELECT max(ran + cached) FROM (SELECT ran, cached FROM runs WHERE workflow = ? "
                        "ORDER BY id DESC LIMIT 4)",
                        "s", workflow);
}

int64_t history_get_last_run(Db *db, const char *workflow)
{
    return db_query_int(db, "SELECT id FROM runs WHERE ?1 IS NULL OR workflow = ?1 ORDER BY id DESC LIMIT 1",
                        "s", workflow);
}

int64_t history_find_run(const Project *project, const char *name, GError **err)
{
    Db *db = project->db;
    int64_t last_run = history_get_last_run(db, NULL);
    guint64 number = 0;
    int64_t run = g_ascii_string_to_unsigned(name, 10, 0, G_MAXINT64, &number, NULL)
                      ? db_query_int(db, "SELECT id FROM runs WHERE id = ?", "i", (int64_t)number)
                  : g_str_equal(name, "last")
                      ? last_run
                      : db_query_int(db, "SELECT run FROM pins WHERE name = ?", "s", name);
    if (run || !db_commit(db, err))
        return run;
    error_set(err, ERROR_INPUT, "there is no run '%s'%s", name,
              last_run == 0                              ? ": nothing has run in this directory"
              : number > 0 && number < (guint64)last_run ? ": `xpflow gc` has removed it"
                                                         : "; `xpflow runs` lists them");
    return 0;
}

/* The row of a killed run stays 'running' until another run cleans up after it. */
static json_t *detect_killed_run(const Project *project, json_t *run)
{
    if (g_strcmp0(json_get_string_field(run, "status"), "running") != 0)
        return run;
    if (!project_is_run_active(project->root, json_integer_value(json_object_get(run, "run"))))
        json_object_set_new(run, "status", json_string("killed"));
    return run;
}

json_t *history_list_runs(const Project *project, const char *workflow, int max_count, GError **err)
{
    json_t *runs = json_from_rows(
        db_query(project->db, SELECT_RUNS " WHERE ?1 IS NULL OR workflow = ?1 ORDER BY id DESC LIMIT ?2",
                 "sn", workflow, max_count));
    for (size_t i = 0; i < json_array_size(runs); i++)
        detect_killed_run(project, json_array_get(runs, i));
    return commit_and_return_json(json_pack("{so}", "runs", runs), project->db, err);
}

json_t *history_get_run_summary(const Project *project, int64_t run)
{
    return detect_killed_run(project,
                             json_from_row(db_query(project->db, SELECT_RUNS " WHERE id = ?", "i", run)));
}

json_t *history_get_run_params(const Project *project, int64_t run)
{
    g_auto(Query) query = db_query(project->db, "SELECT params FROM runs WHERE id = ?", "i", run);
    Digest digest;
    g_autoptr(GBytes) text = query_next(&query) && query_get_digest(&query, 0, &digest)
                                 ? source_archive_read_bytes(project->db, &digest)
                                 : NULL;
    json_t *params = text ? json_loadb(g_bytes_get_data(text, NULL), g_bytes_get_size(text), 0, NULL) : NULL;
    return params ? params : json_object();
}

json_t *history_get_run_details(const Project *project, int64_t run, GError **err)
{
    json_t *details = history_get_run_summary(project, run);
    if (!details)
        error_set(err, ERROR_INPUT, "there is no run %" G_GINT64_FORMAT, run);
    json_object_set_new(details, "params", history_get_run_params(project, run));
    json_object_set_new(details, "attempts", history_list_attempt_summaries(project, run));
    json_object_set_new(
        details, "accepted",
        json_from_rows(
            db_query(project->db,
                     "SELECT path, acceptances.reason, acceptances.note, acceptances.user FROM acceptances"
                     " JOIN results ON results.id = result JOIN attempts ON attempts.id = attempt"
                     " WHERE acceptances.run = ? ORDER BY result",
                     "i", run)));
    return commit_and_return_json(details, project->db, err);
}

bool history_read_run(Db *db, int64_t run, RunRow *row)
{
    g_auto(Query) query =
        db_query(db,
                 "SELECT workflow, file, request, folder, git_prefix, host, pid, started, ended,"
                 " status = 'running', definition, git_deleted"
                 " FROM runs WHERE id = ?",
                 "i", run);
    if (!query_next(&query))
        return false;
    *row = (RunRow){.workflow = g_strdup(query_get_text(&query, 0)),
                    .file = g_strdup(query_get_text(&query, 1)),
                    .request = g_strdup(query_get_text(&query, 2)),
                    .root = g_strdup(query_get_text(&query, 3)),
                    .git_prefix = g_strdup(query_get_text(&query, 4)),
                    .host = g_strdup(query_get_text(&query, 5)),
                    .pid = (int)query_get_int(&query, 6),
                    .start_time = query_get_double(&query, 7),
                    .end_time = query_get_double(&query, 8),
                    .is_unfinished = query_get_int(&query, 9)};
    row->has_definition = query_get_digest(&query, 10, &row->definition);
    row->has_deleted_files = query_get_digest(&query, 11, &row->deleted_files);
    return true;
}

Query history_query_run_sources(Db *db, int64_t run)
{
    return db_query(db, "SELECT path, digest FROM run_sources WHERE run = ?", "i", run);
}

bool history_next_run_source(Query *cursor, const char **path, Digest *digest)
{
    if (!query_next(cursor))
        return false;
    *path = query_get_text(cursor, 0);
    return query_get_digest(cursor, 1, digest);
}

void run_row_clear(RunRow *row)
{
    char *strings[] = {row->workflow, row->file, row->request, row->root, row->git_prefix, row->host};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
    *row = (RunRow){0};
}

double history_get_run_duration(Db *db, int64_t run, double now)
{
    g_auto(Query) query = db_query(
        db,
        "SELECT coalesce(ended, iif(status = 'running', nullif(?2, 0), NULL),"
        "  (SELECT max(started + coalesce(seconds, 0)) FROM attempts WHERE run = ?1), started) - started"
        " FROM runs WHERE id = ?1",
        "if", run, now);
    return query_next(&query) ? query_get_double(&query, 0) : 0;
}
