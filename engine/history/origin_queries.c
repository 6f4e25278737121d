#include "engine/history/origin_queries.h"

static json_t *load_pulled_origin(Db *db, int64_t result)
{
    g_auto(Query) row = db_query(db, "SELECT origin FROM pulled_results WHERE result = ?", "i", result);
    return query_next(&row) ? json_loads(query_get_text(&row, 0), 0, NULL) : NULL;
}

json_t *history_get_origin(Db *db, int64_t result)
{
    json_t *origin = load_pulled_origin(db, result);
    if (origin)
        return origin;
    return json_from_row(
        db_query(db,
                 "SELECT user, attempts.host AS host, git_commit AS 'commit',"
                 " git_branch AS branch, git_remote AS remote, git_dirty AS 'dirty?', version,"
                 " attempts.started AS started, attempts.seconds AS seconds, cpu_seconds,"
                 " peak_memory FROM results JOIN attempts ON attempts.id = attempt"
                 " JOIN runs ON runs.id = run WHERE results.id = ?",
                 "i", result));
}

void history_add_origin(Db *db, int64_t result, json_t *summary)
{
    json_auto_t *origin = history_get_origin(db, result);
    for (const char *const *key =
             (const char *const[]){"user", "host", "started", "seconds", "cpu_seconds", "peak_memory", NULL};
         *key; key++)
        json_object_set(summary, *key, json_object_get(origin, *key));
    json_object_set(summary, "origin", json_object_get(origin, "cache") ? origin : json_null());
}

ResultTraits history_get_result_traits(Db *db, int64_t result)
{
    g_auto(Query) row = db_query(db,
                                 "SELECT EXISTS (SELECT 1 FROM acceptances WHERE result = ?1),"
                                 " (SELECT restated FROM pulled_results WHERE result = ?1), coarse"
                                 " FROM results JOIN attempts ON attempts.id = attempt WHERE results.id = ?1",
                                 "i", result);
    return query_next(&row)
               ? (ResultTraits){query_get_int(&row, 0), query_get_int(&row, 1), query_get_int(&row, 2)}
               : (ResultTraits){0};
}
