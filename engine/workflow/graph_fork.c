/* graph_fork.c: creates and frees the storage of a growing graph. */
#include "engine/workflow/graph_growth_internal.h"

#include "engine/workflow/instance_config.h"

#include <sys/mman.h>

enum { MAX_GROWTH_SLOTS = 100000000 };

typedef struct {
    void *start;
    size_t size;
} Region;

static guint hash_binding(gconstpointer key)
{
    const Binding *binding = key;
    guint hash = binding->owner;
    for (uint32_t i = 0; i < binding->count; i++)
        hash = hash * 1000003U + binding->values[i];
    return hash;
}

static gboolean are_bindings_equal(gconstpointer left, gconstpointer right)
{
    const Binding *a = left, *b = right;
    return a->owner == b->owner && memcmp(a->values, b->values, a->count * sizeof *a->values) == 0;
}

/* Address space for the largest size that an array can reach, so that it never moves. Only the pages that are
 * written take memory. */
static void *reserve_array(GraphGrowth *growth, size_t item_size, size_t max_count, const void *items,
                           size_t count)
{
    Region region = {NULL, item_size * (max_count + 1)};
    region.start =
        mmap(NULL, region.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region.start == MAP_FAILED) {
        if (!growth->error)
            error_set_errno(&growth->error, ERROR_SYSTEM,
                            "cannot reserve %zu bytes of address space for the graph", region.size);
        return NULL;
    }
    madvise(region.start, region.size, MADV_NOHUGEPAGE);
    g_array_append_val(growth->regions, region);
    return count ? memcpy(region.start, items, item_size * count) : region.start;
}

static void reserve_graph_arrays(GraphGrowth *growth, const Graph *base)
{
    Graph *graph = growth->graph;
    const Workflow *workflow = graph->workflow;
    size_t max_slot_count = 0, max_link_count = 0, max_config_count = base->config_count;
    for (uint32_t i = 0; i < workflow->task_count; i++) {
        const Task *task = &workflow->tasks[i];
        growth->slot_count += (size_t)base->task_instances[i].count * task->params.count;
        growth->link_count += (size_t)base->task_instances[i].count * task->link_count;
        max_slot_count = MAX(max_slot_count, task->params.count);
        max_link_count = MAX(max_link_count, task->link_count);
        if (task->is_late)
            max_config_count += instance_config_varies(task) ? GROWING_GRAPH_CAPACITY : 1;
    }
    growth->producer_count = base->producer_count;
    const size_t capacity = GROWING_GRAPH_CAPACITY;
    growth->max_slot_count = MIN(capacity * max_slot_count, MAX_GROWTH_SLOTS);
    growth->max_link_count = MIN(capacity * max_link_count, MAX_GROWTH_SLOTS);
    graph->instances = reserve_array(growth, sizeof(Instance), capacity, base->instances, base->count);
    graph->values = reserve_array(growth, sizeof(uint32_t), MAX(growth->max_slot_count, growth->slot_count),
                                  base->values, growth->slot_count);
    graph->links = reserve_array(growth, sizeof(Span), MAX(growth->max_link_count, growth->link_count),
                                 base->links, growth->link_count);
    graph->producers = reserve_array(growth, sizeof(uint32_t), MAX(MAX_EDGES, base->producer_count),
                                     base->producers, base->producer_count);
    graph->deps.first = reserve_array(growth, sizeof(uint32_t), capacity, base->deps.first, base->count + 1);
    graph->deps.items =
        reserve_array(growth, sizeof(uint32_t), MAX_EDGES, base->deps.items, base->deps.first[base->count]);
    graph->configs = reserve_array(growth, sizeof(InstanceConfig), MIN(max_config_count, capacity),
                                   base->configs, base->config_count);
    growth->values = reserve_array(growth, sizeof(Value), MAX_GROWTH_VALUES, NULL, 0);
}

