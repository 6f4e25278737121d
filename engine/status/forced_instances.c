#include "engine/status/forced_instances.h"

bool forced_instances_init(ForcedInstances *forced, const Graph *graph, const char *const *selectors,
                           GError **err)
{
    *forced = (ForcedInstances){g_new0(bool, graph->count + 1), g_ptr_array_new_with_free_func(g_free)};
    for (; *selectors; selectors++) {
        if (!graph_select_instances(graph, *selectors, forced->flags, err))
            return fail_with_position(err, (Position){.file = "--force"});
        g_ptr_array_add(forced->selectors, g_strdup(*selectors));
    }
    g_ptr_array_add(forced->selectors, NULL);
    return true;
}

void forced_instances_clear(ForcedInstances *forced)
{
    g_free(forced->flags);
    g_clear_pointer(&forced->selectors, g_ptr_array_unref);
}

void forced_instances_add(ForcedInstances *forced, const Graph *graph, uint32_t instance)
{
    if (graph_get_task(graph, instance)->is_late)
        g_ptr_array_insert(forced->selectors, (int)forced->selectors->len - 1,
                           graph_format_path(graph, instance));
    else
        forced->flags[instance] = true;
}

void forced_instances_remove_completed(ForcedInstances *forced, const Run *run)
{
    const Graph *graph = run_get_graph(run);
    g_ptr_array_remove_range(forced->selectors, 0, forced->selectors->len - 1);
    for (uint32_t i = 0; i < graph->count; i++) {
        if (run_is_forced(run, i) && run_get_state(run, i) != INSTANCE_RAN)
            forced_instances_add(forced, graph, i);
        else if (!graph_get_task(graph, i)->is_late)
            forced->flags[i] = false;
    }
}
