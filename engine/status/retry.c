#include "engine/status/retry.h"

/* graph_select_instances() compares each target with every instance of its task. A list that needs more
 * comparisons is replaced by one selector, even if that matches additional instances. */
enum { MAX_SELECTOR_COMPARISONS = 10000000 };

enum { IS_DOWNSTREAM = 1, IS_BLOCKED = 2 };

bool *retry_find_instances(const StatusTable *table, const bool *is_start)
{
    const Graph *graph = table->graph;
    g_autofree uint8_t *flags = g_new0(uint8_t, graph->count + 1);
    bool *is_retried = g_new0(bool, graph->count + 1);
    for (uint32_t i = 0; i < graph->count; i++) {
        IndexList deps = adjacency_get_neighbours(&graph->deps, i);
        for (uint32_t k = 0; k < deps.count; k++)
            flags[i] |= flags[deps.items[k]];
        if (is_start[i])
            flags[i] = IS_DOWNSTREAM;
        else if (!(flags[i] & IS_DOWNSTREAM) && display_state_is_failure(table->entries[i].state) &&
                 !table->entries[i].result)
            flags[i] = IS_BLOCKED;
        is_retried[i] = flags[i] == IS_DOWNSTREAM && graph->instances[i].is_selected;
    }
    return is_retried;
}

/* "TASK/k=v,k=v", with the swept params that have one value in all of `instances`, which are of one task. */
static char *build_common_selector(const Graph *graph, const GArray *instances, const bool *may_change)
{
    uint32_t first = g_array_index(instances, uint32_t, 0);
    const Task *task = graph_get_task(graph, first);
    g_autofree uint32_t *common_params = g_new(uint32_t, task->params.count + 1);
    uint32_t common_count = 0;
    for (uint32_t k = 0; k < task->params.count; k++) {
        uint32_t param = task->params.items[k];
        bool is_common = param_is_swept(&graph->workflow->params[param]) && !may_change[param];
        for (guint i = 1; is_common && i < instances->len; i++)
            is_common = graph_get_value(graph, g_array_index(instances, uint32_t, i), param) ==
                        graph_get_value(graph, first, param);
        if (is_common)
            common_params[common_count++] = param;
    }
    if (common_count == 0)
        return g_strdup(task->id);
    GString *selector = g_string_append_c(g_string_new(task->label), '/');
    graph_append_label(graph, first, graph_get_task(graph, first), &(IndexList){common_params, common_count},
                       selector);
    return g_string_free(selector, FALSE);
}

static bool are_flags_equal(IndexList instances, const bool *left, const bool *right)
{
    for (uint32_t i = 0; i < instances.count; i++)
        if (left[instances.items[i]] != right[instances.items[i]])
            return false;
    return true;
}

static void add_task_targets(const Graph *graph, IndexList all, const bool *is_retried,
                             const bool *may_change, bool *matches, GStrvBuilder *targets)
{
    g_autoptr(GArray) instances = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < all.count; i++)
        if (is_retried[all.items[i]])
            g_array_append_val(instances, all.items[i]);
    if (instances->len == 0)
        return;
    IndexList params = graph_get_task(graph, all.items[0])->params;
    bool has_changing_param = false;
    for (uint32_t slot = 0; slot < params.count; slot++)
        has_changing_param |= may_change[params.items[slot]];
    g_autofree char *selector =
        instances->len > 1 || has_changing_param ? build_common_selector(graph, instances, may_change) : NULL;
    if (selector && graph_select_instances(graph, selector, matches, NULL) &&
        (has_changing_param || are_flags_equal(all, matches, is_retried) ||
         (uint64_t)instances->len * all.count > MAX_SELECTOR_COMPARISONS)) {
        g_strv_builder_add(targets, selector);
        return;
    }
    for (guint i = 0; i < instances->len; i++) {
        g_autofree char *path = graph_format_path(graph, g_array_index(instances, uint32_t, i));
        g_strv_builder_add(targets, path);
    }
}

/* By param: its values come from a task that is retried, so no target can name them. */
static bool *find_changing_params(const Graph *graph, const bool *is_retried)
{
    bool *may_change = g_new0(bool, graph->workflow->param_count + 1);
    for (uint32_t param = 0; param < graph->workflow->param_count; param++) {
        const LateParam *late = graph->params[param].late;
        IndexList sources = late ? graph->task_instances[late->task] : (IndexList){0};
        for (uint32_t i = 0; i < sources.count; i++)
            may_change[param] |= is_retried[sources.items[i]];
    }
    return may_change;
}

GStrv retry_select_targets(const StatusTable *table, const bool *is_start)
{
    const Graph *graph = table->graph;
    g_autofree bool *is_retried = retry_find_instances(table, is_start);
    g_autofree bool *matches = g_new0(bool, graph->count + 1);
    g_autofree bool *may_change = find_changing_params(graph, is_retried);
    g_autoptr(GStrvBuilder) targets = g_strv_builder_new();
    for (uint32_t task = 0; task < graph->workflow->task_count; task++)
        add_task_targets(graph, graph->task_instances[task], is_retried, may_change, matches, targets);
    return g_strv_builder_end(targets);
}
