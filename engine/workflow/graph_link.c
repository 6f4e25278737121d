/* graph_link.c: joins a binding of a late task to the instances that it depends on, and appends its instance.
 */
#include "engine/workflow/graph_growth_internal.h"

#include "engine/workflow/selector.h"

/* Lists the instances of a producer that agree with a consumer on the params that both have. */
typedef struct {
    GraphGrowth *growth;
    BoundValues consumer;
    uint32_t recipe;
    const IndexList *pruning; /* the only params to agree on; or NULL */
    GArray *instances;
    Waiter *waiter; /* is copied to the arena when it first meets a blocker */
    bool is_waiter_stored;
    bool has_gathered_late_param;
    uint32_t producer;
    uint32_t *values; /* of the producer */
} Join;

static void add_blocker(Join *join, GPtrArray *waiters)
{
    if (!join->is_waiter_stored)
        join->waiter = arena_copy(&join->growth->graph->arena, join->waiter, sizeof(Waiter));
    join->is_waiter_stored = true;
    join->waiter->blocker_count++;
    g_ptr_array_add(waiters, join->waiter);
}

static void add_upstream(const GraphGrowth *growth, uint32_t upstream)
{
    if (upstream != NO_INDEX)
        g_array_append_vals(growth->deps, &upstream, 1);
}

static void index_static_task(GraphGrowth *growth, uint32_t task)
{
    const Graph *graph = growth->graph;
    IndexList instances = graph->task_instances[task];
    for (uint32_t i = 0; i < instances.count; i++)
        growth_find_binding(growth, task, graph->values + graph->instances[instances.items[i]].values,
                            graph->workflow->tasks[task].params.count, true)
            ->index = instances.items[i];
    growth->is_task_indexed[task] = true;
}

static void visit_producer_binding(Join *join, const Task *producer)
{
    GraphGrowth *growth = join->growth;
    if (!producer->is_late && !growth->is_task_indexed[join->producer])
        index_static_task(growth, join->producer);
    Binding *binding =
        growth_find_binding(growth, join->producer, join->values, producer->params.count, producer->is_late);
    if (binding && binding->index < BINDING_EXCLUDED) {
        g_array_append_vals(join->instances, &binding->index, 1);
    } else if (binding && binding->index == BINDING_UNRESOLVED) {
        if (!g_hash_table_contains(growth->binding_waiters, binding))
            g_hash_table_insert(growth->binding_waiters, binding, g_ptr_array_new());
        add_blocker(join, g_hash_table_lookup(growth->binding_waiters, binding));
    }
}

/* A late value identifies its parents' values, so pruning cannot leave those out. */
static bool is_matched_param(const Join *join, const Task *producer, uint32_t param)
{
    if (!join->pruning || index_set_contains(*join->pruning, param))
        return true;
    for (const uint32_t *other = join->pruning->items; other < join->pruning->items + join->pruning->count;
         other++) {
        const LateParam *late = join->growth->graph->params[*other].late;
        if (late && index_set_contains(late->parents, param) &&
            index_set_contains(producer->params, *other) && index_set_contains(join->consumer.params, *other))
            return true;
    }
    return false;
}

static void visit_producer_param(Join *join, uint32_t depth)
{
    GraphGrowth *growth = join->growth;
    const Task *producer = &growth->graph->workflow->tasks[join->producer];
    if (depth == producer->params.count) {
        visit_producer_binding(join, producer);
        return;
    }
    uint32_t slot = producer->sweep_order[depth], param = producer->params.items[slot];
    uint32_t consumer_slot =
        is_matched_param(join, producer, param) ? index_set_find(join->consumer.params, param) : NO_INDEX;
    const FieldSet *fields = task_get_kept_fields(producer, param);
    const FieldSet *consumer_fields = task_get_kept_fields(join->consumer.task, param);
    IndexList values = {0};
    if (consumer_slot != NO_INDEX && fields == consumer_fields) {
        values = (IndexList){(uint32_t *)&join->consumer.values[consumer_slot], 1};
    } else {
        ValueGroup *group = value_group_find(growth, param, fields, join->recipe,
                                             (BoundValues){producer->params, join->values, producer}, true);
        if (!group || !group->is_closed) {
            GPtrArray **waiters = group ? &group->waiters : &growth->blocked_waiters;
            add_blocker(join, *waiters ? *waiters : (*waiters = g_ptr_array_new()));
            return;
        }
        add_upstream(growth, group->upstream);
        join->has_gathered_late_param |= consumer_slot == NO_INDEX && growth->graph->params[param].late;
        values = consumer_slot == NO_INDEX ? value_group_get_values(group)
                                           : value_group_match(growth, group, consumer_fields,
                                                               join->consumer.values[consumer_slot]);
    }
    for (uint32_t i = 0; i < values.count; i++) {
        join->values[slot] = values.items[i];
        visit_producer_param(join, depth + 1);
    }
}

