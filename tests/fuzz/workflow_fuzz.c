/* Any bytes as a workflow: parsed, expanded and planned. Nothing is run.
 * A first line that starts with # is also the command line: overrides, recipes and targets. */
#include "engine/scheduler/action_builder.h"
#include "engine/workflow/workflow_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MAX_PLANNED = 50, LARGEST_EXPANDED = 20000 };
enum { SETS, RECIPES, TARGETS, LIST_COUNT };

/* Fills the lists with parts of the words that it returns. */
static GStrv read_request(const char *text, GPtrArray *lists[LIST_COUNT])
{
    g_autofree char *line = text[0] == '#' ? g_strndup(text + 1, strcspn(text + 1, "\n")) : g_strdup("");
    GStrv words = g_strsplit(line, " ", -1);
    for (char **word = words; *word; word++) {
        if (g_str_has_prefix(*word, "--recipe="))
            g_ptr_array_add(lists[RECIPES], *word + strlen("--recipe="));
        else if (**word && line[0] != ' ') /* which leaves ordinary comments alone */
            g_ptr_array_add(lists[(*word)[strcspn(*word, "=/")] == '=' ? SETS : TARGETS], *word);
    }
    for (int i = 0; i < LIST_COUNT; i++)
        g_ptr_array_add(lists[i], NULL);
    return words;
}

/* Expanding a built-in starts a program. A sweep that is far past the limit is cheap, as it is refused. */
static bool is_small_workflow(const Workflow *workflow)
{
    for (uint32_t i = 0; i < workflow->task_count; i++)
        if (workflow->tasks[i].builtin)
            return false;
    double combinations = 1;
    for (uint32_t i = 0; i < workflow->param_count; i++)
        combinations *= MAX(workflow->params[i].count, 1);
    return combinations <= LARGEST_EXPANDED || combinations > MAX_INSTANCES * 1e3;
}

static void check_instance(const Graph *graph, uint32_t instance, BuiltAction *plan)
{
    g_autofree char *path = graph_format_path(graph, instance);
    g_autofree bool *chosen = g_new0(bool, graph->count);
    g_assert(is_safe_relative_path(path) && graph_select_instances(graph, path, chosen, NULL) &&
             chosen[instance]);
    const Task *task = graph_get_task(graph, instance);
    uint32_t sources = 0;
    for (uint32_t k = 0; k < task->input_count; k++)
        sources += task->inputs[k].count;
    if (sources == task->link_count)
        build_action(plan, &(ActionContext){.graph = graph, .root = "/project"}, instance, (EntryReader){0},
                     NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (memmem(data, size, "files", strlen("files"))) /* a pattern would walk the disk */
        return 0;
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    g_autoptr(GPtrArray) sets = g_ptr_array_new(), recipes = g_ptr_array_new(), targets = g_ptr_array_new();
    g_auto(GStrv) words = read_request(text->str, (GPtrArray *[]){sets, recipes, targets});
    g_autoptr(GError) error = NULL;
    g_autoptr(Workflow) workflow =
        workflow_parse("w.yaml", text->str, size, (const char **)sets->pdata, &error);
    g_autoptr(Graph) graph =
        workflow && is_small_workflow(workflow)
            ? graph_expand(workflow, (const char **)recipes->pdata, (const char **)targets->pdata, &error)
            : NULL;
    bool requested = sets->pdata[0] || recipes->pdata[0] || targets->pdata[0];
    g_assert(!error || requested || g_str_has_prefix(error->message, "w.yaml:"));
    g_auto(BuiltAction) plan = {0};
    for (uint32_t i = 0; graph && i < MIN(graph->count, MAX_PLANNED); i++)
        check_instance(graph, i, &plan);
    return 0;
}
