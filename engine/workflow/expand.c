/* expand.c: creates each task's instances, recipe by recipe, and joins them to their dependencies. */
#include "engine/workflow/graph.h"

#include "engine/workflow/graph_growth.h"
#include "engine/workflow/index_set.h"
#include "engine/workflow/instance_config.h"
#include "engine/workflow/selector.h"
#include "support/suggest.h"

/* An instance, and its index in one recipe's sweep of its task, where the last param changes fastest. */
typedef struct {
    uint32_t instance, ordinal;
} SweepEntry;

/* A producer's sweep entries, grouped by the values of the params that a consumer matches on. */
typedef struct {
    IndexList shared;
    uint32_t *first; /* for each group, in Expansion.producers */
} JoinIndex;

typedef struct {
    uint32_t from, to;
} Edge;

typedef struct {
    const Workflow *workflow;
    Graph *graph;
    GArray *instances, *values, *links, *producers, *edges, *entries;
    Span *entry_spans; /* in `entries`, for each task in each recipe */
    uint32_t task_index, recipe_index;
    const Task *task;
    const Recipe *recipe;
    bool is_recipe_selected;
    GHashTable *instances_by_values; /* this task's instances by their values, where recipes can share them */
} Expansion;

static Span *get_entry_span(const Expansion *expansion, uint32_t task)
{
    return &expansion
                ->entry_spans[(size_t)task * expansion->workflow->recipe_count + expansion->recipe_index];
}

static uint32_t compute_join_group(const Recipe *recipe, IndexList params, IndexList shared, uint32_t ordinal)
{
    uint32_t group = 0, stride = 1;
    for (uint32_t slot = params.count, remaining_count = shared.count; remaining_count > 0;) {
        uint32_t param = params.items[--slot], count = recipe->choices[param].count;
        if (param == shared.items[remaining_count - 1]) {
            group += ordinal % count * stride;
            stride *= count;
            remaining_count--;
        }
        ordinal /= count;
    }
    return group;
}

static JoinIndex build_join_index(Expansion *expansion, Arena *arena, uint32_t producer,
                                  const IndexList *pruning_params)
{
    IndexList params = expansion->workflow->tasks[producer].params;
    JoinIndex join = {0};
    uint32_t groups = 1;
    for (uint32_t i = 0; i < params.count; i++) {
        if (index_set_contains(expansion->task->params, params.items[i]) &&
            (!pruning_params || index_set_contains(*pruning_params, params.items[i]))) {
            index_set_add(arena, &join.shared, params.items[i]);
            groups *= expansion->recipe->choices[params.items[i]].count;
        }
    }
    Span span = *get_entry_span(expansion, producer);
    const SweepEntry *entries = &g_array_index(expansion->entries, SweepEntry, span.first);
    uint32_t *next = ARENA_NEW(arena, uint32_t, groups + 2);
    next[0] = next[1] = expansion->producers->len;
    for (uint32_t i = 0; i < span.count; i++)
        next[compute_join_group(expansion->recipe, params, join.shared, entries[i].ordinal) + 2]++;
    for (uint32_t group = 0; group < groups; group++)
        next[group + 2] += next[group + 1];
    g_array_set_size(expansion->producers, expansion->producers->len + span.count);
    for (uint32_t i = 0; i < span.count; i++) {
        uint32_t index =
            next[compute_join_group(expansion->recipe, params, join.shared, entries[i].ordinal) + 1]++;
        g_array_index(expansion->producers, uint32_t, index) = entries[i].instance;
    }
    join.first = next;
    return join;
}

static bool add_edges(Expansion *expansion, uint32_t instance, const Span *spans, uint32_t count,
                      GError **err)
{
    for (const Span *span = spans; span < spans + count; span++) {
        if (expansion->edges->len + span->count > MAX_EDGES)
            return fail_at(err, expansion->task->node->position, "the graph has more than %d edges",
                           MAX_EDGES);
        for (uint32_t i = span->first; i < span->first + span->count; i++)
            g_array_append_val(expansion->edges,
                               ((Edge){g_array_index(expansion->producers, uint32_t, i), instance}));
    }
    return true;
}

