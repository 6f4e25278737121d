#include "engine/workflow/search_tasks.h"

#include "engine/workflow/index_set.h"
#include "engine/workflow/path_component.h"
#include "engine/workflow/search_settings.h"
#include "support/files.h"

static const Node *create_text_node(Arena *arena, Position position, const char *text)
{
    return arena_copy(arena,
                      &(Node){.kind = NODE_SCALAR, .position = position, .text = arena_strdup(arena, text)},
                      sizeof(Node));
}

static void set_text_entry(Arena *arena, const Node **map, const char *key, Position position,
                           const char *text)
{
    *map = node_replace_entry(arena, *map, create_text_node(arena, position, key),
                              create_text_node(arena, position, text));
}

static const Node *build_summary_node(Arena *arena, const Param *param)
{
    const SearchSettings *settings = param_get_search(param);
    Position position = param->late->node->position;
    const Node *empty = arena_copy(arena, &(Node){.kind = NODE_MAP, .position = position}, sizeof(Node));
    const Node *task = empty, *inputs = empty, *outputs = empty;
    for (size_t k = 0; k < settings->study.objective_count; k++) {
        g_autofree char *name = g_strdup_printf("objective%zu", k + 1);
        set_text_entry(arena, &inputs, name, settings->objectives[k].node->position,
                       settings->objectives[k].source);
    }
    g_autoptr(GString) command = g_string_new("cp");
    for (const char *const *name = (const char *const[]){SEARCH_TABLE_NAMES, NULL}; *name; name++) {
        g_autofree char *file = g_strconcat(*name, ".csv", NULL);
        set_text_entry(arena, &outputs, *name, position, file);
        g_string_append_printf(command, " " ACTION_INPUTS "/%s", file);
    }
    set_text_entry(arena, &task, "command", position, g_string_append(command, " " ACTION_WORK)->str);
    set_text_entry(arena, &task, "shell", position, "sh");
    task = node_replace_entry(arena, task, create_text_node(arena, position, "inputs"), inputs);
    return node_replace_entry(arena, task, create_text_node(arena, position, "outputs"), outputs);
}

static const char *concatenate(Arena *arena, const char *first, const char *second)
{
    g_autofree char *text = g_strconcat(first, second, NULL);
    return arena_strdup(arena, text);
}

uint32_t search_tasks_add_summary(Workflow *workflow, const Param *param)
{
    Arena *arena = &workflow->arena;
    const Scope *scope = param->scope;
    const char *name = strrchr(param->name, ':') ? strrchr(param->name, ':') + 1 : param->name;
    while (workflow_find_task(workflow, concatenate(arena, scope->task_prefix, name), NULL) != NO_INDEX)
        name = concatenate(arena, name, "-search");
    Task task = {.id = concatenate(arena, scope->task_prefix, name),
                 .label = concatenate(arena, scope->label_prefix, path_component_escape(arena, name)),
                 .scope = scope,
                 .node = build_summary_node(arena, param),
                 .summarized_search = param};
    task.short_id = task.id;
    task.short_label = task.label;
    workflow->tasks = memcpy(ARENA_NEW(arena, Task, workflow->task_count + 1), workflow->tasks,
                             workflow->task_count * sizeof(Task));
    workflow->tasks[workflow->task_count++] = task;
    g_hash_table_insert(workflow->task_ids, (gpointer)task.id, GUINT_TO_POINTER(workflow->task_count));
    return workflow->task_count - 1;
}

static void shift_segment_indexes(const Template *template, bool is_output, uint32_t first)
{
    for (TemplateSegment *segment = template->segments; segment < template->segments + template->count;
         segment++)
        if (is_output ? segment->kind == SEGMENT_OUTPUT
                      : segment->kind == SEGMENT_INPUT || segment->kind == SEGMENT_INDEX)
            segment->index += segment->index >= first;
}

/* Inserts `item` among the task's inputs or outputs, which are sorted by the name that each starts with.
 * Returns the new array, or NULL if the name is taken. */
