#include "engine/workflow/include_reader.h"

#include "engine/workflow/include_path.h"
#include "engine/workflow/keys.h"
#include "engine/workflow/path_component.h"
#include "engine/workflow/placeholder.h"
#include "engine/workflow/scope.h"
#include "engine/workflow/scope_settings.h"
#include "support/suggest.h"

enum { MAX_INCLUDE_DEPTH = 64, MAX_INCLUDES = 10000 };

typedef struct {
    Workflow *workflow;
    GArray *tasks;
    GHashTable *include_ids; /* to the node of each */
    size_t total_size, total_node_count;
} IncludeReader;

bool fail_within_scope(GError **err, const Scope *scope)
{
    for (; scope->parent; scope = scope->parent)
        error_add_context(err, "included as '%s' at %s:%u", scope->id, scope->include->position.file,
                          scope->include->position.line);
    return false;
}

/* Xperimentor has its own names for some keys. */
static bool get_key_or_synonym(const Node *root, const char *key, const char *synonym, const Node **found,
                               GError **err)
{
    const Node *second = node_get_value(root, synonym);
    *found = node_get_value(root, key) ? node_get_value(root, key) : second;
    return !second || second == *found ||
           fail_at(err, second->position, "'%s' and '%s' are the same thing; keep one", key, synonym);
}

static const char *concatenate(Arena *arena, const char *first, const char *second, const char *third)
{
    g_autofree char *text = g_strconcat(first, second, third, NULL);
    return arena_strdup(arena, text);
}

static bool check_id_is_unused(const IncludeReader *reader, const Node *node, const char *id, GError **err)
{
    uint32_t task = workflow_find_task(reader->workflow, id, NULL);
    const Node *other = task != NO_INDEX ? g_array_index(reader->tasks, Task, task).node
                                         : g_hash_table_lookup(reader->include_ids, id);
    bool is_same_file = other && other->position.file == node->position.file;
    return !other || fail_at(err, node->position, "the id '%s' is already used on line %u%s%s", id,
                             other->position.line, is_same_file ? "" : " of ",
                             is_same_file ? "" : other->position.file);
}

static bool declare_task(IncludeReader *reader, const Scope *scope, const Node *node, const Node *id,
                         GError **err)
{
    Arena *arena = &reader->workflow->arena;
    Task task = {
        .node = node, .scope = scope, .id = id->text, .label = path_component_escape(arena, id->text)};
    if (scope->parent) {
        task.id = concatenate(arena, scope->task_prefix, task.id, "");
        task.label = concatenate(arena, scope->label_prefix, task.label, "");
    }
    if (!check_id_is_unused(reader, id, task.id, err))
        return false;
    g_array_append_val(reader->tasks, task);
    g_hash_table_insert(reader->workflow->task_ids, (gpointer)task.id, GUINT_TO_POINTER(reader->tasks->len));
    return true;
}

static bool check_no_cycle(const Scope *scope, Position position, GError **err)
{
    g_autoptr(GString) cycle = g_string_new(scope->file);
    int depth = 0;
    for (const Scope *ancestor = scope->parent; ancestor; ancestor = ancestor->parent, depth++) {
        g_string_prepend(g_string_prepend(cycle, " -> "), ancestor->file);
        if (g_str_equal(ancestor->real_path, scope->real_path))
            return fail_at(err, position, "these files include each other in a cycle: %s", cycle->str);
    }
    return depth <= MAX_INCLUDE_DEPTH ||
           fail_at(err, position, "includes are nested more than %d deep", MAX_INCLUDE_DEPTH);
}

static bool check_argument_names(const Scope *scope, const char *key, GError **err)
{
    const Node *arguments = node_get_value(scope->include, key);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < node_get_key_count(scope->params); i++)
        g_ptr_array_add(names, (gpointer)scope->params->keys[i]->text);
    for (size_t i = 0; i < node_get_key_count(arguments); i++) {
        const Node *name = arguments->keys[i];
        if (!node_get_value(scope->params, name->text)) {
            g_autofree char *suggestion = suggest_name_from_array(name->text, names);
            return fail_at(err, name->position, "%s has no param '%s'%s", scope->file, name->text,
                           suggestion);
        }
        if (g_str_equal(key, "inputs") && node_get_value(node_get_value(scope->include, "with"), name->text))
            return fail_at(err, name->position, "'%s' is set under both with and inputs; keep one",
                           name->text);
    }
    return node_check_map(arguments, key, NULL, err);
}

