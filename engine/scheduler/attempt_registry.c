#include "engine/scheduler/attempt_registry.h"

#include "engine/cache/killed_runs.h"

#include <unistd.h>

/* An instance whose action another run is executing. */
typedef struct {
    uint32_t instance;
    int64_t lock_offset;
} BlockedInstance;

struct AttemptRegistry {
    const RunContext *context;
    GHashTable *running;        /* action key to ActiveAttempt */
    GHashTable *completed_keys; /* of successful attempts */
    GHashTable *writers;        /* a project path, to 1 + the instance that last overwrote it */
    GHashTable *seen_results;   /* an instance, to the newest result that it was looked up again for */
    GArray *modified_producers, *blocked;
    bool has_reported_write_conflict;
};

AttemptRegistry *attempt_registry_new(const RunContext *context)
{
    AttemptRegistry *registry = g_new(AttemptRegistry, 1);
    *registry = (AttemptRegistry){.context = context,
                                  .running = g_hash_table_new(digest_hash_key, digest_key_equal),
                                  .completed_keys = g_hash_table_new(digest_hash_key, digest_key_equal),
                                  .writers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                  .seen_results = g_hash_table_new(NULL, NULL),
                                  .blocked = g_array_new(FALSE, FALSE, sizeof(BlockedInstance)),
                                  .modified_producers = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    return registry;
}

void attempt_registry_free(AttemptRegistry *registry)
{
    g_hash_table_unref(registry->running);
    g_hash_table_unref(registry->completed_keys);
    g_hash_table_unref(registry->writers);
    g_array_unref(registry->modified_producers);
    g_hash_table_unref(registry->seen_results);
    g_array_unref(registry->blocked);
    g_free(registry);
}

/* Sets `*blocker` to a running instance, which is the conflicting one if there is such a one. */
static bool find_side_output_conflict(const AttemptRegistry *registry, uint32_t instance, uint32_t *blocker)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, registry->running);
    for (const ActiveAttempt *other = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&other);) {
        *blocker = other->start.instance;
        if (action_cache_has_conflict(registry->context->cache, instance, *blocker))
            return true;
    }
    return false;
}

static void block_instance(AttemptRegistry *registry, uint32_t instance, int64_t lock_offset)
{
    const RunContext *context = registry->context;
    g_array_append_val(registry->blocked, ((BlockedInstance){instance, lock_offset}));
    g_autofree char *path = graph_format_path(context->graph, instance);
    g_autofree char *text =
        g_strdup_printf("%s waits for another workflow's run, which is executing the same action", path);
    if (registry->blocked->len == 1)
        context->outputs.on_notice(context->outputs.user, text);
}

/* True once for each result that another run has added, perhaps since the instance was looked up. */
static bool has_unseen_result(AttemptRegistry *registry, uint32_t instance, const Digest *key)
{
    const RunContext *context = registry->context;
    gpointer newest = GSIZE_TO_POINTER(results_find_newest_of_other_run(
        context->project->db, key, action_cache_get_initial_result_id(context->cache), context->outputs.run));
    if (!newest || g_hash_table_lookup(registry->seen_results, GUINT_TO_POINTER(instance)) == newest)
        return false;
    g_hash_table_insert(registry->seen_results, GUINT_TO_POINTER(instance), newest);
    return true;
}

/* The lock also protects the action's work directory. Sets `event` if it returns false. */
static bool lock_action(AttemptRegistry *registry, const ActiveAttempt *attempt, SchedulerEvent *event)
{
    const Project *project = registry->context->project;
    const Digest *key = &attempt->job.key;
    int64_t offset = lock_file_get_digest_offset(key);

    g_autofree char *work_directory = action_format_work_directory(key);
    if (faccessat(project->root_fd, work_directory, F_OK, 0) == 0)
        clean_up_killed_runs(project, registry->context->outputs.run);
    bool is_locked = lock_file_try_acquire(project->lock_fd, offset, LOCK_EXCLUSIVE);
    if (is_locked && !has_unseen_result(registry, event->instance, key))
        return true;
    if (is_locked)
        lock_file_release(project->lock_fd, offset);
    else
        block_instance(registry, event->instance, offset);
    event->blocker = is_locked ? NO_INSTANCE : OTHER_RUN_INSTANCE;
    event->is_duplicate = true;
    dependency_validator_clear_cache(registry->context->validator);
    return false;
}