static void *insert_named_item(Arena *arena, const Task *task, bool is_output, const void *item)
{
    const char *items = is_output ? (const char *)task->outputs.items : (const char *)task->inputs;
    size_t size = is_output ? sizeof(Setting) : sizeof(Input);
    uint32_t count = is_output ? task->outputs.count : task->input_count, index = 0;
    while (index < count && compare_strings(items + index * size, item) < 0)
        index++;
    if (index < count && compare_strings(items + index * size, item) == 0)
        return NULL;
    char *grown = memcpy(arena_alloc(arena, (count + 1) * size), items, index * size);
    memcpy(grown + index * size, item, size);
    memcpy(grown + (index + 1) * size, items + index * size, (count - index) * size);
    shift_segment_indexes(&task->command, is_output, index);
    for (uint32_t i = 0; i < task->env.count; i++)
        shift_segment_indexes(&task->env.items[i].value, is_output, index);
    return grown;
}

static bool link_checkpoint(Workflow *workflow, uint32_t index, const Param *param, GError **err)
{
    Arena *arena = &workflow->arena;
    Task *task = &workflow->tasks[index];
    Position position = node_get_value(task->node, "checkpoint")->position;
    const Node *node = create_text_node(arena, position, RUNG_CHECKPOINT_NAME "/");
    TemplateSegment text = {.kind = SEGMENT_TEXT, .text = node->text, .length = (uint32_t)strlen(node->text)};
    Template directory = {node, arena_copy(arena, &text, sizeof text), 1};
    InputSource source = {
        .path = directory, .producer = index, .output = RUNG_CHECKPOINT_NAME, .is_previous_rung = true};
    Input input = {.name = RUNG_CHECKPOINT_NAME,
                   .position = position,
                   .node = node,
                   .sources = arena_copy(arena, &source, sizeof source),
                   .count = 1};
    Input *inputs = insert_named_item(arena, task, false, &input);
    Setting *outputs =
        insert_named_item(arena, task, true, &(Setting){RUNG_CHECKPOINT_NAME, position, directory});
    if (!inputs || !outputs)
        return fail_at(err, position,
                       "halving needs the name '" RUNG_CHECKPOINT_NAME
                       "' in task '%s'; rename that input or output",
                       task->id);
    task->inputs = inputs;
    task->input_count++;
    task->link_count++;
    task->outputs = (Settings){outputs, task->outputs.count + 1};
    task->halving_search = param;
    return true;
}

static bool has_resource_reference(const Task *task, uint32_t param, const char *resource)
{
    for (const ParamReference *reference = task->references; reference; reference = reference->next)
        if (reference->param == param && g_strcmp0(reference->field, resource) == 0)
            return true;
    return false;
}

static bool link_search_checkpoints(Workflow *workflow, uint32_t param, const SearchSettings *settings,
                                    GError **err)
{
    g_autofree bool *uses_resource = g_new0(bool, workflow->task_count);
    for (const uint32_t *index = workflow->order; index < workflow->order + workflow->task_count; index++) {
        const Task *task = &workflow->tasks[*index];
        if (!index_set_contains(task->params, param))
            continue;
        uses_resource[*index] = has_resource_reference(task, param, settings->resource);
        for (uint32_t i = 0; i < task->needs.count; i++)
            uses_resource[*index] |= uses_resource[task->needs.items[i]];
        if (uses_resource[*index] && task->checkpoint && !task->builtin && !task->halving_search &&
            !link_checkpoint(workflow, *index, &workflow->params[param], err))
            return false;
    }
    const Param *search = &workflow->params[param];
    return uses_resource[search->late->task] ||
           fail_at(
               err, node_get_value(search->late->node, "halving")->position,
               "neither task '%s' nor one before it uses {%s.%s}, so every rung would give the same values",
               workflow->tasks[search->late->task].id, search->name, settings->resource);
}

bool search_tasks_link_checkpoints(Workflow *workflow, GError **err)
{
    for (uint32_t param = 0; param < workflow->param_count; param++) {
        const SearchSettings *settings = param_get_search(&workflow->params[param]);
        if (settings && settings->resource && !link_search_checkpoints(workflow, param, settings, err))
            return false;
    }
    return true;
}
