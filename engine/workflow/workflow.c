#include "engine/workflow/workflow.h"

#include "engine/workflow/path_component.h"
#include "executor/trace/paths.h"
#include "support/files.h"
#include "support/suggest.h"

#include <unistd.h>

bool is_workflow_name(const char *name)
{
    return g_str_has_suffix(name, ".yaml") || g_str_has_suffix(name, ".yml");
}

char *workflow_derive_name(const char *file)
{
    g_autofree char *name = g_path_get_basename(file);
    char *dot = strrchr(name, '.');
    if (dot && dot != name)
        *dot = '\0';
    g_auto(Arena) arena = {0};
    return g_strdup(path_component_escape(&arena, name));
}

const char *workflow_read_source(const Workflow *workflow, const char *path, size_t *size, GError **err)
{
    g_autofree char *root = g_get_current_dir(), *name = normalize_path(root, ".", path);
    return source_files_read(workflow->source_files, name, name, size, err);
}

static uint32_t find_index(GHashTable *table, const char *description, const char *name, GError **err)
{
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(table, name)) - 1;
    if (index == NO_INDEX && err) {
        guint count = 0;
        g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(table, &count);
        qsort(names, count, sizeof *names, compare_strings);
        g_autofree char *suggestion = suggest_name(name, names, count);
        error_set(err, ERROR_INPUT, "no %s named '%s'%s", description, name, suggestion);
    }
    return index;
}

uint32_t workflow_find_task(const Workflow *workflow, const char *id, GError **err)
{
    return find_index(workflow->task_ids, "task", id, err);
}

uint32_t workflow_find_param(const Workflow *workflow, const char *name, GError **err)
{
    return find_index(workflow->param_names, "param", name, err);
}

bool workflow_check_spelling(const Workflow *workflow, const char *path, GError **err)
{
    const char *dot = strrchr(path, '.');
    g_autofree char *id = dot && !strchr(path, '/') ? g_strndup(path, (gsize)(dot - path)) : NULL;
    g_autoptr(GError) no_task = NULL;
    if (id && access(path, F_OK) != 0 && workflow_find_task(workflow, id, &no_task) == NO_INDEX && no_task &&
        strstr(no_task->message, "did you mean"))
        return fail(err, "there is no file '%s', and %s", path, no_task->message);
    return true;
}

void workflow_add_input_hint(const Workflow *workflow, const Template *path_template, GError **err)
{
    if (path_template->count == 1 && path_template->segments[0].kind == SEGMENT_PARAM &&
        !path_template->segments[0].field) {
        const Param *param = &workflow->params[path_template->segments[0].index];
        if (!param->overridden)
            error_add_context(err, "name another with --set %s=PATH", param->name);
        return;
    }
    const char *path = path_template->node->text;
    for (const Task *task = workflow->tasks; task < workflow->tasks + workflow->task_count; task++) {
        bool named = g_str_has_prefix(path, task->id) && strchr("./", path[strlen(task->id)]);
        for (uint32_t i = 0; i < task->outputs.count; i++) {
            const Setting *output = &task->outputs.items[i];
            if (named || g_strcmp0(output->value.node->text, path) == 0) {
                error_add_context(err, "another task's output is written like %s.%s", task->id, output->name);
                return;
            }
        }
    }
}

const char *param_find_field(const Param *param, const char *field, GError **err)
{
    /* A param without values is reported as such when its task is expanded. */
    bool is_unknown = param->has_unknown_fields || (!param->late && param->count == 0 && !*param->fields);
    if (g_strv_contains(param->fields, field) || (is_unknown && *field))
        return field;
    for (const char **name = param->fields; *name; name++)
        if (g_ascii_strcasecmp(*name, field) == 0)
            return *name;
    g_autofree char *suggestion = suggest_name(field, param->fields, g_strv_length((char **)param->fields));
    error_set(err, ERROR_INPUT, "no value of '%s' has a field '%s'%s", param->name, field, suggestion);
    return NULL;
}