static bool read_prefixes(Arena *arena, Scope *scope, const Node *id, GError **err)
{
    const Scope *parent = scope->parent;
    const Node *node = node_get_value(scope->include, "prefix");
    const char *prefix = NULL;
    if (node && !node_read_text(node, "prefix", &prefix, err))
        return false;
    if (!*id->text || id->text[measure_identifier_length(id->text)])
        return fail_at(err, id->position, "'%s' cannot name an include; use letters, digits, _ and -",
                       id->text);
    if (prefix && prefix[measure_identifier_length(prefix)])
        return fail_at(err, node->position, "the prefix '%s' must have only letters, digits, _ and -",
                       prefix);
    scope->id = parent->id ? concatenate(arena, parent->id, ":", id->text) : id->text;
    scope->task_prefix =
        concatenate(arena, parent->task_prefix, prefix ? prefix : id->text, prefix ? "" : ":");
    scope->label_prefix =
        concatenate(arena, parent->label_prefix, path_component_escape(arena, prefix ? prefix : id->text),
                    prefix ? "" : ":");
    return true;
}

static const Node *parse_included_file(IncludeReader *reader, Scope *scope, const char *source_name,
                                       GError **err)
{
    Workflow *workflow = reader->workflow;
    Position position = node_get_value(scope->include, "workflow")->position;
    size_t size = 0;
    const char *text = source_files_read(workflow->source_files, source_name, scope->file, &size, err);
    if (!text) {
        error_add_position(err, position);
        return NULL;
    }
    if (workflow->scopes->len > MAX_INCLUDES || (reader->total_size += size) > YAML_MAX_BYTES ||
        reader->total_node_count > YAML_MAX_NODES) {
        error_set_at(err, position,
                     "there are more than %d includes, or they have over %d MiB or %d values in all",
                     MAX_INCLUDES, YAML_MAX_BYTES >> 20, YAML_MAX_NODES);
        return NULL;
    }
    const Node *root = yaml_tree_parse(&workflow->arena, scope->file, text, size, err);
    reader->total_node_count += root ? root->expanded_size : 0;
    return root;
}

static bool read_scope(IncludeReader *reader, Scope *scope, const Node *root, GError **err);

static bool declare_include(IncludeReader *reader, const Scope *parent, const Node *node, const Node *id,
                            GError **err)
{
    Workflow *workflow = reader->workflow;
    Scope *scope = ARENA_NEW(&workflow->arena, Scope, 1);
    *scope = (Scope){.parent = parent, .include = scope_expand_include(&workflow->arena, parent, node)};
    const Node *path = node_get_value(node, "workflow");
    g_autofree char *source_name = NULL;
    if (!read_prefixes(&workflow->arena, scope, id, err) || !check_id_is_unused(reader, id, scope->id, err) ||
        !(source_name = include_path_resolve(workflow, scope, path, err)) ||
        !check_no_cycle(scope, path->position, err))
        return false;
    g_hash_table_insert(reader->include_ids, (gpointer)scope->id, (gpointer)node);
    const Node *root = parse_included_file(reader, scope, source_name, err);
    if (!root || !read_scope(reader, scope, root, err))
        return fail_with_context(err, "included as '%s' at %s:%u", scope->id, node->position.file,
                                 node->position.line);
    return check_argument_names(scope, "with", err) && check_argument_names(scope, "inputs", err);
}

static bool declare_entry(IncludeReader *reader, const Scope *scope, const Node *node, const Node *key,
                          GError **err)
{
    bool is_include = node_get_value(node, "workflow");
    if (is_include ? !node_check_map(node, "an include", KEY_NAMES(INCLUDE_KEYS), err)
                   : !node_check_map(node, "a task", KEY_NAMES(TASK_KEYS), err))
        return false;
    const Node *id = key ? key : node_get_value(node, "id");
    if (id && !id->text)
        return node_read_text(id, "id", &(const char *){NULL}, err);
    if (!id || !*id->text)
        return fail_at(err, node->position, "a task needs an id");
    return (is_include ? declare_include : declare_task)(reader, scope, node, id, err);
}