static void join_producer(Join *join, uint32_t producer, GArray *instances)
{
    join->producer = producer;
    join->instances = instances;
    join->values = g_newa(uint32_t, join->growth->graph->workflow->tasks[producer].params.count + 1);
    join->has_gathered_late_param = false;
    visit_producer_param(join, 0);
    join->values = NULL;
}

static uint32_t find_first_recipe(const GraphGrowth *growth, BoundValues bound)
{
    uint32_t recipe = 0;
    while (recipe + 1 < growth->graph->workflow->recipe_count &&
           !growth_recipe_contains(growth, recipe, bound))
        recipe++;
    return recipe;
}

/* Joins a promoted trial to its own task's instance at the rung below. */
static void join_previous_rung(Join *join, uint32_t producer)
{
    BoundValues consumer = join->consumer;
    uint32_t param = (uint32_t)(consumer.task->halving_search - join->growth->graph->workflow->params);
    uint32_t slot = index_set_find(consumer.params, param);
    g_autofree uint32_t *values = g_memdup2(consumer.values, consumer.params.count * sizeof *values);
    values[slot] = growth_get_value(join->growth, param, values[slot])->previous_rung - 1;
    join->consumer.values = values;
    if (values[slot] != NO_INDEX)
        join_producer(join, producer, join->growth->producers);
    join->consumer = consumer;
}

/* False if a producer is excluded, which excludes its consumer too. A gather over no late values is not. */
static bool join_inputs(Join *join)
{
    GraphGrowth *growth = join->growth;
    const Task *task = join->consumer.task;
    bool is_included = true;
    for (const Input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        for (const InputSource *source = input->sources; source < input->sources + input->count; source++) {
            if (source->producer == NO_INDEX)
                continue;
            Span span = {growth->producers->len, 0};
            if (source->is_previous_rung)
                join_previous_rung(join, source->producer);
            else
                join_producer(join, source->producer, growth->producers);
            span.count = growth->producers->len - span.first;
            g_array_append_val(growth->spans, span);
            is_included &= span.count > 0 || join->has_gathered_late_param || source->is_previous_rung;
        }
    }
    return is_included;
}

/* Joins `deps` in each selected recipe that has the binding. Returns the first of those, or NO_INDEX. */
static uint32_t join_deps(Join *join)
{
    const Graph *graph = join->growth->graph;
    IndexList deps = join->consumer.task->deps;
    uint32_t first = NO_INDEX;
    for (; join->recipe < graph->workflow->recipe_count; join->recipe++) {
        if (!graph->selection->is_recipe_selected[join->recipe] ||
            !growth_recipe_contains(join->growth, join->recipe, join->consumer))
            continue;
        const Recipe *recipe = &graph->workflow->recipes[join->recipe];
        first = MIN(first, join->recipe);
        join->pruning = recipe->prunes ? &recipe->pruning : NULL;
        for (uint32_t i = 0; i < deps.count; i++)
            join_producer(join, deps.items[i], join->growth->deps);
    }
    return first;
}

