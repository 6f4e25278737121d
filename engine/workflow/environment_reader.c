#include "engine/workflow/environment_reader.h"

#include "engine/workflow/template.h"
#include "executor/environment/environment.h"
#include "support/suggest.h"

static bool find_kind(const Node *node, const char **kind, GError **err)
{
    g_auto(GStrv) kinds = environment_list_kinds();
    if (node->kind != NODE_MAP) {
        g_autofree char *names = g_strjoinv(", ", kinds);
        return fail_at(
            err, node->position,
            "environment must be a map such as {conda: environment.yml}, with one of the keys %s; or none",
            names);
    }
    for (size_t i = 0; i < node->count; i++) {
        const Node *key = node->keys[i];
        if (!g_strv_contains((const char *const *)kinds, key->text))
            continue;
        if (*kind)
            return fail_at(err, key->position, "an environment has one kind, not both %s and %s", *kind,
                           key->text);
        *kind = key->text;
    }
    const char *first_key = node->count ? node->keys[0]->text : "";
    g_autofree char *suggestion = suggest_name(first_key, (const char *const *)kinds, g_strv_length(kinds));
    return *kind || fail_at(err, node->position, "there is no kind of environment named '%s'%s", first_key,
                            suggestion);
}

/* The items of a list are joined by line breaks. */
static bool read_setting(Workflow *workflow, Task *task, const Node *key, const Node *value, Setting *setting,
                         GError **err)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    for (size_t i = 0; i < node_get_item_count(value); i++) {
        const char *text = NULL;
        if (!node_read_text(node_get_item(value, i), key->text, &text, err))
            return false;
        g_string_append(g_string_append(joined, i ? "\n" : ""), text);
    }
    *setting = (Setting){.name = key->text, .position = key->position};
    return template_parse(workflow, task, value, arena_strdup(&workflow->arena, joined->str), TEMPLATE_PARAMS,
                          &setting->value, err);
}

bool read_environment(Workflow *workflow, Task *task, const Node *root, GError **err)
{
    const Node *own = node_get_value(task->node, "environment");
    const Node *node = own ? own : node_get_value(root, "environment");
    const char *kind = NULL;
    if (node_is_empty(node) || g_strcmp0(node->text, "none") == 0)
        return true;
    if (!find_kind(node, &kind, err))
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, kind);
    g_strv_builder_addv(builder, (const char **)environment_get_option_names(kind));
    g_auto(GStrv) keys = g_strv_builder_end(builder);
    const Node *specification = node_get_value(node, kind);
    if (!node_check_map(node, "this environment", (const char *const *)keys, err))
        return false;
    if (specification->kind != NODE_SCALAR || node_is_empty(specification) || !*specification->text)
        return fail_at(err, specification->position, "%s needs the name of one file or image", kind);
    /* A built-in must not be swept over the params of an environment that it only inherits. */
    if (task->builtin && !own && strchr(specification->text, '{') &&
        !strstr(specification->text, "{workflow.dir}"))
        return true;
    task->environment.items = ARENA_NEW(&workflow->arena, Setting, g_strv_length(keys));
    for (char **key = keys; *key; key++)
        for (size_t i = 0; i < node->count; i++)
            if (g_str_equal(node->keys[i]->text, *key) &&
                !read_setting(workflow, task, node->keys[i], node->items[i],
                              &task->environment.items[task->environment.count++], err))
                return false;
    return true;
}
