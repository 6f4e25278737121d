#include "engine/cli/project_loader.h"
#include "engine/cli/terminal.h"
#include "engine/scheduler/action_builder.h"
#include "engine/scheduler/run.h"
#include "engine/workflow/dot.h"
#include "engine/workflow/graph_growth.h"
#include "support/json_writer.h"

/* Graphviz takes minutes beyond this. */
enum { MAX_SVG_NODE_COUNT = 2000 };

static const Option options[] = {
    {.include = sweep_options},
    {.name = "format", .value = "FORMAT", .help = "text (the default), json, dot or svg"},
    {.name = "instances", .help = "in dot and svg, a node for each instance instead of each task"},
    {.name = "json", .help = "the same as --format json"},
    {0},
};

static char *build_instance_command(const ActionContext *action_context, uint32_t instance,
                                    BuiltAction *built_action)
{
    g_autoptr(GString) directory = g_string_new(NULL);
    append_output_directory(action_context->graph, instance, directory);
    bool has_sources = resolve_file_inputs(built_action, action_context, instance, NULL, false, NULL);
    return has_sources ? format_instance_command(action_context, instance,
                                                 built_action_get_sources(built_action), directory->str)
                       : NULL;
}

static void print_json(const Graph *graph, GString *json)
{
    g_autofree char *root = g_get_current_dir();
    g_auto(BuiltAction) built_action = {0};
    g_autofree uint32_t *output_indexes = g_new0(uint32_t, graph->count + 1);
    g_string_append(json, "{\"tasks\":[");
    for (uint32_t i = 0, written_count = 0; i < graph->count; i++) {
        if (!graph->instances[i].is_selected)
            continue;
        output_indexes[i] = written_count++;
        g_autofree char *command =
            build_instance_command(&(ActionContext){.graph = graph, .root = root}, i, &built_action);
        json_append_string_member(g_string_append(json, output_indexes[i] ? ",\n{" : "\n{"), "task",
                                  graph_get_task(graph, i)->id);
        json_append_string_member(json, "recipe", graph->workflow->recipes[graph->instances[i].recipe].id);
        graph_append_params(graph, i, g_string_append(json, ",\"params\":"));
        json_append_string_member(json, "command", command);
        if (graph_find_pending_param(graph, i) != NO_INDEX)
            json_append_boolean_member(json, "pending", true);
        g_string_append(json, ",\"deps\":[");
        IndexList deps = adjacency_get_neighbours(&graph->deps, i);
        for (uint32_t k = 0; k < deps.count; k++)
            g_string_append_printf(json, "%s%u", k ? "," : "", output_indexes[deps.items[k]]);
        print_and_clear(g_string_append(json, "]}"));
    }
    g_string_append(json, "]}\n");
}

static void print_outline(const Graph *graph, GString *out)
{
    const Workflow *workflow = graph->workflow;
    for (uint32_t i = 0; i < workflow->task_count; i++) {
        const Task *task = &workflow->tasks[workflow->order[i]];
        uint32_t selected_count = graph_count_selected(graph, workflow->order[i]);
        if (selected_count == 0 && (!task->is_late || graph->task_instances[workflow->order[i]].count > 0))
            continue;
        bool is_pending = graph_is_task_pending(graph, workflow->order[i]);
        if (is_pending)
            g_string_append_printf(out, "%-20s %6s", task->label, PENDING_VALUE_TEXT);
        else
            g_string_append_printf(out, "%-20s %6u", task->label, selected_count);
        for (uint32_t k = 0, printed_count = 0; k < task->params.count; k++)
            if (param_is_swept(&workflow->params[task->params.items[k]]))
                g_string_append_printf(out, "%s%s", printed_count++ ? " x " : "  by ",
                                       task_get_param_name(task, task->params.items[k]));
        for (uint32_t k = 0; k < task->needs.count; k++)
            g_string_append_printf(out, "%s%s", k ? ", " : "  after ",
                                   workflow->tasks[task->needs.items[k]].label);
        g_string_append(out, is_pending ? "  (values pending)\n" : "\n");
    }
}

static bool print_dot_or_svg(const Graph *graph, bool instances, bool as_svg, GString *out, GError **err)
{
    uint32_t node_count = instances ? graph_count_selected(graph, NO_INDEX) : graph->workflow->task_count;
    if (as_svg && node_count > MAX_SVG_NODE_COUNT)
        return fail(err,
                    "the graph has %u nodes, and an SVG can have %d; name some tasks, or use --format dot",
                    node_count, MAX_SVG_NODE_COUNT);
    dot_write_graph(graph, instances, out);
    g_autofree char *svg = as_svg ? dot_render(out->str, "svg", err) : NULL;
    if (svg)
        g_string_assign(out, svg);
    return svg || !as_svg;
}

/* Gives late params their last known values. They stay pending if the project cannot be checked. */
static void load_late_values(LoadedWorkflow *loaded)
{
    g_autoptr(Project) project =
        loaded->graph->growth ? open_workflow_project(loaded, PROJECT_READ, NULL) : NULL;
    g_autoptr(Run) run = project ? run_new(project, loaded->graph, &(RunOptions){.is_dry_run = true}) : NULL;
    if (!run || !run_execute(run, NULL))
        return;
    graph_free(loaded->graph);
    loaded->graph = graph_ref(run_get_graph(run));
}

static int print_graph(const Arguments *arguments, GError **err)
{
    g_auto(LoadedWorkflow) loaded = {0};
    if (!loaded_workflow_read(&loaded, arguments, err))
        return EXIT_BAD_INPUT;
    load_late_values(&loaded);
    const char *format =
        arguments_has_option(arguments, "json") ? "json" : arguments_get_string(arguments, "format");
    g_autoptr(GString) out = g_string_new(NULL);
    if (!format || g_str_equal(format, "text"))
        print_outline(loaded.graph, out);
    else if (g_str_equal(format, "json"))
        print_json(loaded.graph, out);
    else if (!g_str_equal(format, "dot") && !g_str_equal(format, "svg"))
        return fail(err, "there is no format '%s'; choose from text, json, dot, svg", format);
    else if (!print_dot_or_svg(loaded.graph, arguments_has_option(arguments, "instances"),
                               g_str_equal(format, "svg"), out, err))
        return EXIT_BAD_INPUT;
    print_and_clear(out);
    return 0;
}

const Command command_graph = {
    .name = "graph",
    .usage = "FILE [TASK...]",
    .summary = "check a workflow, and show its tasks and their dependencies",
    .options = options,
    .min_operands = 1,
    .max_operands = -1,
    .run = print_graph,
};
