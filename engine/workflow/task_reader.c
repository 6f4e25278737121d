#include "engine/workflow/task_reader.h"

#include "engine/workflow/environment_reader.h"
#include "engine/workflow/index_set.h"
#include "engine/workflow/input_reader.h"
#include "engine/workflow/param_values.h"
#include "engine/workflow/passed_env.h"
#include "engine/workflow/scope.h"
#include "engine/workflow/sweep.h"
#include "engine/workflow/task_params.h"
#include "engine/workflow/template.h"
#include "executor/shell.h"
#include "support/files.h"

const char *const limit_keys[LIMIT_COUNT] = {"cpus", "memory", "gpus", "timeout", "retries", "grace_period"};

/* Settings are sorted with compare_strings(). */
G_STATIC_ASSERT(offsetof(Setting, name) == 0);

static bool add_settings(Workflow *workflow, Task *task, const Node *map, const Node *overriding,
                         TemplateKind kind, Settings *settings, GError **err)
{
    for (size_t i = 0; map && i < node_get_key_count(map); i++) {
        const Node *key = map->keys[i];
        if (node_get_value(overriding, key->text))
            continue;
        Setting *setting = &settings->items[settings->count++];
        *setting = (Setting){.name = key->text, .position = key->position};
        const char *text = NULL;
        if (!check_identifier(key, "anything here", err) ||
            !values_join_list(&workflow->arena, map->items[i], key->text, &text, err) ||
            !template_parse(workflow, task, map->items[i], text, kind, &setting->value, err))
            return false;
    }
    return true;
}

static bool read_settings(Workflow *workflow, Task *task, const char *key, const Node *inherited,
                          TemplateKind kind, Settings *settings, GError **err)
{
    const Node *map = node_get_value(task->node, key);
    settings->items =
        ARENA_NEW(&workflow->arena, Setting, node_get_key_count(map) + node_get_key_count(inherited));
    if (!node_check_map(map, key, NULL, err) ||
        !add_settings(workflow, task, map, NULL, kind, settings, err) ||
        !add_settings(workflow, task, inherited, map, kind, settings, err))
        return false;
    qsort(settings->items, settings->count, sizeof(Setting), compare_strings);
    return true;
}

static bool read_deps(Workflow *workflow, Task *task, const Node *list, GError **err)
{
    for (size_t i = 0; i < node_get_item_count(list); i++) {
        const Node *item = node_get_item(list, i);
        const char *id = NULL;
        uint32_t first = 0, end = 0;
        if (!node_read_text(item, "an item of deps", &id, err))
            return false;
        if (!scope_find_tasks(workflow, item, id, &first, &end, err))
            return fail_with_position(err, item->position);
        for (uint32_t dep = first; dep < end; dep++) {
            index_set_add(&workflow->arena, &task->deps, dep);
            index_set_add(&workflow->arena, &task->needs, dep);
        }
    }
    return true;
}

/* The `deps` of each include around the task, and the top-level `exclude` of the file that it includes. */
static bool read_scope_settings(Workflow *workflow, Task *task, GError **err)
{
    for (const Scope *scope = task->scope; scope->parent; scope = scope->parent)
        if (!read_deps(workflow, task, node_get_value(scope->include, "deps"), err) ||
            !sweep_read_exclusions(workflow, node_get_value(scope->root, "exclude"), &task->exclusions,
                                   &task->exclusion_count, err))
            return false;
    return true;
}

static bool read_secrets(Workflow *workflow, Task *task, GError **err)
{
    const Node *list = node_get_value(task->node, "secrets");
    task->secrets = ARENA_NEW(&workflow->arena, const char *, node_get_item_count(list) + 1);
    for (size_t i = 0; i < node_get_item_count(list); i++) {
        const Node *name = node_get_item(list, i);
        if (!node_read_text(name, "a secret's name", &task->secrets[i], err) ||
            !check_identifier(name, "a variable", err))
            return false;
        if (g_str_equal(name->text, "XPFLOW_TOKEN"))
            return fail_at(err, name->position, "the workers' token is never given to a task");
    }
    return true;
}

