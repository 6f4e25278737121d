#include "engine/workflow/scope_settings.h"

#define DIRECTORY_PLACEHOLDER "{workflow.dir}"

typedef enum { INHERIT_IF_ABSENT, INHERIT_ITEMS, INHERIT_KEYS } Inheritance;

/* `shell` is not inherited, since it says how a file's own commands are written. */
static const struct {
    const char *key;
    Inheritance inheritance;
} inherited_settings[] = {
    {"env", INHERIT_KEYS},
    {"pass_env", INHERIT_ITEMS},
    {"ignore", INHERIT_ITEMS},
    {"environment", INHERIT_IF_ABSENT},
};

const Node *scope_expand_directory(Arena *arena, const Scope *scope, const Node *node)
{
    if (node && node->text && strstr(node->text, DIRECTORY_PLACEHOLDER)) {
        g_autoptr(GString) text = g_string_new(node->text);
        g_string_replace(text, DIRECTORY_PLACEHOLDER, scope->directory, 0);
        Node scalar = {
            .kind = NODE_SCALAR, .position = node->position, .text = arena_strdup(arena, text->str)};
        return arena_copy(arena, &scalar, sizeof scalar);
    }
    Node *copy = NULL;
    for (size_t i = 0; node && i < node->count; i++) {
        const Node *item = scope_expand_directory(arena, scope, node->items[i]);
        if (item != node->items[i] && !copy) {
            copy = arena_copy(arena, node, sizeof *node);
            copy->items = arena_copy(arena, node->items, node->count * sizeof(Node *));
        }
        if (copy)
            copy->items[i] = item;
    }
    return copy ? copy : node;
}

const Node *scope_expand_include(Arena *arena, const Scope *scope, const Node *include)
{
    const Node *arguments = node_get_value(include, "with");
    return arguments
               ? node_replace_value(arena, include, "with", scope_expand_directory(arena, scope, arguments))
               : include;
}

static const Node *concatenate_lists(Arena *arena, const Node *first, const Node *second)
{
    size_t first_count = node_get_item_count(first), count = first_count + node_get_item_count(second);
    Node list = {.kind = NODE_LIST,
                 .position = second->position,
                 .items = ARENA_NEW(arena, const Node *, count),
                 .count = count};
    for (size_t i = 0; i < count; i++)
        list.items[i] = i < first_count ? node_get_item(first, i) : node_get_item(second, i - first_count);
    return arena_copy(arena, &list, sizeof list);
}

static const Node *merge_setting(Arena *arena, Inheritance inheritance, const Node *outer, const Node *own)
{
    if (node_is_empty(own))
        return outer;
    if (inheritance == INHERIT_ITEMS)
        return concatenate_lists(arena, outer, own);
    for (size_t i = 0; inheritance == INHERIT_KEYS && i < node_get_key_count(outer); i++)
        if (!node_get_value(own, outer->keys[i]->text))
            own = node_replace_value(arena, own, outer->keys[i]->text, outer->items[i]);
    return own;
}

const Node *scope_inherit_settings(Arena *arena, const Scope *scope, const Node *root)
{
    for (size_t i = 0; scope->parent && i < G_N_ELEMENTS(inherited_settings); i++) {
        const char *key = inherited_settings[i].key;
        const Node *outer = node_get_value(scope->parent->root, key);
        if (!node_is_empty(outer))
            root = node_replace_value(
                arena, root, key,
                merge_setting(arena, inherited_settings[i].inheritance, outer, node_get_value(root, key)));
    }
    return root;
}
