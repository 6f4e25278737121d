#include "engine/workflow/search_space_reader.h"

#include "engine/workflow/param_values.h"
#include "engine/workflow/sweep.h"

bool is_reserved_search_column(const char *name)
{
    return g_strv_contains((const char *const[]){"trial", "rung", "state", NULL}, name);
}

bool search_space_check_name(const StudyOptions *study, const Node *name, GError **err)
{
    if (is_reserved_search_column(name->text))
        return fail_at(err, name->position, "'%s' is a column of the table of trials; use another name",
                       name->text);
    for (size_t d = 0; d < study->dimension_count; d++)
        if (g_str_equal(study->dimensions[d].name, name->text))
            return fail_at(err, name->position, "'%s' is already in the space", name->text);
    return check_identifier(name, "a variable of a search", err);
}

static bool read_listed_values(Arena *arena, const Node *list, Dimension *dimension, GError **err)
{
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    for (size_t i = 0; i < list->count; i++) {
        const char *text = NULL;
        if (!values_join_list(arena, list->items[i], "a value", &text, err))
            return false;
        g_strv_builder_add(values, text);
    }
    return dimension_set_values(dimension, g_strv_builder_end(values), err) ||
           fail_with_position(err, list->position);
}

static bool parse_dimension(Arena *arena, const Node *node, Dimension *dimension, GError **err)
{
    if (node->kind == NODE_MAP)
        return fail_at(err, node->position, "write LOW..HIGH, LOW..HIGH:log, A|B|C or a list of values");
    return node->kind == NODE_LIST
               ? read_listed_values(arena, node, dimension, err)
               : dimension_parse(dimension, node->text, err) || fail_with_position(err, node->position);
}

static bool add_dimension(Arena *arena, const Node *name, const Node *node, Dimension *dimensions,
                          StudyOptions *study, GError **err)
{
    if (study->dimension_count == MAX_DIMENSIONS)
        return fail_at(err, name->position, "a space has at most %d variables", MAX_DIMENSIONS);
    g_auto(Dimension) parsed = {.name = name->text};
    if (!search_space_check_name(study, name, err))
        return false;
    if (!parse_dimension(arena, node, &parsed, err))
        return fail_with_context(err, "in the variable '%s'", name->text);
    Dimension *dimension = &dimensions[study->dimension_count++];
    *dimension = parsed;
    dimension->values = parsed.values ? ARENA_NEW(arena, char *, parsed.value_count + 1) : NULL;
    for (uint32_t i = 0; parsed.values && i < parsed.value_count; i++)
        dimension->values[i] = arena_strdup(arena, parsed.values[i]);
    return true;
}

/* `item` is NAME=...,NAME=... */
static bool add_assignments(Arena *arena, const Node *item, Dimension *dimensions, StudyOptions *study,
                            GError **err)
{
    const char *text = NULL;
    if (!node_read_text(item, "an item of space", &text, err))
        return false;
    g_auto(GStrv) assignments = g_strsplit(text, ",", -1);
    for (char **assignment = assignments; *assignment; assignment++) {
        g_auto(GStrv) sides = g_strsplit(*assignment, "=", 2);
        if (g_strv_length(sides) < 2)
            return fail_at(err, item->position, "'%s' has no name; write space: {NAME: LOW..HIGH}",
                           *assignment);
        Node name = *item, range = *item;
        name.text = arena_strdup(arena, g_strstrip(sides[0]));
        range.text = g_strstrip(sides[1]);
        if (!add_dimension(arena, &name, &range, dimensions, study, err))
            return false;
    }
    return true;
}

bool search_space_read(Arena *arena, const Node *node, StudyOptions *study, GError **err)
{
    Dimension *dimensions = ARENA_NEW(arena, Dimension, MAX_DIMENSIONS);
    study->dimensions = dimensions;
    for (size_t i = 0; i < (node->kind == NODE_MAP ? node->count : node_get_item_count(node)); i++)
        if (node->kind == NODE_MAP
                ? !add_dimension(arena, node->keys[i], node->items[i], dimensions, study, err)
                : !add_assignments(arena, node_get_item(node, i), dimensions, study, err))
            return false;
    return study->dimension_count > 0 || fail_at(err, node->position, "the space has no variables");
}
