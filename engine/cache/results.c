#include "engine/cache/results.h"

Result *result_copy(Arena *arena, const Result *result)
{
    return arena_copy(arena, result, sizeof *result + result->outputs_size);
}

bool result_find_output(const Result *result, const char *file, Entry *output)
{
    if (!result || !file)
        return false;
    size_t length = strlen(file) - g_str_has_suffix(file, "/");
    for (EntryReader reader = result_read_outputs(result); entry_reader_next(&reader, output);)
        if (output->tag == ENTRY_DEFAULT && strncmp(output->path, file, length) == 0 && !output->path[length])
            return true;
    return false;
}

bool result_is_stored(const Store *store, const Result *result)
{
    Entry output;
    for (EntryReader reader = result_read_outputs(result); entry_reader_next(&reader, &output);)
        if (!store_has_content(store, &output.content))
            return false;
    return true;
}

/* The columns are: id, key, outputs, project, surroundings, seconds, reusable. */
static Result *read_result(const Query *query, Arena *arena)
{
    size_t size = 0;
    const void *outputs = query_get_blob(query, 2, &size);
    Result *result = arena_alloc(arena, sizeof *result + size);
    result->id = query_get_int(query, 0);
    query_get_digest(query, 1, &result->key);
    result->project_deps = query_get_int(query, 3);
    result->system_deps = query_get_int(query, 4);
    result->seconds = (float)query_get_double(query, 5);
    result->is_reusable = query_get_int(query, 6);
    result->outputs_size = (uint32_t)size;
    if (size)
        memcpy(result->outputs, outputs, size);
    return result;
}

const Result *results_load_by_id(Db *db, int64_t id, Arena *arena)
{
    g_auto(Query) query = db_query(
        db, "SELECT id, key, outputs, project, surroundings, seconds, reusable FROM results WHERE id = ?",
        "i", id);
    return query_next(&query) ? read_result(&query, arena) : NULL;
}

int64_t results_get_latest_id(Db *db, const char *workflow, const char *path)
{
    return db_query_int(db, "SELECT result FROM latest WHERE workflow = ? AND path = ?", "ss", workflow,
                        path);
}

GPtrArray *results_find_reusable(Db *db, const Digest *key, Arena *arena)
{
    GPtrArray *results = g_ptr_array_new();
    g_auto(Query) query =
        db_query(db,
                 "SELECT id, key, outputs, project, surroundings, seconds, reusable FROM results"
                 " WHERE key = ? AND reusable ORDER BY id DESC",
                 "d", key);
    while (query_next(&query))
        g_ptr_array_add(results, read_result(&query, arena));
    return results;
}

const Result *results_find_invalidated(Db *db, const char *workflow, const char *path,
                                       int64_t after_result_id, Arena *arena)
{
    g_auto(Query) query =
        db_query(db,
                 "SELECT results.id, key, outputs, results.project, results.surroundings,"
                 " results.seconds, reusable FROM results JOIN attempts ON attempts.id = attempt"
                 " JOIN runs ON runs.id = run WHERE results.id > ?1 AND state = 'disturbed'"
                 " AND workflow = ?2 AND path = ?3 AND run >= coalesce((SELECT since FROM latest"
                 " WHERE workflow = ?2 AND path = ?3), 0) ORDER BY results.id DESC LIMIT 1",
                 "iss", after_result_id, workflow, path);
    return query_next(&query) ? read_result(&query, arena) : NULL;
}

Result *result_new(const NewResult *new_result, int64_t id)
{
    size_t size = 0;
    const void *outputs = g_bytes_get_data(new_result->outputs, &size);
    Result *result = g_malloc(sizeof *result + size);
    *result = (Result){.id = id,
                       .key = new_result->key,
                       .project_deps = new_result->project_deps,
                       .system_deps = new_result->system_deps,
                       .seconds = (float)new_result->seconds,
                       .is_reusable = !new_result->uncacheable_reason,
                       .outputs_size = (uint32_t)size};
    if (size)
        memcpy(result->outputs, outputs, size);
    return result;
}

