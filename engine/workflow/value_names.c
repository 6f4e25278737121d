#include "engine/workflow/value_names.h"

#include "engine/workflow/path_component.h"

bool value_has_name(const Value *value, const char *name)
{
    return g_str_equal(value->text, name) ||
           g_strcmp0(key_value_list_get_value(value->fields, "name"), name) == 0;
}

void value_set_full_name(Arena *arena, Value *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < value->fields.count; i++)
        g_string_append_printf(text, "%s%s", i ? "-" : "", value->fields.items[i].value);
    value->text = arena_strdup(arena, text->str);
    value->label = path_component_escape(arena, value->text);
}

void value_set_name(Arena *arena, Value *value)
{
    const char *label = key_value_list_get_value(value->fields, "label");
    value->text = label ? label : key_value_list_get_value(value->fields, "name");
    if (value->text)
        value->label = path_component_escape(arena, value->text);
    else
        value_set_full_name(arena, value);
}

bool values_have_equal_fields(const Value *a, const Value *b)
{
    for (size_t i = 0; i < a->fields.count; i++)
        if (g_strcmp0(a->fields.items[i].value,
                      key_value_list_get_value(b->fields, a->fields.items[i].name)) != 0)
            return false;
    return a->fields.count == b->fields.count;
}

const char **values_collect_field_names(Arena *arena, const GArray *values)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < values->len; i++) {
        KeyValueList fields = g_array_index(values, Value, i).fields;
        for (size_t k = 0; k < fields.count; k++)
            if (g_hash_table_add(seen, (gpointer)fields.items[k].name))
                g_ptr_array_add(names, (gpointer)fields.items[k].name);
    }
    g_ptr_array_add(names, NULL);
    return arena_copy(arena, names->pdata, names->len * sizeof(char *));
}

bool values_join_list(Arena *arena, const Node *node, const char *description, const char **text,
                      GError **err)
{
    if (node->kind != NODE_LIST)
        return node_read_text(node, description, text, err);
    g_autoptr(GString) joined = g_string_new(NULL);
    for (size_t i = 0; i < node->count; i++) {
        if (!node_read_text(node->items[i], "an item of this list", text, err))
            return false;
        g_string_append_printf(joined, "%s%s", i ? "," : "", *text);
    }
    *text = arena_strdup(arena, joined->str);
    return true;
}

bool values_assign_distinct_labels(Arena *arena, GArray *values, Position position, GError **err)
{
    for (int pass = 0, needed_count = 1; pass < needed_count; pass++) {
        g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
        for (guint i = 0; i < values->len; i++) {
            Value *value = &g_array_index(values, Value, i), *twin = g_hash_table_lookup(seen, value->text);
            if (!twin) {
                g_hash_table_insert(seen, (gpointer)value->text, value);
            } else if (pass == 0 && value->fields.count && twin->fields.count) {
                needed_count = 2;
                value_set_full_name(arena, twin);
                value_set_full_name(arena, value);
            } else {
                return fail_at(err, position, "the value '%s' is there twice%s", value->text,
                               value->fields.count ? "; give each map its own label" : "");
            }
        }
    }
    return true;
}