static bool read_template(Workflow *workflow, Task *task, const char *key, TemplateKind kind,
                          Template *template, GError **err)
{
    const Node *node = node_get_value(task->node, key);
    const char *text = NULL;
    template->segments =
        ARENA_NEW(&workflow->arena, TemplateSegment, 0); /* so that an absent one can be looped over */
    bool allows_list = key == limit_keys[LIMIT_MEMORY];
    return !node || ((allows_list && node->kind == NODE_LIST
                          ? values_join_list(&workflow->arena, node, key, &text, err)
                          : node_read_text(node, key, &text, err)) &&
                     template_parse(workflow, task, node, text, kind, template, err));
}

static bool check_kind(Task *task, GError **err)
{
    const Node *command = node_get_value(task->node, "command"),
               *builtin = node_get_value(task->node, "builtin");
    if (node_is_empty(command) == node_is_empty(builtin))
        return fail_at(err, task->node->position, "a task needs either a command or a builtin%s",
                       node_is_empty(command) ? "" : ", not both");
    const Node *misplaced = node_get_value(task->node, node_is_empty(builtin) ? "with" : "outputs");
    if (misplaced)
        return fail_at(err, misplaced->position, "%s",
                       node_is_empty(builtin)
                           ? "with is for a built-in's settings; a command takes {params}"
                           : "a built-in has its own outputs; `xpflow task NAME` lists them");
    return node_is_empty(builtin) || node_read_text(builtin, "builtin", &task->builtin, err);
}

static bool read_shell(Task *task, const Node *root, GError **err)
{
    const Node *own = node_get_value(task->node, "shell"), *shell = own ? own : node_get_value(root, "shell");
    if (task->builtin)
        return !own || fail_at(err, own->position, "shell applies to a command, and this task is a built-in");
    task->shell = DEFAULT_SHELL;
    if (!shell)
        return true;
    if (!node_read_text(shell, "shell", &task->shell, err))
        return false;
    return (!node_is_empty(shell) && g_shell_parse_argv(task->shell, NULL, NULL, NULL) &&
            !strchr(task->shell, '{')) ||
           fail_at(err, shell->position,
                   "shell must be a program and its options, such as sh or 'bash -x', not '%s'", task->shell);
}

bool task_read(Workflow *workflow, Task *task, const Node *root, GError **err)
{
    const Node *node = task->node;
    task->cache = task->publish = task->observe = true;
    if (!check_kind(task, err) || !read_shell(task, root, err) || !task_read_inputs(workflow, task, err) ||
        !read_deps(workflow, task, node_get_value(node, "deps"), err) ||
        !read_scope_settings(workflow, task, err) ||
        !read_settings(workflow, task, "outputs", NULL, TEMPLATE_PARAMS, &task->outputs, err) ||
        !read_settings(workflow, task, "with", NULL, TEMPLATE_PARAMS, &task->with, err) ||
        !read_settings(workflow, task, "env", node_get_value(root, "env"),
                       task->builtin ? TEMPLATE_PARAMS : TEMPLATE_PATHS, &task->env, err) ||
        !read_template(workflow, task, "command", TEMPLATE_SHELL, &task->command, err))
        return false;
    for (int i = 0; i < LIMIT_COUNT; i++)
        if (!read_template(workflow, task, limit_keys[i], TEMPLATE_PARAMS, &task->limits[i], err))
            return false;
    return read_secrets(workflow, task, err) && read_environment(workflow, task, root, err) &&
           passed_env_read(workflow, task, root, err) && task_params_read_gather(workflow, task, err) &&
           sweep_read_exclusions(workflow, node_get_value(node, "exclude"), &task->exclusions,
                                 &task->exclusion_count, err) &&
           node_read_boolean(node_get_value(node, "cache"), "cache", &task->cache, err) &&
           node_read_boolean(node_get_value(node, "checkpoint"), "checkpoint", &task->checkpoint, err) &&
           node_read_boolean(node_get_value(node, "publish"), "publish", &task->publish, err) &&
           node_read_boolean(node_get_value(node, "observe"), "observe", &task->observe, err);
}
