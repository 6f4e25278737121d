#include "engine/workflow/input_reader.h"

#include "engine/workflow/config_input.h"
#include "engine/workflow/index_set.h"
#include "engine/workflow/scope.h"
#include "engine/workflow/sweep.h"
#include "support/files.h"

#include <unistd.h>

/* Inputs are sorted with compare_strings(). */
G_STATIC_ASSERT(offsetof(Input, name) == 0);

/* "data.csv" is a file, even beside a task called data, unless that task says it has such an output. */
static void find_producer(const Workflow *workflow, const Task *task, const char *text, InputSource *source)
{
    const char *dot = strrchr(text, '.');
    g_autofree char *id = dot ? g_strndup(text, (gsize)(dot - text)) : NULL;
    uint32_t producer = id ? scope_find_task(workflow, source->path.node, id, NULL) : NO_INDEX;
    if (producer == NO_INDEX)
        return;
    bool declared = node_get_value(node_get_value(workflow->tasks[producer].node, "outputs"), dot + 1);
    if ((!declared || &workflow->tasks[producer] == task) && access(text, F_OK) == 0)
        return;
    source->producer = producer;
    source->output = dot + 1;
}

static bool read_source(Workflow *workflow, Task *task, const Node *node, InputSource *source, GError **err)
{
    source->producer = NO_INDEX;
    const char *text = NULL;
    if (!node_read_text(node, "an input", &text, err) ||
        !template_parse(workflow, task, node, text, TEMPLATE_PARAMS, &source->path, err))
        return false;
    if (template_get_literal(&source->path))
        find_producer(workflow, task, template_get_literal(&source->path), source);
    if (source->producer != NO_INDEX) {
        task->link_count++;
        index_set_add(&workflow->arena, &task->producers, source->producer);
        index_set_add(&workflow->arena, &task->needs, source->producer);
    }
    return true;
}

/* An item that stands for a list, which an include has passed, is replaced by the items of that list. */
static void collect_items(const Workflow *workflow, const Node *value, GPtrArray *items)
{
    for (size_t i = 0; i < node_get_item_count(value); i++) {
        const Node *item = node_get_item(value, i), *resolved = scope_resolve_input(workflow, item);
        if (resolved == item)
            g_ptr_array_add(items, (gpointer)item);
        else
            collect_items(workflow, resolved, items);
    }
}

static bool read_input(Workflow *workflow, Task *task, const Node *key, const Node *value, Input *input,
                       GError **err)
{
    *input = (Input){
        .name = key->text, .position = key->position, .node = value, .is_list = value->kind == NODE_LIST};
    bool is_config = value->kind == NODE_MAP && !value->text;
    if (!check_identifier(key, "an input", err) ||
        (is_config && !config_input_read(workflow, task, value, input, err)))
        return false;
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    collect_items(workflow, is_config ? node_get_value(value, "file") : value, items);
    if (items->len == 0)
        return fail_at(err, key->position, "the input '%s' needs a file, a directory, a glob or TASK.OUTPUT",
                       key->text);
    input->count = items->len;
    input->sources = ARENA_NEW(&workflow->arena, InputSource, input->count);
    for (uint32_t i = 0; i < input->count; i++)
        if (!read_source(workflow, task, items->pdata[i], &input->sources[i], err))
            return false;
    return !is_config || (input->count == 1 && input->sources[0].producer == NO_INDEX) ||
           fail_at(err, node_get_value(value, "file")->position,
                   "the file of a config input must be one file, and not a task's output; a param can take "
                   "values "
                   "from an output, as {from: TASK.OUTPUT}");
}

static bool mentions_text(const Node *node, const char *text)
{
    bool is_mentioned = node && node->text && strstr(node->text, text);
    for (size_t i = 0; node && !is_mentioned && i < node->count; i++)
        is_mentioned = mentions_text(node->items[i], text);
    return is_mentioned;
}

/* A param that stands for an input becomes one where the command or the environment mentions it. */
static bool add_passed_input(Workflow *workflow, Task *task, const Node *param, GError **err)
{
    const Node *value = scope_resolve_name(workflow, param, param->text).input;
    g_autofree char *placeholder = g_strdup_printf("{%s}", param->text);
    if (!value || task->builtin ||
        !(mentions_text(node_get_value(task->node, "command"), placeholder) ||
          mentions_text(node_get_value(task->node, "env"), placeholder) ||
          mentions_text(node_get_value(task->scope->root, "env"), placeholder)))
        return true;
    for (uint32_t i = 0; i < task->input_count; i++)
        if (task->inputs[i].node == value)
            return true;
    g_autoptr(GString) name = g_string_new(param->text);
    while (node_get_value(node_get_value(task->node, "inputs"), name->str))
        g_string_append(name, "-param");
    Node key = {.position = value->position, .text = arena_strdup(&workflow->arena, name->str)};
    return read_input(workflow, task, &key, value, &task->inputs[task->input_count++], err);
}

bool task_read_inputs(Workflow *workflow, Task *task, GError **err)
{
    const Node *map = node_get_value(task->node, "inputs"), *params = task->scope->params;
    size_t passed_count = task->scope->parent ? node_get_key_count(params) : 0;
    if (!node_check_map(map, "inputs", NULL, err))
        return false;
    task->inputs = ARENA_NEW(&workflow->arena, Input, node_get_key_count(map) + passed_count);
    for (size_t i = 0; i < node_get_key_count(map); i++)
        if (!read_input(workflow, task, map->keys[i], scope_resolve_input(workflow, map->items[i]),
                        &task->inputs[task->input_count++], err))
            return false;
    for (size_t i = 0; i < passed_count; i++)
        if (!add_passed_input(workflow, task, params->keys[i], err))
            return false;
    qsort(task->inputs, task->input_count, sizeof(Input), compare_strings);
    return true;
}
