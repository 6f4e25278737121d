#include "engine/accept/accept.h"

#include "engine/accept/candidate.h"
#include "engine/history/attempt_queries.h"
#include "engine/scheduler/action_builder.h"
#include "engine/scheduler/output_sync.h"
#include "engine/scheduler/run.h"
#include "engine/workflow/graph_growth.h"
#include "executor/trace/paths.h"

typedef struct {
    Project *project;
    const Graph *graph;
    const AcceptOptions *options;
    DependencyValidator *validator;
    ActionCache *cache;
    RunRecorder *recorder;
    Run *dry_run;               /* a dry run, from before anything was accepted */
    const Result **results;     /* the current or accepted result of each instance; NULL if it has to run */
    GHashTable *latest;         /* by path */
    GArray *accepted_instances; /* instances */
    Arena arena;
    json_t *accepted;
    EnvironmentSet *environments;
} AcceptContext;

static void record_latest_result(const char *path, const Result *result, void *user)
{
    AcceptContext *context = user;
    g_hash_table_insert(context->latest, arena_strdup(&context->arena, path), (gpointer)result);
}

static const Result *add_result(AcceptContext *context, uint32_t instance, const Job *job,
                                const BuiltAction *built_action, const AcceptCandidate *candidate,
                                const char *reason)
{
    Db *db = context->project->db;
    g_autofree char *origins = built_action_format_origins(
        built_action, &(ActionContext){.graph = context->graph, .results = context->results});
    g_autofree char *action = run_recorder_format_action(context->recorder, &built_action->action);
    g_autofree Result *result = action_cache_insert(
        context->cache, instance,
        (NewResult){
            .key = built_action->key, .action = action, .origins = origins, .attempt_id = candidate->attempt},
        candidate->job_result);
    run_recorder_add_result(context->recorder, job, candidate->job_result, result);
    history_insert_acceptance(db, result->id, run_recorder_get_run_id(context->recorder), reason,
                              context->options->note);
    return result_copy(&context->arena, result);
}

static bool accept_instance(AcceptContext *context, uint32_t instance, const BuiltAction *built_action,
                            GError **err)
{
    const Graph *graph = context->graph;
    g_autofree char *path = graph_format_path(graph, instance);
    if (graph_get_config(graph, instance)->is_volatile)
        return fail(err, "%s cannot be accepted: caching is disabled for this task, so it always runs", path);
    g_autofree char *definition = normalize_path(context->project->root, ".", graph->workflow->file);
    Job job = {.action = &built_action->action,
               .runs_commands = graph_get_config(graph, instance)->runs_commands,
               .workflow_path = definition};
    g_auto(AcceptCandidate) candidate = {0};
    if (!accept_candidate_find(&candidate, context->project, &(InstanceRef){graph->workflow->name, path, 0},
                               &job, g_hash_table_lookup(context->latest, path),
                               context->options->prefers_previous, err))
        return false;
    g_autofree char *reason =
        candidate.failure_message
            ? g_strconcat("the task failed: ", candidate.failure_message, NULL)
            : g_strconcat("the result was outdated: ",
                          run_get_state(context->dry_run, instance) == INSTANCE_WOULD_RUN
                              ? run_format_reason(context->dry_run, instance)
                              : "the inputs changed",
                          NULL);
    context->results[instance] = add_result(context, instance, &job, built_action, &candidate, reason);
    g_array_append_val(context->accepted_instances, instance);
    json_array_append_new(context->accepted,
                          json_pack("{so so ss sI sb}", "instance", json_from_string(path), "reason",
                                    json_from_string(reason), "from",
                                    candidate.failure_message ? "failure" : "result", "made_in",
                                    (json_int_t)candidate.run, "coarse", candidate.job_result->is_untraced));
    return true;
}

/* Returns the first dependency of `instance` that has to run, or NONE. */
static uint32_t find_outdated_dependency(const AcceptContext *context, uint32_t instance)
{
    IndexList deps = adjacency_get_neighbours(&context->graph->deps, instance);
    for (uint32_t i = 0; i < deps.count; i++)
        if (!context->results[deps.items[i]])
            return deps.items[i];
    return NO_INDEX;
}

static bool has_stored_outputs(const Result *result, void *store)
{
    return result_is_stored(store, result);
}

/* Accepted dependencies change the key that the dry run computed, so the lookup is repeated. */
static const Result *find_current_result(AcceptContext *context, uint32_t instance,
                                         const BuiltAction *built_action)
{
    SatisfiedSets satisfied_sets = {0};
    return action_cache_lookup(context->cache,
                               &(CacheLookup){.instance = instance,
                                              .key = &built_action->key,
                                              .arena = &context->arena,
                                              .satisfied_sets = &satisfied_sets,
                                              .use_result = has_stored_outputs,
                                              .user_data = context->project->store},
                               NULL);
}

