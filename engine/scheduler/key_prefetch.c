#include "engine/scheduler/key_prefetch.h"

#include "engine/history/run_queries.h"
#include "engine/workflow/graph_growth.h"

/* A gather is wide if it depends on at least one in this many of the graph's instances. */
enum { WIDE_GATHER_RATIO = 8, LARGE_GRAPH_INSTANCES = 500 };

struct KeyPrefetch {
    const RunContext *context;
    Digest *keys;
    uint32_t expected_count; /* of instances */
    uint32_t first, end;     /* the instances that `thread` visits */
    GThread *thread;
    gint should_stop;
};

static bool is_ready(const RunContext *context, uint32_t instance)
{
    const Graph *graph = context->graph;
    IndexList deps = adjacency_get_neighbours(&graph->deps, instance);
    for (uint32_t i = 0; i < deps.count; i++)
        if (!context->action_context.results[deps.items[i]])
            return false;
    return graph->instances[instance].is_selected && !run_context_is_forced(context, instance) &&
           !graph_get_error(graph, instance) && graph_find_pending_param(graph, instance) == NO_INDEX;
}

static gpointer compute_ready_keys(gpointer data)
{
    KeyPrefetch *prefetch = data;
    const RunContext *context = prefetch->context;
    if (prefetch->first == 0)
        project_preload_digests(context->project, prefetch->expected_count);
    g_auto(BuiltAction) built_action = {0};
    for (uint32_t i = prefetch->first; i < prefetch->end && !g_atomic_int_get(&prefetch->should_stop); i++)
        if (is_ready(context, i) &&
            compute_instance_key(&built_action, &context->action_context, i, context->validator, true, NULL))
            prefetch->keys[i] = built_action.key;
    return NULL;
}

uint32_t get_large_graph_threshold(void)
{
    const char *value = g_getenv("XPFLOW_LARGE_GRAPH");
    return value ? (uint32_t)g_ascii_strtoull(value, NULL, 10) : LARGE_GRAPH_INSTANCES;
}

KeyPrefetch *key_prefetch_start(const RunContext *context)
{
    const Graph *graph = context->graph;
    int64_t recent_count =
        graph->growth ? history_get_recent_instance_count(context->project->db, graph->workflow->name) : 0;
    uint32_t expected_count = MAX(graph->count, (uint32_t)CLAMP(recent_count, 0, graph->capacity));
    if (expected_count < context->large_graph_threshold)
        return NULL;
    KeyPrefetch *prefetch = g_new(KeyPrefetch, 1);
    *prefetch = (KeyPrefetch){
        .context = context, .keys = g_new0(Digest, graph->capacity), .expected_count = expected_count};
    key_prefetch_resume(prefetch, 0);
    return prefetch;
}

void key_prefetch_resume(KeyPrefetch *prefetch, uint32_t first)
{
    if (!prefetch)
        return;
    prefetch->first = first;
    prefetch->end = prefetch->context->graph->count;
    prefetch->should_stop = FALSE;
    prefetch->thread = g_thread_new("prefetch", compute_ready_keys, prefetch);
}

void key_prefetch_stop(void *data)
{
    KeyPrefetch *prefetch = data;
    if (!prefetch || !prefetch->thread)
        return;
    g_atomic_int_set(&prefetch->should_stop, TRUE);
    g_thread_join(g_steal_pointer(&prefetch->thread));
}

void key_prefetch_free(KeyPrefetch *prefetch)
{
    if (prefetch)
        g_free(prefetch->keys);
    g_free(prefetch);
}

/* An upstream task may yet write to such a file. */
static bool has_file_inputs(const Task *task)
{
    for (const Input *input = task->inputs; input < task->inputs + task->input_count; input++)
        for (uint32_t i = 0; i < input->count; i++)
            if (input->sources[i].producer == NO_INDEX)
                return true;
    return false;
}

bool key_prefetch_can_predict(const KeyPrefetch *prefetch, uint32_t instance)
{
    if (!prefetch)
        return false;
    const RunContext *context = prefetch->context;
    const Graph *graph = context->graph;
    return adjacency_get_neighbours(&graph->deps, instance).count >=
               MAX(MAX(graph->count, prefetch->expected_count) / WIDE_GATHER_RATIO, 1) &&
           graph->instances[instance].is_selected && context->latest[instance] &&
           !run_context_is_forced(context, instance) && !has_file_inputs(graph_get_task(graph, instance)) &&
           !task_has_late_environment(graph_get_task(graph, instance));
}

void key_prefetch_predict(KeyPrefetch *prefetch, uint32_t instance)
{
    const RunContext *context = prefetch->context;
    const ActionContext action_context = {.graph = context->graph,
                                          .root = context->action_context.root,
                                          .results = context->latest,
                                          .environments = context->action_context.environments};
    g_auto(BuiltAction) built_action = {0};
    if (compute_instance_key(&built_action, &action_context, instance, NULL, true, NULL))
        prefetch->keys[instance] = built_action.key;
}

const Digest *key_prefetch_get_key(const KeyPrefetch *prefetch, uint32_t instance)
{
    if (!prefetch)
        return NULL;
    const RunContext *context = prefetch->context;
    IndexList deps = adjacency_get_neighbours(&context->graph->deps, instance);
    for (const uint32_t *dep = deps.items; dep < deps.items + deps.count; dep++)
        if (context->action_context.results[*dep] != context->latest[*dep])
            return NULL;
    return &prefetch->keys[instance];
}
