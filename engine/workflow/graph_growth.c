/* graph_growth.c: enumerates the bindings of late tasks, as their groups get values. */
#include "engine/workflow/graph_growth_internal.h"

#include "engine/workflow/instance_config.h"

/* An enumeration that has reached the param at `depth` of its task's sweep order. */
typedef struct {
    uint32_t task, recipe, depth;
    uint32_t values[];
} Enumeration;

Binding *growth_find_binding(GraphGrowth *growth, uint32_t owner, const uint32_t *values, uint32_t count,
                             bool should_create)
{
    *growth->probe = (Binding){owner, count, BINDING_UNRESOLVED};
    memcpy(growth->probe->values, values, count * sizeof *values);
    Binding *binding = g_hash_table_lookup(growth->bindings, growth->probe);
    if (!binding && should_create) {
        binding = arena_copy(&growth->graph->arena, growth->probe, sizeof *binding + count * sizeof *values);
        g_hash_table_add(growth->bindings, binding);
    }
    return binding;
}

uint32_t graph_find_sibling(const Graph *graph, uint32_t instance, uint32_t param, uint32_t value)
{
    IndexList params = graph_get_task(graph, instance)->params;
    g_autofree uint32_t *values =
        g_memdup2(graph->values + graph->instances[instance].values, params.count * sizeof *values);
    values[index_set_find(params, param)] = value;
    const Binding *binding =
        growth_find_binding(graph->growth, graph->instances[instance].task, values, params.count, false);
    return binding && binding->index < BINDING_EXCLUDED ? binding->index : NO_INDEX;
}

uint32_t growth_append_values(GraphGrowth *growth, uint32_t param, const Value *values, uint32_t count,
                              uint32_t upstream)
{
    if (count > MAX_GROWTH_VALUES - growth->value_count) {
        if (!growth->error)
            error_set(&growth->error, ERROR_INPUT, "the params have more than %d values in all",
                      MAX_GROWTH_VALUES);
        return NO_INDEX;
    }
    Value *first = growth->values + growth->value_count;
    g_array_set_size(growth->value_upstreams, growth->value_count + count);
    for (uint32_t i = 0; i < count; i++) {
        first[i] = values[i];
        g_array_index(growth->value_upstreams, uint32_t, growth->value_count++) = upstream;
    }
    return (uint32_t)(first - growth->graph->params[param].values);
}

bool growth_recipe_contains(const GraphGrowth *growth, uint32_t recipe, BoundValues bound)
{
    const Workflow *workflow = growth->graph->workflow;
    for (uint32_t slot = 0; slot < bound.params.count; slot++) {
        uint32_t param = bound.params.items[slot];
        bool can_differ = workflow->params[param].differs_by_recipe || param == workflow->recipe_param;
        /* A projection lies beyond the param's own values, and belongs to every recipe. */
        if (can_differ && bound.values[slot] < workflow->params[param].count &&
            !index_set_contains(workflow->recipes[recipe].choices[param], bound.values[slot]))
            return false;
    }
    return true;
}

static BoundValues get_bound_values(const GraphGrowth *growth, const Enumeration *enumeration)
{
    const Task *task = &growth->graph->workflow->tasks[enumeration->task];
    return (BoundValues){task->params, enumeration->values, task};
}

static size_t measure_enumeration(const GraphGrowth *growth, uint32_t task)
{
    return sizeof(Enumeration) + growth->graph->workflow->tasks[task].params.count * sizeof(uint32_t);
}

static void complete_binding(GraphGrowth *growth, const Enumeration *enumeration)
{
    BoundValues bound = get_bound_values(growth, enumeration);
    for (uint32_t recipe = 0; recipe < enumeration->recipe; recipe++)
        if (growth_recipe_contains(growth, recipe, bound))
            return;
    growth_resolve_binding(
        growth, growth_find_binding(growth, enumeration->task, bound.values, bound.params.count, true));
}

static ValueGroup *find_next_group(GraphGrowth *growth, const Enumeration *enumeration, bool should_create)
{
    BoundValues bound = get_bound_values(growth, enumeration);
    uint32_t param = bound.params.items[bound.task->sweep_order[enumeration->depth]];
    return value_group_find(growth, param, task_get_kept_fields(bound.task, param), enumeration->recipe,
                            bound, should_create);
}

static void enumerate_bindings(GraphGrowth *growth, Enumeration *enumeration);

static void enumerate_values(GraphGrowth *growth, Enumeration *enumeration, IndexList values)
{
    uint32_t slot = get_bound_values(growth, enumeration).task->sweep_order[enumeration->depth++];
    for (uint32_t i = 0; i < values.count && !growth->error; i++) {
        enumeration->values[slot] = values.items[i];
        enumerate_bindings(growth, enumeration);
    }
    enumeration->depth--;
}

