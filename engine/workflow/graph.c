#include "engine/workflow/graph.h"

#include "engine/workflow/index_set.h"
#include "engine/workflow/path_component.h"
#include "engine/workflow/value_names.h"
#include "support/json_writer.h"
#include "support/string_append.h"

Graph *graph_new(const Workflow *workflow)
{
    Graph *graph = g_atomic_rc_box_new0(Graph);
    graph->workflow = workflow;
    graph->params = workflow->params;
    graph->task_instances = ARENA_NEW(&graph->arena, IndexList, workflow->task_count);
    return graph;
}

Graph *graph_ref(const Graph *graph)
{
    return g_atomic_rc_box_acquire((Graph *)graph);
}

static void clear_graph(gpointer data)
{
    Graph *graph = data;
    if (graph->growth) {
        graph_growth_free(graph->growth);
    } else {
        g_free(graph->instances);
        g_free(graph->values);
        g_free(graph->links);
        g_free(graph->producers);
        g_free(graph->configs);
    }
    graph_free(graph->base);
    g_clear_pointer(&graph->instance_errors, g_hash_table_unref);
    g_clear_pointer(&graph->configs_by_values, g_hash_table_unref);
    arena_clear(&graph->arena);
}

void graph_free(Graph *graph)
{
    if (graph)
        g_atomic_rc_box_release_full(graph, clear_graph);
}

void graph_list_dependants(const Graph *graph, uint32_t instance, GArray *dependants)
{
    if (!graph->growth) {
        IndexList known = adjacency_get_neighbours(&graph->dependants, instance);
        g_array_append_vals(dependants, known.items, known.count);
        return;
    }
    for (uint32_t i = instance + 1; i < graph->count; i++)
        if (index_set_contains(adjacency_get_neighbours(&graph->deps, i), instance))
            g_array_append_vals(dependants, &i, 1);
}

static bool is_value_excluded(const Graph *graph, const Exclusion *exclusion, uint32_t position,
                              uint32_t index)
{
    const Param *param = &graph->params[exclusion->params.items[position]];
    if (index < param->count)
        return exclusion->matches[position][index];
    const char **name = exclusion->names[position];
    while (*name && !value_has_name(&param->values[index], *name))
        name++;
    return *name && !value_is_pending(&param->values[index]);
}

static bool has_matching_exclusion(const Graph *graph, const Task *task, const uint32_t *values,
                                   const Exclusion *exclusions, uint32_t count)
{
    for (const Exclusion *exclusion = exclusions; exclusion < exclusions + count; exclusion++) {
        bool matches = true;
        for (uint32_t i = 0; matches && i < exclusion->params.count; i++) {
            uint32_t slot = index_set_find(task->params, exclusion->params.items[i]);
            matches = slot != NO_INDEX && is_value_excluded(graph, exclusion, i, values[slot]);
        }
        if (matches)
            return true;
    }
    return false;
}

bool graph_is_excluded(const Graph *graph, const Task *task, const uint32_t *values)
{
    return has_matching_exclusion(graph, task, values, graph->workflow->exclusions,
                                  graph->workflow->exclusion_count) ||
           has_matching_exclusion(graph, task, values, task->exclusions, task->exclusion_count);
}

uint32_t graph_count_selected(const Graph *graph, uint32_t task)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < (task == NO_INDEX ? graph->count : graph->task_instances[task].count); i++)
        count += graph->instances[task == NO_INDEX ? i : graph->task_instances[task].items[i]].is_selected;
    return count;
}

bool graph_has_several_instances(const Graph *graph, uint32_t task)
{
    const Task *definition = &graph->workflow->tasks[task];
    if (!definition->is_late)
        return graph->task_instances[task].count > 1;
    for (uint32_t slot = 0; slot < definition->params.count; slot++)
        if (param_is_swept(&graph->workflow->params[definition->params.items[slot]]))
            return true;
    return false;
}

Bindings graph_get_bindings(const Graph *graph, uint32_t instance)
{
    return (Bindings){.workflow = graph->workflow,
                      .params = graph->params,
                      .task = graph_get_task(graph, instance),
                      .values = graph->values + graph->instances[instance].values};
}

static const Value *get_slot_value(const Graph *graph, uint32_t instance, uint32_t slot)
{
    const Param *param = &graph->params[graph_get_task(graph, instance)->params.items[slot]];
    return &param->values[graph->values[graph->instances[instance].values + slot]];
}

const Value *graph_get_value(const Graph *graph, uint32_t instance, uint32_t param)
{
    uint32_t slot = index_set_find(graph_get_task(graph, instance)->params, param);
    return slot == NO_INDEX ? NULL : get_slot_value(graph, instance, slot);
}

void graph_append_label(const Graph *graph, uint32_t instance, const Task *task, const IndexList *only,
                        GString *out)
{
    size_t start = out->len;
    IndexList params = graph_get_task(graph, instance)->params;
    for (uint32_t slot = 0; slot < params.count; slot++) {
        const Param *param = &graph->workflow->params[params.items[slot]];
        if (only ? !index_set_contains(*only, params.items[slot]) : !param_is_swept(param))
            continue;
        if (out->len > start)
            g_string_append_c(out, ',');
        string_append(
            g_string_append_c(string_append(out, task_get_param_name(task, params.items[slot])), '='),
            get_slot_value(graph, instance, slot)->label);
    }
    path_component_shorten(out, start, MAX_DIRECTORY_NAME_LENGTH);
}

void graph_append_path(const Graph *graph, uint32_t instance, GString *out)
{
    size_t task_label_end = string_append(out, graph_get_task(graph, instance)->label)->len;
    graph_append_label(graph, instance, graph_get_task(graph, instance), NULL, g_string_append_c(out, '/'));
    if (out->len == task_label_end + 1)
        g_string_truncate(out, task_label_end);
}

char *graph_format_path(const Graph *graph, uint32_t instance)
{
    GString *path = g_string_new(NULL);
    graph_append_path(graph, instance, path);
    return g_string_free(path, FALSE);
}

void graph_append_params(const Graph *graph, uint32_t instance, GString *json)
{
    IndexList params = graph_get_task(graph, instance)->params;
    g_string_append_c(json, '{');
    for (uint32_t slot = 0; slot < params.count; slot++)
        json_append_string_member(json,
                                  task_get_param_name(graph_get_task(graph, instance), params.items[slot]),
                                  get_slot_value(graph, instance, slot)->text);
    g_string_append_c(json, '}');
}