static int compare_indexes(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Returns how many distinct ones there are, which now come first. */
static uint32_t sort_unique(uint32_t *items, uint32_t count)
{
    bool is_sorted = true;
    for (uint32_t i = 1; i < count; i++)
        is_sorted &= items[i - 1] <= items[i];
    if (!is_sorted)
        qsort(items, count, sizeof *items, compare_indexes);
    uint32_t unique_count = 0;
    for (uint32_t i = 0; i < count; i++)
        if (unique_count == 0 || items[i] != items[unique_count - 1])
            items[unique_count++] = items[i];
    return unique_count;
}

static bool check_capacity(GraphGrowth *growth, const Task *task, size_t dep_count)
{
    const Graph *graph = growth->graph;
    if (graph->count == graph->capacity || growth->slot_count + task->params.count > growth->max_slot_count ||
        growth->link_count + task->link_count > growth->max_link_count)
        return fail_at(&growth->error, task->node->position,
                       "with task '%s' the graph has more than %d instances", task->id, MAX_INSTANCES);
    return MAX(graph->deps.first[graph->count] + dep_count,
               growth->producer_count + growth->producers->len) <= MAX_EDGES ||
           fail_at(&growth->error, task->node->position, "the graph has more than %d edges", MAX_EDGES);
}

/* The scratch arrays of `growth` hold its links and dependencies. */
static uint32_t append_instance(GraphGrowth *growth, const Binding *binding, Instance instance)
{
    Graph *graph = growth->graph;
    const Task *task = &graph->workflow->tasks[binding->owner];
    for (uint32_t slot = 0; slot < binding->count; slot++)
        if (graph->params[task->params.items[slot]].late)
            add_upstream(growth, g_array_index(growth->value_upstreams, uint32_t, binding->values[slot]));
    g_array_append_vals(growth->deps, growth->producers->data, growth->producers->len);
    uint32_t *deps = (uint32_t *)growth->deps->data, dep_count = sort_unique(deps, growth->deps->len);
    if (growth->error || !check_capacity(growth, task, dep_count))
        return BINDING_EXCLUDED;
    uint32_t index = graph->count;
    instance.values = (uint32_t)growth->slot_count;
    instance.links = (uint32_t)growth->link_count;
    for (uint32_t slot = 0; slot < binding->count; slot++)
        graph->values[growth->slot_count++] = binding->values[slot];
    for (const Span *span = (Span *)growth->spans->data;
         span && span < (Span *)growth->spans->data + growth->spans->len; span++)
        graph->links[growth->link_count++] =
            (Span){span->first + (uint32_t)growth->producer_count, span->count};
    for (guint i = 0; i < growth->producers->len; i++)
        graph->producers[growth->producer_count++] = g_array_index(growth->producers, uint32_t, i);
    for (uint32_t i = 0; i < dep_count; i++) {
        graph->deps.items[graph->deps.first[index] + i] = deps[i];
        instance.is_selected &= graph->instances[deps[i]].is_selected;
    }
    graph->deps.first[index + 1] = graph->deps.first[index] + dep_count;
    graph->instances[index] = instance;
    graph->instances[index].is_selected &= selection_includes(graph->selection, graph, index);
    GArray *task_instances = g_array_append_vals(growth->task_instances[binding->owner], &index, 1);
    graph->task_instances[binding->owner] =
        (IndexList){(uint32_t *)task_instances->data, task_instances->len};
    graph->count = index + 1;
    return index;
}

static void resolve_binding(GraphGrowth *growth, Waiter *waiter, bool is_waiter_stored)
{
    const Graph *graph = growth->graph;
    Binding *binding = waiter->binding;
    const Task *task = &graph->workflow->tasks[binding->owner];
    Join join = {growth,
                 {task->params, binding->values, task},
                 .waiter = waiter,
                 .is_waiter_stored = is_waiter_stored};
    Instance instance = {.task = binding->owner,
                         .recipe = join.recipe = find_first_recipe(growth, join.consumer)};
    growth->producers->len = growth->deps->len = growth->spans->len = 0;
    bool is_included = !graph_is_excluded(graph, task, binding->values) && join_inputs(&join);
    uint32_t selected_recipe = is_included ? join_deps(&join) : NO_INDEX;
    if (join.waiter->blocker_count > 0)
        return;
    instance.is_selected = selected_recipe != NO_INDEX;
    instance.recipe = instance.is_selected ? selected_recipe : instance.recipe;
    binding->index = is_included ? append_instance(growth, binding, instance) : BINDING_EXCLUDED;
    growth->waiting_count--;
    gpointer waiters = NULL;
    if (g_hash_table_size(growth->binding_waiters) > 0)
        g_hash_table_steal_extended(growth->binding_waiters, binding, NULL, &waiters);
    growth_release_waiters(growth, waiters);
}

static void resolve_join(GraphGrowth *growth, Waiter *waiter, bool is_waiter_stored)
{
    const ValueGroup *group = waiter->join.group;
    const LateParam *late = growth->graph->params[group->param].late;
    uint32_t *params = g_newa(uint32_t, late->parents.count + 1),
             *values = g_newa(uint32_t, late->parents.count + 1);
    uint32_t count = 0;
    for (; count < late->parents.count; count++) {
        params[count] = late->parents.items[count];
        values[count] = group->parents->values[count];
    }
    params[count] = group->param;
    values[count] = waiter->join.value;
    count += waiter->join.value != NO_INDEX;
    Join join = {growth,
                 {{params, count}, values, &growth->graph->workflow->tasks[late->task]},
                 .waiter = waiter,
                 .is_waiter_stored = is_waiter_stored};
    join.recipe = find_first_recipe(growth, join.consumer);
    g_autoptr(GArray) instances = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    join_producer(&join, waiter->join.task, instances);
    if (join.waiter->blocker_count > 0)
        return;
    waiter->join.instances = g_steal_pointer(&instances);
    g_queue_push_tail(&growth->joins, g_memdup2(&waiter->join, sizeof waiter->join));
}

void growth_resolve_binding(GraphGrowth *growth, Binding *binding)
{
    growth->waiting_count++;
    resolve_binding(growth, &(Waiter){.binding = binding}, false);
}

void growth_resolve_join(GraphGrowth *growth, GroupJoin join)
{
    resolve_join(growth, &(Waiter){.join = join}, false);
}

void growth_release_waiters(GraphGrowth *growth, GPtrArray *waiters)
{
    if (!waiters)
        return;
    for (guint i = 0; i < waiters->len; i++)
        if (--((Waiter *)waiters->pdata[i])->blocker_count == 0)
            g_queue_push_tail(&growth->ready_waiters, waiters->pdata[i]);
    g_ptr_array_unref(waiters);
}

void growth_resume_waiters(GraphGrowth *growth)
{
    for (Waiter *waiter = NULL; (waiter = g_queue_pop_head(&growth->ready_waiters));)
        (waiter->binding ? resolve_binding : resolve_join)(growth, waiter, true);
}
