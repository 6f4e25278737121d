#include "engine/workflow/scope.h"

#include "engine/workflow/placeholder.h"
#include "support/suggest.h"

const Scope *scope_get(const Workflow *workflow, const Node *node)
{
    const Scope *scope = node ? g_hash_table_lookup(workflow->scopes_by_file, node->position.file) : NULL;
    return scope ? scope : workflow->scopes->pdata[0];
}

static const Node *get_argument(const Scope *scope, const char *key, const char *name)
{
    return node_get_value(node_get_value(scope->include, key), name);
}

bool scope_replaces_param(const Scope *scope, const char *name)
{
    const Node *value = get_argument(scope, "with", name);
    return get_argument(scope, "inputs", name) || (value && value->text && placeholder_find(value->text));
}

/* Returns NAME if the text of `node` is "{NAME}". */
static char *parse_bare_name(const Node *node)
{
    const char *text = node->text;
    size_t length = text && *text == '{' ? measure_identifier_length(text + 1) : 0;
    return length > 0 && g_str_equal(text + 1 + length, "}") ? g_strndup(text + 1, length) : NULL;
}

static NameBinding resolve_in_scope(const Workflow *workflow, const Scope *scope, const char *name)
{
    if (!scope_replaces_param(scope, name)) {
        g_autofree char *full_name = scope->id ? g_strconcat(scope->id, ":", name, NULL) : NULL;
        return (NameBinding){.param = workflow_find_param(workflow, full_name ? full_name : name, NULL)};
    }
    const Node *input = get_argument(scope, "inputs", name), *text = get_argument(scope, "with", name);
    if (input)
        return (NameBinding){.param = NO_INDEX, .input = scope_resolve_input(workflow, input)};
    g_autofree char *outer_name = parse_bare_name(text);
    return outer_name ? resolve_in_scope(workflow, scope->parent, outer_name)
                      : (NameBinding){.param = NO_INDEX, .text = text};
}

NameBinding scope_resolve_name(const Workflow *workflow, const Node *reference, const char *name)
{
    return resolve_in_scope(workflow, scope_get(workflow, reference), name);
}

const Node *scope_resolve_input(const Workflow *workflow, const Node *node)
{
    const Scope *scope = scope_get(workflow, node);
    g_autofree char *name = scope->parent ? parse_bare_name(node) : NULL;
    const Node *input = name ? resolve_in_scope(workflow, scope, name).input : NULL;
    return input ? input : node;
}

uint32_t scope_find_param(const Workflow *workflow, const Node *reference, const char *name, GError **err)
{
    const Scope *scope = scope_get(workflow, reference);
    NameBinding binding = resolve_in_scope(workflow, scope, name);
    if (binding.param != NO_INDEX || !err)
        return binding.param;
    const Node *argument = binding.text ? binding.text : binding.input;
    if (argument) {
        error_set(err, ERROR_INPUT, "'%s' must be a param here, but line %u of %s replaces it by %s", name,
                  argument->position.line, argument->position.file,
                  binding.text ? "text with placeholders" : "an input");
        return NO_INDEX;
    }
    if (!scope->parent)
        return workflow_find_param(workflow, name, err);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < node_get_key_count(scope->params); i++)
        g_ptr_array_add(names, (gpointer)scope->params->keys[i]->text);
    g_autofree char *suggestion = suggest_name_from_array(name, names);
    error_set(err, ERROR_INPUT, "no param named '%s'%s", name, suggestion);
    return NO_INDEX;
}

uint32_t scope_find_task(const Workflow *workflow, const Node *reference, const char *id, GError **err)
{
    const Scope *scope = scope_get(workflow, reference);
    if (!scope->parent)
        return workflow_find_task(workflow, id, err);
    g_autofree char *full_id = g_strconcat(scope->task_prefix, id, NULL);
    uint32_t task = workflow_find_task(workflow, full_id, NULL);
    if (task >= scope->first_task && task < scope->end_task)
        return task;
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (uint32_t i = scope->first_task; err && i < scope->end_task; i++)
        g_ptr_array_add(ids, (gpointer)(workflow->tasks[i].id + strlen(scope->task_prefix)));
    g_autofree char *suggestion = suggest_name_from_array(id, ids);
    error_set(err, ERROR_INPUT, "no task named '%s'%s", id, suggestion);
    return NO_INDEX;
}

bool scope_find_tasks(const Workflow *workflow, const Node *reference, const char *id, uint32_t *first,
                      uint32_t *end, GError **err)
{
    const Scope *scope = scope_get(workflow, reference);
    bool is_task = scope_find_task(workflow, reference, id, NULL) != NO_INDEX;
    g_autofree char *full_id = scope->id ? g_strconcat(scope->id, ":", id, NULL) : g_strdup(id);
    for (guint i = 1; !is_task && i < workflow->scopes->len; i++) {
        const Scope *included = workflow->scopes->pdata[i];
        if (g_str_equal(included->id, full_id)) {
            *first = included->first_task;
            *end = included->end_task;
            return true;
        }
    }
    *first = scope_find_task(workflow, reference, id, err);
    *end = *first + 1;
    return is_task;
}

static const char *get_short_name(const Param *param)
{
    return param->scope->id ? param->name + strlen(param->scope->id) + 1 : param->name;
}

/* A param has the name by which the scope's file knows it. One that the file cannot name has its own short
 * name, unless that is ambiguous. */
static void assign_param_names(Workflow *workflow, Scope *scope)
{
    const char **names = scope->param_names =
        ARENA_NEW(&workflow->arena, const char *, workflow->param_count);
    g_autoptr(GHashTable) use_counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < node_get_key_count(scope->params); i++) {
        uint32_t param = resolve_in_scope(workflow, scope, scope->params->keys[i]->text).param;
        if (param != NO_INDEX && !names[param])
            names[param] = scope->params->keys[i]->text;
    }
    for (uint32_t i = 0; i < workflow->param_count; i++) {
        const char *name = names[i] ? names[i] : get_short_name(&workflow->params[i]);
        guint use_count = GPOINTER_TO_UINT(g_hash_table_lookup(use_counts, name));
        g_hash_table_insert(use_counts, (gpointer)name, GUINT_TO_POINTER(use_count + 1));
    }
    for (uint32_t i = 0; i < workflow->param_count; i++) {
        const Param *param = &workflow->params[i];
        if (names[i])
            continue;
        g_autofree char *full_name = g_strconcat(param->scope->id ? "" : ":", param->name, NULL);
        bool is_unambiguous = param->scope == scope ||
                              GPOINTER_TO_UINT(g_hash_table_lookup(use_counts, get_short_name(param))) == 1;
        names[i] = is_unambiguous ? get_short_name(param) : arena_strdup(&workflow->arena, full_name);
    }
}

void scopes_assign_param_names(Workflow *workflow)
{
    for (guint i = 0; i < workflow->scopes->len; i++)
        assign_param_names(workflow, workflow->scopes->pdata[i]);
}