/* A param that gets more values has its own in the shared array too, so that indexes reach both. */
static void share_param_values(GraphGrowth *growth)
{
    const Workflow *workflow = growth->graph->workflow;
    for (uint32_t i = 0; i < workflow->param_count; i++) {
        Param *param = &growth->graph->params[i];
        bool has_projection = false;
        for (uint32_t task = 0; task < workflow->task_count; task++)
            has_projection |= task_get_kept_fields(&workflow->tasks[task], i) != NULL;
        if (!param->late && !has_projection)
            continue;
        param->values = growth->values + (param->late ? 0 : growth->value_count);
        growth_append_values(growth, i, workflow->params[i].values, param->count, NO_INDEX);
    }
}

static GraphGrowth *create_growth(Graph *graph)
{
    const Workflow *workflow = graph->workflow;
    GraphGrowth *growth = g_new(GraphGrowth, 1);
    *growth = (GraphGrowth){
        .graph = graph,
        .task_count = workflow->task_count,
        .regions = g_array_new(FALSE, FALSE, sizeof(Region)),
        .value_upstreams = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .value_errors = g_hash_table_new(NULL, NULL),
        .committed_count = graph->count,
        .task_instances = ARENA_NEW(&graph->arena, GArray *, workflow->task_count),
        .bindings = g_hash_table_new(hash_binding, are_bindings_equal),
        .probe = arena_alloc(&graph->arena, sizeof(Binding) + workflow->param_count * sizeof(uint32_t)),
        .is_task_indexed = ARENA_NEW(&graph->arena, bool, workflow->task_count),
        .binding_waiters = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
        .groups = g_ptr_array_new_with_free_func(value_group_free),
        .static_groups = g_hash_table_new(NULL, NULL),
        .blocked_enumerations = g_ptr_array_new_with_free_func(g_free),
        .steps = g_array_new(FALSE, FALSE, sizeof(GrowthStep)),
        .producers = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .deps = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .spans = g_array_new(FALSE, FALSE, sizeof(Span))};
    return growth;
}

Graph *graph_fork(const Graph *original, GError **err)
{
    const Graph *base = original->base ? original->base : original;
    const Workflow *workflow = base->workflow;
    g_autoptr(Graph) graph = graph_new(workflow);
    graph->base = graph_ref(base);
    graph->count = base->count;
    graph->capacity = GROWING_GRAPH_CAPACITY;
    graph->config_count = base->config_count;
    graph->selection = base->selection;
    graph->builtins_version = arena_strdup(&graph->arena, original->builtins_version);
    graph->instance_errors = g_hash_table_new(NULL, NULL);
    graph->params = arena_copy(&graph->arena, workflow->params, workflow->param_count * sizeof(Param));
    memcpy(graph->task_instances, base->task_instances, workflow->task_count * sizeof(IndexList));
    GraphGrowth *growth = graph->growth = create_growth(graph);
    reserve_graph_arrays(growth, base);
    if (growth->error) {
        g_propagate_error(err, g_steal_pointer(&growth->error));
        return NULL;
    }
    share_param_values(growth);
    growth_enumerate_tasks(growth);
    return g_steal_pointer(&graph);
}

void graph_growth_free(GraphGrowth *growth)
{
    for (guint i = 0; i < growth->regions->len; i++)
        munmap(g_array_index(growth->regions, Region, i).start,
               g_array_index(growth->regions, Region, i).size);
    for (uint32_t task = 0; task < growth->task_count; task++)
        g_clear_pointer(&growth->task_instances[task], g_array_unref);
    for (GroupJoin join; graph_pop_join(growth->graph, &join);)
        g_array_unref(join.instances);
    g_array_unref(growth->regions);
    g_array_unref(growth->value_upstreams);
    g_hash_table_unref(growth->value_errors);
    g_hash_table_unref(growth->bindings);
    g_hash_table_unref(growth->binding_waiters);
    g_ptr_array_unref(growth->groups);
    g_hash_table_unref(growth->static_groups);
    g_queue_clear(&growth->new_groups);
    g_queue_clear(&growth->ready_waiters);
    g_ptr_array_unref(growth->blocked_enumerations);
    g_clear_pointer(&growth->blocked_waiters, g_ptr_array_unref);
    g_array_unref(growth->steps);
    g_array_unref(growth->producers);
    g_array_unref(growth->deps);
    g_array_unref(growth->spans);
    g_clear_error(&growth->error);
    g_free(growth);
}