static void enumerate_bindings(GraphGrowth *growth, Enumeration *enumeration)
{
    if (enumeration->depth == get_bound_values(growth, enumeration).params.count) {
        complete_binding(growth, enumeration);
        return;
    }
    ValueGroup *group = find_next_group(growth, enumeration, true);
    if (!group) {
        g_ptr_array_add(growth->blocked_enumerations,
                        g_memdup2(enumeration, measure_enumeration(growth, enumeration->task)));
        return;
    }
    if (!group->is_closed && !group->subscriptions)
        group->subscriptions = g_ptr_array_new_with_free_func(g_free);
    if (!group->is_closed)
        g_ptr_array_add(group->subscriptions,
                        g_memdup2(enumeration, measure_enumeration(growth, enumeration->task)));
    enumerate_values(growth, enumeration, value_group_get_values(group));
}

void growth_enumerate_tasks(GraphGrowth *growth)
{
    const Workflow *workflow = growth->graph->workflow;
    for (const uint32_t *task = workflow->order; task < workflow->order + workflow->task_count; task++) {
        if (!workflow->tasks[*task].is_late)
            continue;
        growth->task_instances[*task] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        g_autofree Enumeration *enumeration = g_malloc0(measure_enumeration(growth, *task));
        for (enumeration->task = *task; enumeration->recipe < workflow->recipe_count; enumeration->recipe++)
            enumerate_bindings(growth, enumeration);
    }
    growth_resume_waiters(growth);
}

/* How many bindings one value at the enumeration's depth leads to. A group that depends on that value, or has
 * no values yet, counts as one. */
static double count_bindings_per_value(GraphGrowth *growth, const Enumeration *subscription)
{
    g_autofree Enumeration *enumeration =
        g_memdup2(subscription, measure_enumeration(growth, subscription->task));
    const Task *task = get_bound_values(growth, enumeration).task;
    for (uint32_t depth = enumeration->depth; depth < task->params.count; depth++)
        enumeration->values[task->sweep_order[depth]] = NO_INDEX;
    double count = 1;
    while (++enumeration->depth < task->params.count) {
        const ValueGroup *group = find_next_group(growth, enumeration, false);
        count *= group ? MAX(group->values->len, 1) : 1;
    }
    return count;
}

static void notify_subscriptions(GraphGrowth *growth, const ValueGroup *group, uint32_t first_position)
{
    IndexList values = value_group_get_values(group);
    for (guint i = 0; group->subscriptions && values.count > first_position && i < group->subscriptions->len;
         i++)
        enumerate_values(growth, group->subscriptions->pdata[i],
                         (IndexList){values.items + first_position, values.count - first_position});
}

static void record_step(GraphGrowth *growth, GrowthStep step)
{
    g_array_append_vals(growth->steps, &step, 1);
}

static uint32_t extend_group(GraphGrowth *growth, ValueGroup *group, const Value *values, uint32_t count,
                             uint32_t upstream)
{
    uint32_t first = growth_append_values(growth, group->param, values, count, upstream);
    uint32_t position = group->values->len;
    g_array_set_size(group->values, position + (first == NO_INDEX ? 0 : count));
    for (uint32_t i = position; i < group->values->len; i++)
        g_array_index(group->values, uint32_t, i) = first + i - position;
    notify_subscriptions(growth, group, position);
    return first;
}

uint32_t graph_add_values(Graph *graph, ValueGroup *group, const Value *values, uint32_t count,
                          uint32_t upstream, GError **err)
{
    GraphGrowth *growth = graph->growth;
    double total = graph->count + growth->waiting_count;
    for (guint i = 0; group->subscriptions && i < group->subscriptions->len; i++)
        total += count * count_bindings_per_value(growth, group->subscriptions->pdata[i]);
    if (total > MAX_INSTANCES) {
        error_set(err, ERROR_INPUT,
                  "with %u more values of '%s' the graph has %.0f instances; the limit is %d", count,
                  graph->params[group->param].name, total, MAX_INSTANCES);
        return NO_INDEX;
    }
    uint32_t first = extend_group(growth, group, values, count, upstream);
    if (first == NO_INDEX)
        g_propagate_error(err, g_error_copy(growth->error));
    else
        record_step(growth, (GrowthStep){STEP_ADD, group->id, upstream, first, count, 0});
    growth_resume_waiters(growth);
    return first;
}

static void retry_blocked_lookups(GraphGrowth *growth)
{
    g_autoptr(GPtrArray) enumerations = growth->blocked_enumerations;
    growth->blocked_enumerations = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < enumerations->len; i++)
        enumerate_bindings(growth, enumerations->pdata[i]);
    growth_release_waiters(growth, g_steal_pointer(&growth->blocked_waiters));
}

