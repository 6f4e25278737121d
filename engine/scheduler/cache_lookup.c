#include "engine/scheduler/cache_lookup.h"

#include "engine/cache/action_diff.h"
#include "engine/cache/failure_cache.h"
#include "engine/scheduler/checkpoints.h"
#include "engine/scheduler/remote_lookup.h"
#include "support/files.h"

#include <fcntl.h>

typedef struct {
    const RunContext *context;
    KeyPrefetch *prefetch;
    Arena *arena;
    Lookup *lookup;
    BuiltAction built_action;
    GString *directory;
    SatisfiedSets satisfied_sets;
    uint32_t base_task; /* whose directory `base` is; opened only for a task with many instances */
    BaseDirectory base;
} BatchState;

LookupBatch *lookup_batch_new(uint32_t count)
{
    LookupBatch *batch = g_malloc0(sizeof *batch + count * sizeof *batch->lookups);
    batch->count = count;
    return batch;
}

void lookup_batch_free(LookupBatch *batch)
{
    arena_clear(&batch->arena);
    g_free(batch);
}

/* The instance list of a late task belongs to the run's own thread. */
static bool is_task_large(const Graph *graph, uint32_t task, uint32_t threshold)
{
    return (graph->workflow->tasks[task].is_late ? graph->count : graph->task_instances[task].count) >=
           threshold;
}

static bool is_published(BatchState *state, uint32_t instance, const Result *result)
{
    const Graph *graph = state->context->graph;
    GString *directory = g_string_truncate(state->directory, 0);
    append_output_directory(graph, instance, directory);
    uint32_t task = graph->instances[instance].task;
    if (task != state->base_task) {
        fd_clear(&state->base.fd);
        state->base_task = task;
        g_autofree char *parent = is_task_large(graph, task, state->context->large_graph_threshold)
                                      ? g_path_get_dirname(directory->str)
                                      : NULL;
        int fd = parent ? openat(state->context->project->root_fd, parent, O_PATH | O_CLOEXEC) : -1;
        state->base = fd >= 0 ? (BaseDirectory){fd, strlen(parent) + 1} : (BaseDirectory){.fd = AT_FDCWD};
    }
    return publish_is_intact(state->context->project, state->base, directory->str, result);
}

/* False if the outputs are neither published nor stored. */
static bool reuse_result(const Result *result, void *user)
{
    BatchState *state = user;
    const RunContext *context = state->context;
    Lookup *lookup = state->lookup;
    uint32_t instance = lookup->request.instance;
    const Result *latest = lookup->request.published;
    bool should_publish = graph_get_task(context->graph, instance)->publish;
    bool is_present = should_publish ? is_published(state, instance, result)
                                     : result_is_stored(context->project->store, result);
    if (!is_present && !should_publish)
        is_present = accept_deferred_result(context, result);
    if (!is_present && result->id < FIRST_TRANSIENT_ID && !result_is_stored(context->project->store, result))
        return false;
    bool is_current =
        is_present && result == latest && latest->is_current && latest->is_published == should_publish;
    if (!is_current && context->record &&
        !output_sync_publish(&context->outputs, instance, latest, result, NULL, &lookup->error) &&
        g_error_matches(lookup->error, XPFLOW_ERROR, ERROR_TRANSIENT)) {
        g_clear_error(&lookup->error);
        return false;
    }
    lookup->result = result;
    lookup->reason = is_present ? REASON_UP_TO_DATE : context->record ? REASON_RESTORED : REASON_RESTORABLE;
    return true;
}

static CacheLookup build_cache_lookup(BatchState *state, const Digest *key, bool latest_only)
{
    return (CacheLookup){.instance = state->lookup->request.instance,
                         .key = key,
                         .latest = state->lookup->request.published,
                         .is_latest_only = latest_only,
                         .arena = state->arena,
                         .satisfied_sets = &state->satisfied_sets,
                         .use_result = reuse_result,
                         .user_data = state,
                         .changed_path = &state->lookup->changed_path};
}

static bool find_result(BatchState *state, const Digest *key, bool latest_only, char **changes)
{
    CacheLookup lookup = build_cache_lookup(state, key, latest_only);
    return action_cache_lookup(state->context->cache, &lookup, changes);
}

