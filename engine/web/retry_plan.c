#include "engine/web/retry_plan.h"

#include "engine/cache/project_opener.h"
#include "engine/history/run_queries.h"
#include "engine/scheduler/reason_text.h"
#include "engine/status/retry.h"

enum { MAX_INSPECTED_RUNS = 20 };

/* An acceptance is recorded as a run too, but says nothing of what the user wants to run. */
static json_t *load_last_request(const WebServer *server, const char *workflow)
{
    g_autoptr(Project) project = project_open(server->root, PROJECT_READ, NULL, NULL);
    json_auto_t *history = project ? history_list_runs(project, workflow, MAX_INSPECTED_RUNS, NULL) : NULL;
    size_t index = 0;
    json_t *run = NULL;
    json_array_foreach(json_object_get(history, "runs"), index, run)
        if (g_strcmp0(json_get_string_field(run, "status"), "accepted") != 0)
            return json_incref(json_object_get(run, "request"));
    return NULL;
}

/* The workflow may have been edited since the targets were given. */
static GStrv select_existing_targets(const Graph *graph, const char *const *targets)
{
    g_autoptr(GStrvBuilder) existing = g_strv_builder_new();
    g_autofree bool *matches = g_new0(bool, graph->count + 1);
    for (; *targets; targets++)
        if (graph_select_instances(graph, *targets, matches, NULL))
            g_strv_builder_add(existing, *targets);
    return g_strv_builder_end(existing);
}

static bool is_in_scope(const RetryPlan *plan, const Graph *graph, uint32_t instance)
{
    /* The instances that a run adds have other indexes in each graph. */
    if (!plan->scope || graph_get_task(graph, instance)->is_late)
        return graph->instances[instance].is_selected;
    return instance < plan->scope->graph->count && plan->scope->graph->instances[instance].is_selected;
}

static SharedGraph *expand_scope(const RetryPlan *plan, const RequestView *view, const char *path)
{
    if (!plan->recipes[0] && !plan->targets[0])
        return NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)plan->targets);
    g_strv_builder_add_many(builder, plan->targets[0] ? path : NULL, NULL);
    g_auto(GStrv) targets = g_strv_builder_end(builder);
    RunRequest request = {.sets = (const char *const *)view->table->shared_graph->overrides,
                          .recipes = (const char *const *)plan->recipes,
                          .targets = (const char *const *)targets};
    return shared_graph_new(NULL, view->draft->file, view->draft->text, &request, NULL, NULL);
}

bool retry_plan_init(RetryPlan *plan, ApiRequest *request, const RequestView *view, uint32_t instance,
                     GError **err)
{
    const Graph *graph = view->table->graph;
    const char *path = request_get_string(request, "instance");
    bool uses_given_targets = !json_get_boolean_field(request->body, "within_last_run");
    json_auto_t *last = uses_given_targets ? NULL : load_last_request(request->server, view->draft->name);
    const json_t *scope = json_object_get(last, "scope");
    g_autofree const char **targets =
        uses_given_targets ? request_get_string_list(request, "targets", err)
                           : json_array_to_strv(scope ? scope : json_object_get(last, "targets"));
    if (!targets)
        return false;
    g_autofree const char **recipes = json_array_to_strv(json_object_get(last, "recipes"));
    plan->targets = select_existing_targets(graph, targets);
    plan->recipes = g_strdupv((char **)recipes);
    plan->scope = recipes[0] ? expand_scope(plan, view, path) : NULL;
    if (plan->scope && is_in_scope(plan, graph, instance))
        return true;
    /* The last run had no recipes, or they no longer exist, or the instance is of another. */
    g_clear_pointer(&plan->scope, shared_graph_unref);
    g_strfreev(plan->recipes);
    plan->recipes = g_strdupv((char **)request->server->options->recipes);
    plan->scope = expand_scope(plan, view, path);
    return true;
}

void retry_plan_clear(RetryPlan *plan)
{
    g_strfreev(plan->recipes);
    g_strfreev(plan->targets);
    g_clear_pointer(&plan->scope, shared_graph_unref);
}

json_t *retry_plan_describe(const RetryPlan *plan, const StatusTable *table, uint32_t instance)
{
    const Graph *graph = table->graph;
    g_autofree bool *is_start = g_new0(bool, graph->count + 1);
    is_start[instance] = true;
    g_autofree bool *is_retried = retry_find_instances(table, is_start);
    g_autofree bool *is_needed = g_new0(bool, graph->count + 1);
    json_int_t dependant_count = 0;
    for (uint32_t i = graph->count; i-- > 0;) {
        bool is_target = i == instance || (is_retried[i] && is_in_scope(plan, graph, i));
        dependant_count += is_target && i != instance;
        IndexList deps = adjacency_get_neighbours(&graph->deps, i);
        for (uint32_t k = 0; (is_target || is_needed[i]) && k < deps.count; k++)
            is_needed[deps.items[k]] = true;
    }
    json_t *others = json_array();
    for (uint32_t position = 0; position < graph->workflow->task_count; position++) {
        uint32_t task = graph->workflow->order[position], first = NO_INDEX;
        json_int_t count = 0;
        for (uint32_t k = 0; k < graph->task_instances[task].count; k++) {
            uint32_t i = graph->task_instances[task].items[k];
            DisplayState state = table->entries[i].state;
            if (is_needed[i] && !is_retried[i] && (state == DISPLAY_WOULD_RUN || state == DISPLAY_MAY_RUN) &&
                count++ == 0)
                first = i;
        }
        if (count > 0)
            json_array_append_new(
                others, json_pack("{so sI so sb}", "task", json_from_string(graph->workflow->tasks[task].id),
                                  "count", count, "reason",
                                  json_from_string(
                                      reason_format(table->entries[first].reason, graph, table->strings)),
                                  "acceptable",
                                  task == graph->instances[instance].task &&
                                      table->reason_counts[task][REASON_OUTDATED] > 0));
    }
    return json_pack("{sI so}", "dependants", dependant_count, "others", others);
}