Result *results_insert_row(Db *db, const NewResult *new_result)
{
    Result *result = result_new(new_result, 0);
    result->id = db_execute_statement(
        db,
        "INSERT INTO results (key, outputs, project, surroundings, seconds, reusable, note, attempt,"
        " origins, action) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "dbIIfnsiss", &new_result->key, result->outputs, (size_t)result->outputs_size,
        new_result->project_deps, new_result->system_deps, new_result->seconds, result->is_reusable,
        new_result->uncacheable_reason, new_result->attempt_id, new_result->origins, new_result->action);
    return result;
}

int64_t results_find_newest_of_other_run(Db *db, const Digest *key, int64_t after_result_id, int64_t run_id)
{
    return db_query_int(
        db,
        "SELECT results.id FROM results LEFT JOIN attempts ON attempts.id = attempt WHERE key = ?"
        " AND results.id > ? AND reusable AND run IS NOT ? ORDER BY results.id DESC",
        "dii", key, after_result_id, run_id);
}

void results_invalidate_key(Db *db, const Digest *key, const char *reason)
{
    db_execute_statement(db, "UPDATE results SET reusable = 0, note = ? WHERE key = ? AND reusable", "sd",
                         reason, key);
}

static char *read_single_text(Query query)
{
    char *text = query_next(&query) ? g_strdup(query_get_text(&query, 0)) : NULL;
    query_close(&query);
    return text;
}

char *results_get_action(Db *db, int64_t id)
{
    return read_single_text(db_query(db, "SELECT action FROM results WHERE id = ?", "i", id));
}

char *results_get_uncacheable_reason(Db *db, int64_t id)
{
    return read_single_text(db_query(db, "SELECT note FROM results WHERE id = ?", "i", id));
}

void results_load_latest(Db *db, const char *workflow, Arena *arena, LatestResultCallback *callback,
                         void *user_data)
{
    results_load_latest_range(db, workflow, (PathRange){"", NULL}, arena, callback, user_data);
}

void results_load_latest_range(Db *db, const char *workflow, PathRange range, Arena *arena,
                               LatestResultCallback *callback, void *user_data)
{
#define LATEST_ROWS \
    "SELECT result, key, outputs, project, surroundings, seconds, reusable, since, published, path" \
    " FROM latest WHERE workflow = ? AND path >= ?"
    g_auto(Query) query =
        range.end ? db_query(db, LATEST_ROWS " AND path < ?", "sss", workflow, range.first, range.end)
                  : db_query(db, LATEST_ROWS, "ss", workflow, range.first);
    while (query_next(&query)) {
        Result *result = read_result(&query, arena);
        result->is_current = query_get_int(&query, 7);
        result->is_published = query_get_int(&query, 8);
        const char *path = query_get_text(&query, 9);
        if (path)
            callback(path, result, user_data);
    }
}

bool results_has_latest(Db *db, const char *workflow, const char *path)
{
    return db_query_int(db, "SELECT 1 FROM latest WHERE workflow = ? AND path = ?", "ss", workflow, path);
}

static void append_history(Db *db, const InstanceRef *instance)
{
    db_execute_statement(db,
                         "INSERT INTO former SELECT workflow, path, result, since, ?3 FROM latest"
                         " WHERE workflow = ?1 AND path = ?2 AND since < ?3",
                         "ssi", instance->workflow, instance->path, instance->run_id);
}

void results_set_latest(Db *db, const InstanceRef *instance, const Result *previous_result,
                        const Result *result, bool is_published)
{
    if (previous_result)
        append_history(db, instance);
    db_execute_statement(db, "INSERT OR REPLACE INTO latest VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                         "ssidbIIfnin", instance->workflow, instance->path, result->id, &result->key,
                         result->outputs, (size_t)result->outputs_size, result->project_deps,
                         result->system_deps, (double)result->seconds, result->is_reusable, instance->run_id,
                         is_published);
}

void results_unset_latest(Db *db, const InstanceRef *instance, bool is_deleted)
{
    append_history(db, instance);
    if (is_deleted)
        db_execute_statement(db, "DELETE FROM latest WHERE workflow = ? AND path = ?", "ss",
                             instance->workflow, instance->path);
    else
        db_execute_statement(db,
                             "UPDATE latest SET since = NULL, published = 0 WHERE workflow = ? AND path = ?",
                             "ss", instance->workflow, instance->path);
}