/* The result need not be committed yet: the other runs cannot read the index until it is. */
static void unlock_action(const AttemptRegistry *registry, const ActiveAttempt *attempt)
{
    lock_file_release(registry->context->project->lock_fd, lock_file_get_digest_offset(&attempt->job.key));
}

uint32_t attempt_registry_pop_unblocked(AttemptRegistry *registry, bool is_halted)
{
    for (guint i = 0; i < registry->blocked->len; i++) {
        BlockedInstance blocked = g_array_index(registry->blocked, BlockedInstance, i);
        if (is_halted || !lock_file_is_held(registry->context->project->lock_fd, blocked.lock_offset, 1)) {
            g_array_remove_index_fast(registry->blocked, i);
            dependency_validator_clear_cache(registry->context->validator);
            return blocked.instance;
        }
    }
    return NO_INSTANCE;
}

bool attempt_registry_admit(AttemptRegistry *registry, ActiveAttempt *attempt, bool was_deferred,
                            SchedulerEvent *event, GError **err)
{
    uint32_t instance = attempt->start.instance;
    /* Two instances with one action run once: the second waits, and is then looked up again. */
    const ActiveAttempt *duplicate = g_hash_table_lookup(registry->running, &attempt->job.key);
    *event = (SchedulerEvent){
        .kind = SCHEDULER_ATTEMPT_DEFERRED,
        .instance = instance,
        .blocker = duplicate ? duplicate->start.instance : NO_INSTANCE,
        .is_duplicate = duplicate || (!was_deferred &&
                                      g_hash_table_contains(registry->completed_keys, &attempt->job.key))};
    if (event->is_duplicate || find_side_output_conflict(registry, instance, &event->blocker) ||
        !lock_action(registry, attempt, event))
        return false;
    AttemptStartStatus permission =
        action_cache_start_attempt(registry->context->cache, instance, &attempt->snapshot, err);
    if (permission == ATTEMPT_MAY_START) {
        attempt->job.write_observer = attempt_writes_get_observer(attempt->snapshot.writes);
        g_hash_table_insert(registry->running, &attempt->job.key, attempt);
        return true;
    }
    unlock_action(registry, attempt);
    if (permission != ATTEMPT_MUST_WAIT)
        event->kind =
            permission == ATTEMPT_CANNOT_START ? SCHEDULER_INSTANCE_FAILED : SCHEDULER_INSTANCE_SKIPPED;
    return false;
}

/* Instances of one task run in no particular order, and often at once. */
static char *detect_write_conflict(AttemptRegistry *registry, uint32_t instance,
                                   const GPtrArray *overwritten_paths)
{
    const Graph *graph = registry->context->graph;
    for (guint i = 0;
         overwritten_paths && i < overwritten_paths->len && !registry->has_reported_write_conflict; i++) {
        const char *path = overwritten_paths->pdata[i];
        uint32_t other = GPOINTER_TO_UINT(g_hash_table_lookup(registry->writers, path)) - 1;
        g_hash_table_insert(registry->writers, g_strdup(path), GUINT_TO_POINTER(instance + 1));
        if (other == NO_INSTANCE || other == instance ||
            graph_get_task(graph, other) != graph_get_task(graph, instance))
            continue;
        registry->has_reported_write_conflict = true;
        g_autofree char *first = graph_format_path(graph, other),
                        *second = graph_format_path(graph, instance);
        return g_strdup_printf("%s and %s both write %s, so each can overwrite the other's; make it an "
                               "output, or put the params in its name",
                               first, second, path);
    }
    return NULL;
}

char *attempt_registry_remove(AttemptRegistry *registry, const ActiveAttempt *attempt, const Result *result)
{
    g_hash_table_remove(registry->running, &attempt->job.key);
    unlock_action(registry, attempt);
    if (result)
        g_hash_table_add(registry->completed_keys, (gpointer)&result->key);
    for (size_t i = 0;
         attempt->job_result->task_modified_input && i < attempt->built_action.action.file_count; i++)
        if (attempt->built_action.producers[i] != NO_INDEX)
            g_array_append_val(registry->modified_producers, attempt->built_action.producers[i]);
    return detect_write_conflict(registry, attempt->start.instance, attempt->job_result->overwritten_paths);
}

GList *attempt_registry_list_running(const AttemptRegistry *registry)
{
    return g_hash_table_get_values(registry->running);
}

const GArray *attempt_registry_get_modified_producers(const AttemptRegistry *registry)
{
    return registry->modified_producers;
}
