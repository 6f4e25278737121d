#include "engine/workflow/dot.h"

#include "engine/workflow/graph_growth.h"
#include "engine/workflow/index_set.h"
#include "support/subprocess.h"

static void append_label(GString *dot, const char *text)
{
    for (const char *c = text; *c; c++) {
        if (*c == '"' || *c == '\\')
            g_string_append_c(dot, '\\');
        if (*c == '&')
            g_string_append(dot, "&amp;");
        else
            g_string_append_c(dot, g_ascii_iscntrl(*c) ? ' ' : *c);
    }
}

static void write_instances(const Graph *graph, GString *dot)
{
    for (uint32_t i = 0; i < graph->count; i++) {
        if (!graph->instances[i].is_selected)
            continue;
        g_string_append_printf(dot, "  n%u [label=\"", i);
        append_label(dot, graph_get_task(graph, i)->id);
        graph_append_label(graph, i, graph_get_task(graph, i), NULL, g_string_append(dot, "\\n"));
        g_string_append(dot, "\"];\n");
        IndexList deps = adjacency_get_neighbours(&graph->deps, i);
        for (uint32_t k = 0; k < deps.count; k++)
            g_string_append_printf(dot, "  n%u -> n%u;\n", deps.items[k], i);
    }
}

static void write_task(const Graph *graph, uint32_t index, GString *dot)
{
    const Task *task = &graph->workflow->tasks[index];
    uint32_t selected_count = graph_count_selected(graph, index);
    if (selected_count == 0 && (!task->is_late || graph->task_instances[index].count > 0))
        return;
    g_string_append_printf(dot, "  n%u [label=\"", index);
    append_label(dot, task->id);
    if (graph_is_task_pending(graph, index))
        g_string_append(dot, "\\nvalues pending");
    else if (selected_count != 1)
        g_string_append_printf(dot, "\\n%u instances", selected_count);
    g_string_append(dot, "\"];\n");
    for (uint32_t i = 0; i < task->needs.count; i++)
        g_string_append_printf(dot, "  n%u -> n%u%s;\n", task->needs.items[i], index,
                               index_set_contains(task->producers, task->needs.items[i]) ? ""
                                                                                         : " [style=dashed]");
}

void dot_write_graph(const Graph *graph, bool instances, GString *dot)
{
    g_string_append(dot,
                    "digraph workflow {\n"
                    "  node [shape=box, style=\"rounded,filled\", fillcolor=\"#eef3f8\", color=\"#5b7083\","
                    " fontname=\"sans-serif\", fontsize=11];\n"
                    "  edge [color=\"#5b7083\", arrowsize=0.7];\n");
    if (instances)
        write_instances(graph, dot);
    for (uint32_t i = 0; !instances && i < graph->workflow->task_count; i++)
        write_task(graph, graph->workflow->order[i], dot);
    g_string_append(dot, "}\n");
}

char *dot_render(const char *dot, const char *format, GError **err)
{
    g_autofree char *option = g_strconcat("-T", format, NULL);
    char *rendered = subprocess_capture_output((const char *const[]){"dot", option, NULL}, dot, err);
    if (!rendered)
        error_add_context(err, "drawing a graph needs Graphviz (the package graphviz)");
    return rendered;
}
