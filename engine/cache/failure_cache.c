#include "engine/cache/failure_cache.h"

/* Limits are not part of an action, but with more time, memory or retries a trial may succeed. */
static Digest compute_failure_key(const Digest *key, const InstanceConfig *config)
{
    g_autoptr(GString) text = g_string_new_len((const char *)key, sizeof *key);
    g_string_append_printf(text, " %.17g %" G_GUINT64_FORMAT " %u %u", config->timeout, config->needs.memory,
                           config->needs.gpus, config->retries);
    for (uint32_t i = 0; i < config->retry_memory.count; i++)
        g_string_append_printf(text, " %" G_GUINT64_FORMAT, config->retry_memory.sizes[i]);
    return compute_digest(text->str, text->len);
}

void failure_cache_insert(Db *db, const Digest *key, const InstanceConfig *config, int64_t attempt)
{
    Digest failure_key = compute_failure_key(key, config);
    db_execute_statement(db, "INSERT OR REPLACE INTO trial_failures VALUES (?, ?)", "id", attempt,
                         &failure_key);
}

typedef struct {
    int64_t project_deps, system_deps;
    char *message;
} Failure;

static GArray *load_failures(Db *db, const Digest *failure_key, Arena *arena)
{
    GArray *failures = g_array_new(FALSE, FALSE, sizeof(Failure));
    g_auto(Query) query =
        db_query(db,
                 "SELECT project, surroundings, coalesce(message, '') FROM trial_failures"
                 " JOIN attempts ON id = attempt WHERE trial_failures.key = ? ORDER BY attempt DESC",
                 "d", failure_key);
    while (query_next(&query))
        g_array_append_val(failures, ((Failure){query_get_int(&query, 0), query_get_int(&query, 1),
                                                arena_strdup(arena, query_get_text(&query, 2))}));
    return failures;
}

static bool accept_result(const Result *result G_GNUC_UNUSED, void *user_data G_GNUC_UNUSED)
{
    return true;
}

char *failure_cache_lookup(ActionCache *cache, Db *db, uint32_t instance, const Digest *key,
                           const InstanceConfig *config)
{
    g_auto(Arena) arena = {0};
    Digest failure_key = compute_failure_key(key, config);
    g_autoptr(GArray) failures = load_failures(db, &failure_key, &arena);
    for (guint i = 0; i < failures->len; i++) {
        const Failure *failure = &g_array_index(failures, Failure, i);
        /* It is validated as a result without outputs, whose id is in no table. */
        Result result = {.id = INT64_MAX,
                         .key = *key,
                         .project_deps = failure->project_deps,
                         .system_deps = failure->system_deps,
                         .is_reusable = true};
        CacheLookup lookup = {.instance = instance,
                              .key = key,
                              .latest = &result,
                              .is_latest_only = true,
                              .satisfied_sets = &(SatisfiedSets){{0}},
                              .use_result = accept_result};
        if (action_cache_lookup(cache, &lookup, NULL))
            return g_strdup(failure->message);
    }
    return NULL;
}

GArray *failure_cache_list_current_attempts(Db *db, const char *workflow)
{
    return query_collect_ids(
        db_query(db,
                 "SELECT max(attempt) FROM trial_failures JOIN attempts ON attempts.id = attempt"
                 " JOIN runs ON runs.id = run WHERE workflow = ? GROUP BY path",
                 "s", workflow));
}