/* `spans` are those of its linked inputs, then those of its deps. */
static bool add_sweep_entry(Expansion *expansion, uint32_t ordinal, const uint32_t *values, const Span *spans,
                            GError **err)
{
    const Task *task = expansion->task;
    g_autoptr(GBytes) key =
        expansion->instances_by_values ? g_bytes_new(values, task->params.count * sizeof *values) : NULL;
    uint32_t instance =
        key ? GPOINTER_TO_UINT(g_hash_table_lookup(expansion->instances_by_values, key)) - 1 : NO_INDEX;
    if (instance == NO_INDEX) {
        instance = expansion->instances->len;
        Instance new_instance = {expansion->task_index,  expansion->recipe_index, 0,
                                 expansion->values->len, expansion->links->len,   false};
        g_array_append_val(expansion->instances, new_instance);
        g_array_append_vals(expansion->values, values, task->params.count);
        g_array_append_vals(expansion->links, spans, task->link_count);
        if (key)
            g_hash_table_insert(expansion->instances_by_values, g_bytes_ref(key),
                                GUINT_TO_POINTER(instance + 1));
        if (!add_edges(expansion, instance, spans, task->link_count, err))
            return false;
    }
    g_array_append_val(expansion->entries, ((SweepEntry){instance, ordinal}));
    Instance *added_instance = &g_array_index(expansion->instances, Instance, instance);
    if (!expansion->is_recipe_selected)
        return true;
    added_instance->recipe = added_instance->is_selected ? added_instance->recipe : expansion->recipe_index;
    added_instance->is_selected = true;
    return add_edges(expansion, instance, spans + task->link_count, task->deps.count, err);
}

static JoinIndex *build_join_indexes(Expansion *expansion, Arena *arena)
{
    const Task *task = expansion->task;
    JoinIndex *joins = ARENA_NEW(arena, JoinIndex, task->link_count + task->deps.count), *next = joins;
    for (const Input *input = task->inputs; input < task->inputs + task->input_count; input++)
        for (uint32_t i = 0; i < input->count; i++)
            if (input->sources[i].producer != NO_INDEX)
                *next++ = build_join_index(expansion, arena, input->sources[i].producer, NULL);
    for (uint32_t i = 0; i < task->deps.count; i++)
        *next++ = build_join_index(expansion, arena, task->deps.items[i],
                                   expansion->recipe->prunes ? &expansion->recipe->pruning : NULL);
    return joins;
}

static double compute_sweep_size(const Task *task, const Recipe *recipe)
{
    double size = 1;
    for (uint32_t i = 0; i < task->params.count; i++)
        size *= MAX(recipe->choices[task->params.items[i]].count, 1); /* a late param has none yet */
    return size;
}

static bool expand_task_sweep(Expansion *expansion, Arena *arena, GError **err)
{
    const Task *task = expansion->task;
    const JoinIndex *joins = build_join_indexes(expansion, arena);
    uint32_t *values = ARENA_NEW(arena, uint32_t, task->params.count);
    Span *spans = ARENA_NEW(arena, Span, task->link_count + task->deps.count);
    uint32_t size = (uint32_t)compute_sweep_size(task, expansion->recipe);
    for (uint32_t ordinal = 0; ordinal < size; ordinal++) {
        for (uint32_t slot = task->params.count, rest = ordinal; slot-- > 0;) {
            IndexList choice = expansion->recipe->choices[task->params.items[slot]];
            values[slot] = choice.items[rest % choice.count];
            rest /= choice.count;
        }
        bool is_included = !graph_is_excluded(expansion->graph, task, values);
        for (uint32_t i = 0; is_included && i < task->link_count + task->deps.count; i++) {
            const uint32_t *first = joins[i].first + compute_join_group(expansion->recipe, task->params,
                                                                        joins[i].shared, ordinal);
            spans[i] = (Span){first[0], first[1] - first[0]};
            is_included = spans[i].count > 0 ||
                          i >= task->link_count; /* a consumer of an excluded instance is excluded too */
        }
        if (is_included && !add_sweep_entry(expansion, ordinal, values, spans, err))
            return false;
    }
    return true;
}