/* On a miss, adds what differs from the closest entry to the explanation. */
static bool find_remote_result(BatchState *state, bool only_replacements)
{
    Lookup *lookup = state->lookup;
    g_autofree char *reason = NULL, *changed_path = NULL;
    RemoteLookup remote = {state->context, &state->built_action,
                           build_cache_lookup(state, &state->built_action.key, true), only_replacements};
    remote.local.changed_path = &changed_path;
    if (remote_lookup_find_result(&remote, only_replacements ? NULL : &reason)) {
        g_clear_pointer(&lookup->detail, g_free);
        g_clear_pointer(&lookup->changed_path, g_free);
        lookup->reason = state->context->record ? REASON_PULLED : REASON_PULLABLE;
        return true;
    }
    if (!reason || (lookup->detail && g_str_has_suffix(reason, lookup->detail)))
        return false;
    g_autofree char *local_changes = lookup->detail;
    lookup->detail =
        local_changes ? g_strconcat(local_changes, "; ", reason, NULL) : g_steal_pointer(&reason);
    lookup->changed_path = lookup->changed_path ? lookup->changed_path : g_steal_pointer(&changed_path);
    lookup->reason = REASON_OUTDATED;
    return false;
}

static void explain_miss(const BatchState *state, Lookup *lookup)
{
    Db *db = state->context->project->db;
    const Result *latest = lookup->request.published;
    if (latest && !digest_equal(&latest->key, &state->built_action.key)) {
        g_autofree char *previous_action = results_get_action(db, latest->id);
        g_autofree char *current_action = action_format_json(&state->built_action.action);
        g_free(lookup->detail);
        g_clear_pointer(&lookup->changed_path, g_free);
        lookup->detail = describe_action_diff(previous_action, current_action, &lookup->changed_path);
    } else if (latest && !lookup->detail) {
        lookup->detail = results_get_uncacheable_reason(db, latest->id);
    }
    lookup->reason = lookup->detail ? REASON_OUTDATED : REASON_NO_RESULT;
}

static void explain_checkpoint(const BatchState *state, Lookup *lookup)
{
    g_autofree char *text =
        describe_resumable_checkpoint(state->context, lookup->request.instance, &state->built_action.key);
    if (!text)
        return;
    g_autofree char *changes = lookup->detail;
    lookup->detail = changes ? g_strconcat(changes, "; ", text, NULL) : g_steal_pointer(&text);
    lookup->reason = REASON_RESUMABLE;
}

/* Sets `lookup->detail` if the instance is of a trial, and has failed with the same action and dependencies.
 */
static bool find_trial_failure(const BatchState *state, Lookup *lookup)
{
    const RunContext *context = state->context;
    uint32_t instance = lookup->request.instance;
    if (!graph_get_task(context->graph, instance)->is_trial || lookup->request.has_dirty_upstream ||
        lookup->error)
        return false;
    g_autofree char *message =
        failure_cache_lookup(context->cache, context->project->db, instance, &state->built_action.key,
                             graph_get_config(context->graph, instance));
    if (!message)
        return false;
    g_free(lookup->detail);
    g_clear_pointer(&lookup->changed_path, g_free);
    lookup->detail = g_strconcat(message, " (recorded earlier; --force tries it again)", NULL);
    lookup->reason = REASON_ERROR;
    return true;
}

static LookupStatus defer_lookup(Lookup *lookup)
{
    g_free(lookup->detail);
    g_free(lookup->changed_path);
    *lookup = (Lookup){.request = lookup->request};
    return LOOKUP_WOULD_BLOCK;
}