static bool read_scope(IncludeReader *reader, Scope *scope, const Node *root, GError **err)
{
    Workflow *workflow = reader->workflow;
    g_ptr_array_add(workflow->scopes, scope);
    g_hash_table_insert(workflow->scopes_by_file, (gpointer)root->position.file, scope);
    const Node *tasks = NULL, *endpoint = NULL, *recipes = node_get_value(root, "recipes");
    const Node *remote_cache = node_get_value(root, "remote_cache");
    if (!node_check_map(root, "a workflow", KEY_NAMES(WORKFLOW_KEYS), err) ||
        !get_key_or_synonym(root, "params", "recipeDefaults", &scope->params, err) ||
        !get_key_or_synonym(root, "tasks", "processes", &tasks, err) ||
        !get_key_or_synonym(root, "clusterEndpoint", "clusterIp", &endpoint, err) ||
        (!scope->parent && !node_is_empty(endpoint) &&
         !node_read_text(endpoint, "clusterEndpoint", &workflow->cluster_endpoint, err)) ||
        (!scope->parent && !node_is_empty(remote_cache) &&
         !node_read_text(remote_cache, "remote_cache", &workflow->remote_cache, err)) ||
        !node_check_map(node_get_value(root, "env"), "env", NULL, err) ||
        !node_check_map(scope->params, "params", NULL, err))
        return false;
    if (scope->parent && !node_is_empty(recipes))
        return fail_at(err, recipes->position,
                       "an included workflow cannot have recipes; the include's `with` chooses its values");
    if (!tasks || tasks->kind == NODE_SCALAR || tasks->count == 0)
        return fail_at(err, tasks ? tasks->position : root->position,
                       "there are no tasks; list them under 'tasks:', each with an id and a command");
    if (tasks->kind == NODE_MAP && node_get_value(tasks, "id") && node_get_value(tasks, "id")->text)
        return fail_at(err, tasks->position, "tasks is a list; start each task with '- '");
    scope->params = scope_expand_directory(&workflow->arena, scope, scope->params);
    scope->root = scope_inherit_settings(&workflow->arena, scope, root);
    scope->first_task = reader->tasks->len;
    for (size_t i = 0; i < tasks->count; i++)
        if (!declare_entry(reader, scope, tasks->items[i], tasks->keys ? tasks->keys[i] : NULL, err))
            return false;
    scope->end_task = reader->tasks->len;
    return true;
}

/* Moving a task into an included file changes its id, but not its short id while that is unique. */
static void assign_short_ids(Workflow *workflow)
{
    g_autoptr(GHashTable) tasks_by_short_id = g_hash_table_new(g_str_hash, g_str_equal);
    for (Task *task = workflow->tasks; task < workflow->tasks + workflow->task_count; task++) {
        const char *separator = strrchr(task->scope->task_prefix, ':');
        task->short_id = task->id + (separator ? separator + 1 - task->scope->task_prefix : 0);
        Task *other =
            workflow->scopes->len > 1 ? g_hash_table_lookup(tasks_by_short_id, task->short_id) : NULL;
        if (other) {
            other->short_id = other->id;
            task->short_id = task->id;
        } else if (workflow->scopes->len > 1) {
            g_hash_table_insert(tasks_by_short_id, (gpointer)task->short_id, task);
        }
    }
    for (Task *task = workflow->tasks; task < workflow->tasks + workflow->task_count; task++)
        task->short_label = task->short_id == task->id
                                ? task->label
                                : path_component_escape(&workflow->arena, task->short_id);
}

bool include_reader_declare_tasks(Workflow *workflow, const Node *root, GError **err)
{
    g_autoptr(GArray) tasks = g_array_new(FALSE, FALSE, sizeof(Task));
    g_autoptr(GHashTable) include_ids = g_hash_table_new(g_str_hash, g_str_equal);
    Scope *scope = ARENA_NEW(&workflow->arena, Scope, 1);
    *scope = (Scope){.task_prefix = "", .label_prefix = ""};
    include_path_assign(workflow, scope, workflow->file);
    if (!read_scope(&(IncludeReader){workflow, tasks, include_ids, 0, 0}, scope, root, err))
        return false;
    workflow->task_count = tasks->len;
    workflow->tasks = arena_copy(&workflow->arena, tasks->data, tasks->len * sizeof(Task));
    assign_short_ids(workflow);
    return true;
}

static const Node *find_nested_placeholder(const Node *node)
{
    if (node->text)
        return placeholder_find(node->text) ? node : NULL;
    const Node *found = NULL;
    for (size_t i = 0; !found && i < node->count; i++)
        found = find_nested_placeholder(node->items[i]);
    return found;
}

static bool check_argument(const Workflow *workflow, const Node *value, GError **err)
{
    const Node *nested = value->text ? NULL : find_nested_placeholder(value);
    if (nested)
        return fail_at(
            err, nested->position,
            "a list or map cannot hold the placeholder in '%s'; declare the values as a param of this "
            "file, and pass \"{NAME}\"",
            nested->text);
    for (const char *next = value->text; next && (next = placeholder_find(next)); next++) {
        g_autofree char *name = g_strndup(next + 1, measure_identifier_length(next + 1));
        NameBinding binding = scope_resolve_name(workflow, value, name);
        if (!binding.text && !binding.input && !g_str_equal(name, "workflow") &&
            scope_find_param(workflow, value, name, err) == NO_INDEX)
            return fail_with_position(err, node_locate_text(value, next, placeholder_measure(next)));
    }
    return true;
}

bool include_reader_check_arguments(const Workflow *workflow, GError **err)
{
    for (guint i = 1; i < workflow->scopes->len; i++) {
        const Scope *scope = workflow->scopes->pdata[i];
        const Node *arguments = node_get_value(scope->include, "with");
        for (size_t k = 0; k < node_get_key_count(arguments); k++)
            if (!check_argument(workflow, arguments->items[k], err))
                return fail_within_scope(err, scope->parent);
    }
    return true;
}