static bool check_sizes(const Workflow *workflow, GError **err)
{
    double total = 0;
    for (const Task *task = workflow->tasks; task < workflow->tasks + workflow->task_count; task++) {
        for (const Recipe *recipe = workflow->recipes; recipe < workflow->recipes + workflow->recipe_count;
             recipe++) {
            for (uint32_t i = 0; i < task->params.count; i++) {
                const Param *param = &workflow->params[task->params.items[i]];
                if (recipe->choices[task->params.items[i]].count == 0 && !param->late)
                    return fail_at(err, param->position,
                                   "the param '%s' has no values%s%s, and task '%s' needs it; give some here "
                                   "or with --set %s=VALUE",
                                   param->name, recipe->id ? " in recipe " : "", recipe->id ? recipe->id : "",
                                   task->id, param->name);
            }
            if ((total += compute_sweep_size(task, recipe)) > MAX_INSTANCES)
                return fail_at(err, task->node->position,
                               "with task '%s' the sweep has %.0f instances; the limit is %d", task->id,
                               total, MAX_INSTANCES);
        }
    }
    return true;
}

static bool check_recipes(const Workflow *workflow, const char *const *selected_recipes, GError **err)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (uint32_t i = 0; workflow->recipes[0].id && i < workflow->recipe_count; i++)
        g_ptr_array_add(ids, (gpointer)workflow->recipes[i].id);
    for (; selected_recipes && *selected_recipes; selected_recipes++) {
        g_autofree char *suggestion = suggest_name_from_array(*selected_recipes, ids);
        if (!g_ptr_array_find_with_equal_func(ids, *selected_recipes, g_str_equal, NULL))
            return fail(err, "%s has no recipe '%s'%s", workflow->file, *selected_recipes, suggestion);
    }
    return true;
}

static bool expand_task(Expansion *expansion, GError **err)
{
    const Workflow *workflow = expansion->workflow;
    g_autoptr(GHashTable) instances_by_values = NULL;
    if (workflow->recipe_count > 1)
        instances_by_values =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    expansion->instances_by_values = instances_by_values;
    expansion->task = &workflow->tasks[expansion->task_index];
    uint32_t first = expansion->instances->len;
    for (expansion->recipe_index = 0; expansion->recipe_index < workflow->recipe_count;
         expansion->recipe_index++) {
        expansion->recipe = &workflow->recipes[expansion->recipe_index];
        expansion->is_recipe_selected =
            expansion->graph->selection->is_recipe_selected[expansion->recipe_index];
        Span *span = get_entry_span(expansion, expansion->task_index);
        span->first = expansion->entries->len;
        g_auto(Arena) scratch = {0};
        if (!expand_task_sweep(expansion, &scratch, err))
            return false;
        span->count = expansion->entries->len - span->first;
    }
    IndexList *instances = &expansion->graph->task_instances[expansion->task_index];
    instances->items = ARENA_NEW(&expansion->graph->arena, uint32_t, expansion->instances->len - first);
    for (uint32_t i = first; i < expansion->instances->len; i++)
        instances->items[instances->count++] = i;
    return true;
}

/* Groups the edges by one end. Removes duplicates, which are adjacent once `edges` is sorted by the other
 * end.
 */
static Adjacency group_edges(Graph *graph, GArray *edges, bool by_dependant)
{
    Adjacency adjacency = {ARENA_NEW(&graph->arena, uint32_t, graph->count + 2),
                           ARENA_NEW(&graph->arena, uint32_t, edges->len)};
    Edge *edge = (Edge *)edges->data;
    uint32_t *next = adjacency.first + 1;
    for (guint i = 0; i < edges->len; i++)
        next[(by_dependant ? edge[i].to : edge[i].from) + 1]++;
    for (uint32_t i = 0; i < graph->count; i++)
        next[i + 1] += next[i];
    for (guint i = 0; i < edges->len; i++)
        adjacency.items[next[by_dependant ? edge[i].to : edge[i].from]++] =
            by_dependant ? edge[i].from : edge[i].to;
    uint32_t unique_count = 0;
    for (uint32_t end = 0, i = 0; end < graph->count; end++) {
        uint32_t start = unique_count;
        for (; i < adjacency.first[end + 1]; i++) {
            uint32_t other = adjacency.items[i];
            if (unique_count > start && adjacency.items[unique_count - 1] == other)
                continue;
            edge[unique_count] = by_dependant ? (Edge){other, end} : (Edge){end, other};
            adjacency.items[unique_count++] = other;
        }
        adjacency.first[end] = start;
    }
    adjacency.first[graph->count] = unique_count;
    g_array_set_size(edges, unique_count);
    return adjacency;
}