static bool resolve_instance(AcceptContext *context, uint32_t instance, bool is_selected, GError **err)
{
    const Graph *graph = context->graph;
    if (run_get_state(context->dry_run, instance) == INSTANCE_CACHED) {
        context->results[instance] = run_get_result(context->dry_run, instance);
        action_cache_register_result(context->cache, instance, context->results[instance]);
        return true;
    }
    if (graph_get_error(graph, instance) || graph_find_pending_param(graph, instance) != NO_INDEX) {
        g_autofree char *path = graph_format_path(graph, instance);
        return !is_selected ||
               fail(err, "%s cannot be accepted: %s", path, run_format_reason(context->dry_run, instance));
    }
    uint32_t dependency = find_outdated_dependency(context, instance);
    if (dependency != NO_INDEX) {
        g_autofree char *path = graph_format_path(graph, instance),
                        *dependency_path = graph_format_path(graph, dependency);
        return !is_selected || fail(err, "%s needs %s, which is not up to date; run or accept that too", path,
                                    dependency_path);
    }
    ActionContext action_context = {.graph = graph,
                                    .root = context->project->root,
                                    .results = context->results,
                                    .cache = context->cache,
                                    .store = context->project->store,
                                    .environments = context->environments};
    g_auto(BuiltAction) built_action = {0};
    if (!resolve_file_inputs(&built_action, &action_context, instance, context->validator, true, err) ||
        !build_action(&built_action, &action_context, instance, built_action_get_sources(&built_action), err))
        return false;
    context->results[instance] = find_current_result(context, instance, &built_action);
    return context->results[instance] || !is_selected ||
           accept_instance(context, instance, &built_action, err);
}

static void ignore_notice(void *user G_GNUC_UNUSED, const char *text G_GNUC_UNUSED)
{
}

static bool publish_accepted_result(const AcceptContext *context, uint32_t instance, GError **err)
{
    g_autofree char *path = graph_format_path(context->graph, instance);
    OutputSync outputs = {context->project, context->graph, run_recorder_get_run_id(context->recorder),
                          context->options->on_notice ? context->options->on_notice : ignore_notice,
                          context->options->user};
    return output_sync_publish(&outputs, instance, g_hash_table_lookup(context->latest, path),
                               context->results[instance], NULL, err);
}

static bool has_only_outdated_result(const AcceptContext *context, uint32_t instance)
{
    g_autofree char *path = graph_format_path(context->graph, instance);
    if (!g_hash_table_contains(context->latest, path) ||
        find_outdated_dependency(context, instance) != NO_INDEX)
        return false;
    json_auto_t *failure =
        history_find_unresolved_failure(context->project->db, context->graph->workflow->name, path);
    return !failure;
}

static bool accept_selected_instances(AcceptContext *context, const bool *selected, GError **err)
{
    const Graph *graph = context->graph;
    run_recorder_wait_for_git(context->recorder);
    results_load_latest(context->project->db, graph->workflow->name, &context->arena, record_latest_result,
                        context);
    for (uint32_t i = 0; i < graph->count; i++)
        if (graph->instances[i].is_selected &&
            !resolve_instance(context, i,
                              selected[i] &&
                                  (!context->options->skips_failures || has_only_outdated_result(context, i)),
                              err))
            return false;
    for (guint i = 0; i < context->accepted_instances->len; i++)
        if (!publish_accepted_result(context, g_array_index(context->accepted_instances, uint32_t, i), err))
            return false;
    return true;
}

json_t *accept_instances(Project *project, const Graph *graph, const AcceptOptions *options, GError **err)
{
    g_autoptr(Run) dry_run = run_new(project, graph, &(RunOptions){.is_dry_run = true});
    if (!run_execute(dry_run, err))
        return NULL;
    graph = run_get_graph(dry_run);
    g_autofree bool *selected = g_new0(bool, graph->count + 1);
    for (const char *const *target = options->request.targets; target && *target; target++)
        if (!graph_select_instances(graph, *target, selected, err))
            return NULL;
    RunRecorder *recorder = run_recorder_start(project, graph->workflow, &options->request, err);
    if (!recorder)
        return NULL;
    g_autoptr(DependencyValidator) validator = dependency_validator_new(project);
    g_autofree const Result **results = g_new0(const Result *, graph->count + 1);
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) accepted_instances = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    json_auto_t *accepted = json_array();
    g_autoptr(ActionCache) cache =
        action_cache_new(&(ActionCacheOptions){project, graph, results, validator, 0});
    g_autoptr(EnvironmentSet) environments = environment_set_new(project, graph->workflow, LOCK_UPDATE);
    environment_set_attach_recorder(environments, recorder);
    AcceptContext context = {project,  graph,    options,     validator, cache,
                             recorder, dry_run,  results,     latest,    accepted_instances,
                             {0},      accepted, environments};
    bool succeeded = accept_selected_instances(&context, selected, err);
    int64_t run = run_recorder_get_run_id(recorder);
    run_recorder_add_late_values(recorder, graph);
    run_recorder_finish(recorder, "accepted", &(RunTotals){.cached = accepted_instances->len});
    arena_clear(&context.arena);
    /* With nothing accepted there is nothing to record, so the run's row is never committed. */
    if (!succeeded || (accepted_instances->len > 0 && !project_save_state(project, err)))
        return NULL;
    return json_pack("{so sO}", "run", accepted_instances->len ? json_integer(run) : json_null(), "accepted",
                     accepted);
}