static void close_group(GraphGrowth *growth, ValueGroup *group, uint32_t upstream)
{
    group->is_closed = true;
    group->upstream = upstream;
    guint projection_count = group->projections ? group->projections->len : 0;
    for (guint i = 0; i < projection_count; i++)
        value_group_project(growth, group, group->projections->pdata[i]);
    for (guint i = 0; i <= projection_count; i++) {
        ValueGroup *closed = i ? group->projections->pdata[i - 1] : group;
        if (i)
            notify_subscriptions(growth, closed, 0);
        g_clear_pointer(&closed->subscriptions, g_ptr_array_unref);
        growth_release_waiters(growth, g_steal_pointer(&closed->waiters));
    }
    if (projection_count > 0)
        retry_blocked_lookups(growth);
    growth_resume_waiters(growth);
}

void graph_close_group(Graph *graph, ValueGroup *group, uint32_t upstream)
{
    record_step(graph->growth, (GrowthStep){STEP_CLOSE, group->id, upstream, 0, 0, 0});
    close_group(graph->growth, group, upstream);
}

void graph_defer_group(Graph *graph, ValueGroup *group, uint32_t upstream, const char *message)
{
    GraphGrowth *growth = graph->growth;
    record_step(growth, (GrowthStep){STEP_DEFER, group->id, upstream, 0, 0, 0});
    uint32_t value = extend_group(growth, group, &PENDING_VALUE, 1, upstream);
    group->is_pending = value != NO_INDEX;
    if (message)
        g_hash_table_insert(growth->value_errors, GUINT_TO_POINTER(value),
                            arena_strdup(&graph->arena, message));
    close_group(growth, group, upstream);
}

void graph_request_join(Graph *graph, ValueGroup *group, uint32_t task, uint32_t value)
{
    record_step(graph->growth, (GrowthStep){STEP_JOIN, group->id, NO_INDEX, value, 0, task});
    growth_resolve_join(graph->growth, (GroupJoin){group, task, value, NULL});
}

bool graph_pop_join(Graph *graph, GroupJoin *join)
{
    g_autofree GroupJoin *next = g_queue_pop_head(&graph->growth->joins);
    if (next)
        *join = *next;
    return next;
}

ValueGroup *graph_pop_new_group(Graph *graph)
{
    return g_queue_pop_head(&graph->growth->new_groups);
}

bool graph_commit_growth(Graph *graph, bool is_strict, GError **err)
{
    GraphGrowth *growth = graph->growth;
    if (growth->error) {
        g_propagate_error(err, g_error_copy(growth->error));
        return false;
    }
    uint32_t first = growth->committed_count;
    growth->committed_count = graph->count;
    return first == graph->count || instance_configs_assign(graph, first, is_strict, err);
}

void graph_discard_growth(Graph *graph, uint32_t count)
{
    if (!graph->growth->error)
        error_set(&graph->growth->error, ERROR_SYSTEM, "the graph has stopped growing after an error");
    while (graph->count > count) {
        uint32_t task = graph->instances[--graph->count].task;
        g_array_set_size(graph->growth->task_instances[task], --graph->task_instances[task].count);
    }
}

static int compare_sweep_positions(gconstpointer left, gconstpointer right, gpointer data)
{
    const Graph *graph = data;
    const Instance *a = &graph->instances[*(const uint32_t *)left],
                   *b = &graph->instances[*(const uint32_t *)right];
    const Task *task = &graph->workflow->tasks[a->task];
    for (const uint32_t *slot = task->sweep_order; slot < task->sweep_order + task->params.count; slot++)
        if (graph->values[a->values + *slot] != graph->values[b->values + *slot])
            return graph->values[a->values + *slot] < graph->values[b->values + *slot] ? -1 : 1;
    return 0;
}

void graph_finish_growth(Graph *graph)
{
    for (uint32_t task = 0; task < graph->workflow->task_count; task++)
        if (graph->growth->task_instances[task])
            g_array_sort_with_data(graph->growth->task_instances[task], compare_sweep_positions, graph);
}

uint32_t graph_find_pending_param(const Graph *graph, uint32_t instance)
{
    const Task *task = graph_get_task(graph, instance);
    const uint32_t *values = graph->values + graph->instances[instance].values;
    for (uint32_t depth = 0; task->is_late && depth < task->params.count; depth++) {
        uint32_t slot = task->sweep_order[depth];
        if (value_is_pending(&graph->params[task->params.items[slot]].values[values[slot]]))
            return task->params.items[slot];
    }
    return NO_INDEX;
}

const char *graph_get_error(const Graph *graph, uint32_t instance)
{
    const Task *task = graph_get_task(graph, instance);
    if (!task->is_late)
        return NULL;
    const uint32_t *values = graph->values + graph->instances[instance].values;
    for (uint32_t slot = 0; g_hash_table_size(graph->growth->value_errors) && slot < task->params.count;
         slot++) {
        const char *message =
            g_hash_table_lookup(graph->growth->value_errors, GUINT_TO_POINTER(values[slot]));
        if (message && graph->params[task->params.items[slot]].late)
            return message;
    }
    const char *message = graph_get_config(graph, instance)->error;
    return message ? message : g_hash_table_lookup(graph->instance_errors, GUINT_TO_POINTER(instance));
}