static GArray *create_array(size_t item_size)
{
    return g_array_sized_new(FALSE, FALSE, (guint)item_size, 16);
}

static Graph *expand_static_tasks(const Workflow *workflow, const char *const *recipes,
                                  const char *const *targets, GError **err)
{
    if (!check_sizes(workflow, err) || !check_recipes(workflow, recipes, err))
        return NULL;
    g_autoptr(Graph) graph = graph_new(workflow);
    Selection *selection = ARENA_NEW(&graph->arena, Selection, 1);
    graph->selection = selection;
    selection->is_recipe_selected = ARENA_NEW(&graph->arena, bool, workflow->recipe_count);
    for (uint32_t i = 0; i < workflow->recipe_count; i++)
        selection->is_recipe_selected[i] =
            !recipes || !*recipes || g_strv_contains(recipes, workflow->recipes[i].id);
    g_autoptr(GArray) edges = create_array(sizeof(Edge));
    g_autoptr(GArray) entries = create_array(sizeof(SweepEntry));
    g_autofree Span *entry_spans = g_new0(Span, (size_t)workflow->task_count * workflow->recipe_count);
    Expansion expansion = {.workflow = workflow,
                           .graph = graph,
                           .instances = create_array(sizeof(Instance)),
                           .values = create_array(sizeof(uint32_t)),
                           .links = create_array(sizeof(Span)),
                           .producers = create_array(sizeof(uint32_t)),
                           .edges = edges,
                           .entries = entries,
                           .entry_spans = entry_spans};
    bool expanded = true;
    for (uint32_t i = 0; expanded && i < workflow->task_count; i++) {
        expansion.task_index = workflow->order[i];
        expanded = workflow->tasks[expansion.task_index].is_late || expand_task(&expansion, err);
    }
    graph->count = graph->capacity = expansion.instances->len;
    graph->producer_count = expansion.producers->len;
    graph->instances = (Instance *)g_array_free(expansion.instances, FALSE);
    graph->values = (uint32_t *)g_array_free(expansion.values, FALSE);
    graph->links = (Span *)g_array_free(expansion.links, FALSE);
    graph->producers = (uint32_t *)g_array_free(expansion.producers, FALSE);
    if (!expanded)
        return NULL;
    group_edges(graph, edges, false);
    graph->deps = group_edges(graph, edges, true);
    graph->dependants = group_edges(graph, edges, false);
    if (!instance_configs_assign(graph, 0, true, err) ||
        (targets && *targets && !selection_apply_targets(graph, selection, targets, err)))
        return NULL;
    return g_steal_pointer(&graph);
}

Graph *graph_expand(const Workflow *workflow, const char *const *recipes, const char *const *targets,
                    GError **err)
{
    g_autoptr(Graph) base = expand_static_tasks(workflow, recipes, targets, err);
    if (!base || !workflow->has_late_tasks)
        return g_steal_pointer(&base);
    /* Instances with pending values let everything that does not depend on a value be checked now. */
    g_autoptr(Graph) graph = graph_fork(base, err);
    if (!graph)
        return NULL;
    for (ValueGroup *group = NULL; (group = graph_pop_new_group(graph));)
        graph_defer_group(graph, group, NO_INDEX, NULL);
    if (!graph_commit_growth(graph, true, err))
        return NULL;
    graph_finish_growth(graph);
    return selectors_check_matches(graph->selection->late_targets, graph, err) ? g_steal_pointer(&graph)
                                                                               : NULL;
}