/* `uses_remote_cache` is false for an instance that has to run whatever the remote cache has. */
static LookupStatus handle_miss(BatchState *state, Lookup *lookup, bool uses_remote_cache)
{
    const RunContext *context = state->context;
    const BuiltAction *built_action = &state->built_action;
    bool needs_inputs = context->record && has_remote_inputs(context, built_action);
    if ((uses_remote_cache || needs_inputs) && !lookup->request.may_block && !lookup->error)
        return defer_lookup(lookup);
    if (uses_remote_cache && find_remote_result(state, false))
        return LOOKUP_HIT;
    if (needs_inputs && !lookup->error && !fetch_action_inputs(context, built_action, &lookup->error)) {
        if (lookup->error->code == ERROR_TRANSIENT ||
            remote_cache_get_state(context->remote->remote)->is_cancelled)
            g_clear_error(&lookup->error);
        return LOOKUP_CANCELLED;
    }
    if (context->remote->options->is_pull)
        return LOOKUP_UNAVAILABLE;
    if (!context->record && built_action->action.has_checkpoint)
        explain_checkpoint(state, lookup);
    if (context->record && !lookup->error)
        lookup->sources = g_bytes_new(built_action->sources->data, built_action->sources->len);
    return LOOKUP_MISS;
}

static bool is_remote_result_possible(const RunContext *context, const Action *action)
{
    return context->remote->options->should_read && action->outputs.count > 0;
}

/* A pull takes a forced push's result in place of the local one. */
static bool find_replacement(BatchState *state)
{
    const RunContext *context = state->context;
    return context->remote->options->is_pull &&
           is_remote_result_possible(context, &state->built_action.action) && !context->was_index_empty &&
           find_remote_result(state, true);
}

static LookupStatus look_up_instance(BatchState *state, Lookup *lookup)
{
    const RunContext *context = state->context;
    const LookupRequest *request = &lookup->request;
    BuiltAction *built_action = &state->built_action;
    bool is_forced = run_context_is_forced(context, request->instance);
    bool is_volatile = graph_get_config(context->graph, request->instance)->is_volatile;
    bool is_first_lookup = !request->was_attempted && !request->was_deferred;
    bool is_pull = context->remote->options->is_pull;
    if (is_pull && !request->may_block)
        return LOOKUP_WOULD_BLOCK;
    const Digest *prefetched_key = is_first_lookup && !is_forced && !is_volatile && !is_pull
                                       ? key_prefetch_get_key(state->prefetch, request->instance)
                                       : NULL;
    if (prefetched_key && find_result(state, prefetched_key, true, NULL))
        return LOOKUP_HIT;
    if (!compute_instance_key(built_action, &context->action_context, request->instance, context->validator,
                              !request->has_dirty_upstream, &lookup->error))
        return LOOKUP_ERROR;
    bool latest_only = context->was_index_empty && is_first_lookup;
    if (is_forced || is_volatile) {
        /* The result that is being replaced is published first, so that it stays if the attempt fails. */
        if (!request->may_block && context->record && has_remote_inputs(context, built_action))
            return LOOKUP_WOULD_BLOCK;
        if (!is_volatile && !request->was_attempted)
            find_result(state, &built_action->key, latest_only, NULL);
        lookup->reason = is_forced ? REASON_FORCED : REASON_CACHE_DISABLED;
        return handle_miss(state, lookup, false);
    }
    if (find_replacement(state) || find_result(state, &built_action->key, latest_only, &lookup->detail))
        return LOOKUP_HIT;
    if (find_trial_failure(state, lookup))
        return LOOKUP_FAILED_BEFORE;
    explain_miss(state, lookup);
    return handle_miss(state, lookup,
                       !request->was_attempted && is_remote_result_possible(context, &built_action->action));
}

void lookup_batch_execute(LookupBatch *batch, const RunContext *context, KeyPrefetch *prefetch)
{
    BatchState state = {.context = context,
                        .prefetch = prefetch,
                        .arena = &batch->arena,
                        .directory = g_string_new(NULL),
                        .base_task = NO_INDEX,
                        .base.fd = AT_FDCWD};
    for (Lookup *lookup = batch->lookups; lookup < batch->lookups + batch->count; lookup++) {
        state.lookup = lookup;
        if (lookup->request.is_prediction)
            key_prefetch_predict(prefetch, lookup->request.instance);
        else
            lookup->status = look_up_instance(&state, lookup);
        if (lookup->error)
            lookup->status = LOOKUP_ERROR;
    }
    fd_clear(&state.base.fd);
    built_action_clear(&state.built_action);
    g_string_free(state.directory, TRUE);
}
