#include "engine/workflow/overrides.h"

#include "engine/workflow/include_reader.h"
#include "engine/workflow/param_values.h"
#include "engine/workflow/scope.h"
#include "engine/workflow/settings_file.h"
#include "support/suggest.h"

static bool read_params_file(Workflow *workflow, const char *path, ParamOverride *overrides, GError **err)
{
    size_t size = 0;
    const char *text = workflow_read_source(workflow, path, &size, err);
    const Node *map = text ? settings_file_parse(&workflow->arena, path, text, size, err) : NULL;
    if (map && map->count == 1 && node_get_value(map, "params") &&
        workflow_find_param(workflow, "params", NULL) == NO_INDEX)
        map = map->items[0];
    if (!map || !node_check_map(map, "a params file", NULL, err) || !node_check_no_tags(map, err))
        return false;
    for (size_t i = 0; i < node_get_key_count(map); i++) {
        if (g_str_has_prefix(map->keys[i]->text, "x-"))
            continue;
        uint32_t param = workflow_find_param(workflow, map->keys[i]->text, err);
        if (param == NO_INDEX)
            return fail_with_position(err, map->keys[i]->position);
        overrides[param] = (ParamOverride){.node = map->items[i]};
    }
    return true;
}

static bool read_assignment(Workflow *workflow, const char *item, ParamOverride *overrides, GError **err)
{
    const char *equals = strchr(item, '=');
    if (!equals)
        return fail(err, "--set %s: write it as --set NAME=VALUE or --set NAME=V1,V2", item);
    g_autofree char *name = g_strndup(item, strcspn(item, ".="));
    uint32_t param = workflow_find_param(workflow, name, err);
    if (param == NO_INDEX)
        return fail_with_position(err, (Position){.file = "--set"});
    ParamOverride *override = &overrides[param];
    const char *separator = item + strlen(name);
    if (separator == equals) {
        override->list = equals + 1;
        override->node = NULL;
        return true;
    }
    KeyValue *fields = ARENA_NEW(&workflow->arena, KeyValue, override->fields.count + 1);
    KeyValue field = {arena_strndup(&workflow->arena, separator + 1, (size_t)(equals - separator - 1)),
                      equals + 1};
    size_t count = 0;
    for (size_t i = 0; i < override->fields.count; i++)
        if (!g_str_equal(override->fields.items[i].name, field.name))
            fields[count++] = override->fields.items[i];
    fields[count++] = field;
    override->fields = (KeyValueList){fields, count};
    return true;
}

ParamOverride *overrides_read(Workflow *workflow, const char *const *items, GError **err)
{
    ParamOverride *overrides = ARENA_NEW(&workflow->arena, ParamOverride, workflow->param_count + 1);
    for (uint32_t i = 0; i < workflow->param_count; i++) {
        const Scope *scope = workflow->params[i].scope;
        if (scope->parent)
            overrides[i].node = node_get_value(node_get_value(scope->include, "with"),
                                               workflow->params[i].name + strlen(scope->id) + 1);
    }
    for (; items && *items; items++)
        if (**items == OVERRIDE_FILE_PREFIX ? !read_params_file(workflow, *items + 1, overrides, err)
                                            : !read_assignment(workflow, *items, overrides, err))
            return NULL;
    return overrides;
}

static bool are_values_maps(const GArray *values)
{
    return values->len > 0 && g_array_index(values, Value, 0).fields.count > 0;
}

bool override_read_values(Workflow *workflow, const Param *param, const ParamOverride *override,
                          const GArray *declared, GArray *values, GError **err)
{
    g_autofree char *option = g_strconcat("--set ", param->name, NULL);
    if (override->list)
        return values_read_option(&workflow->arena, override->list, (Position){.file = option}, declared,
                                  values, err);
    const Node *node = override->node;
    Node list = {.kind = NODE_LIST, .position = node->position, .items = &node, .count = 1};
    bool is_one_map = node->kind == NODE_MAP && are_values_maps(declared) && !values_is_generator(node);
    return values_read(workflow, is_one_map ? &list : node, declared, values, err);
}

static bool contains_equal_map(const GArray *values, const Value *value)
{
    for (guint i = 0; i < values->len; i++)
        if (values_have_equal_fields(&g_array_index(values, Value, i), value))
            return true;
    return false;
}

static Value replace_field(Arena *arena, Value value, const char *name, const char *text)
{
    KeyValue *fields = arena_copy(arena, value.fields.items, value.fields.count * sizeof(KeyValue));
    for (size_t i = 0; i < value.fields.count; i++)
        if (g_str_equal(fields[i].name, name))
            fields[i].value = text;
    value.fields.items = fields;
    value_set_name(arena, &value);
    return value;
}

static bool report_unknown_field(const Param *param, const GArray *values, const char *field,
                                 Position position, GError **err)
{
    g_auto(Arena) scratch = {0};
    const char **names = values_collect_field_names(&scratch, values);
    g_autofree char *suggestion = suggest_name(field, names, g_strv_length((char **)names));
    return *names
               ? fail_at(err, position, "no value of '%s' has a field '%s'%s", param->name, field, suggestion)
               : fail_at(err, position, "the values of '%s' are not maps, so they have no field '%s'",
                         param->name, field);
}

static bool replace_field_in_all(Arena *arena, const Param *param, KeyValue field, GArray *values,
                                 GError **err)
{
    g_autofree char *option = g_strconcat("--set ", param->name, ".", field.name, NULL);
    Position position = {.file = option};
    g_autoptr(GArray) texts = g_array_new(FALSE, FALSE, sizeof(Value));
    g_autoptr(GArray) replaced = g_array_new(FALSE, FALSE, sizeof(Value));
    g_autoptr(GHashTable) full_names = g_hash_table_new(g_str_hash, g_str_equal);
    if (!values_read_option(arena, field.value, position, NULL, texts, err))
        return false;
    if ((double)values->len * texts->len > MAX_INSTANCES)
        return fail_at(err, position, "this gives '%s' more than %d values", param->name, MAX_INSTANCES);
    bool is_found = false;
    for (guint i = 0; i < values->len; i++) {
        Value value = g_array_index(values, Value, i);
        bool has_field = key_value_list_get_value(value.fields, field.name);
        is_found |= has_field;
        for (guint k = 0; k < (has_field ? texts->len : 1); k++) {
            Value copy = has_field
                             ? replace_field(arena, value, field.name, g_array_index(texts, Value, k).text)
                             : value;
            Value fully_named = copy;
            value_set_full_name(arena, &fully_named);
            /* Maps that differed only in this field become one. */
            if (g_hash_table_add(full_names, (gpointer)fully_named.text) ||
                !contains_equal_map(replaced, &copy))
                g_array_append_val(replaced, copy);
        }
    }
    if (!is_found)
        return report_unknown_field(param, values, field.name, position, err);
    g_array_append_vals(g_array_set_size(values, 0), replaced->data, replaced->len);
    return values_assign_distinct_labels(arena, values, position, err);
}

bool override_replace_fields(Workflow *workflow, const Param *param, const ParamOverride *override,
                             GArray *values, GError **err)
{
    for (size_t i = 0; i < override->fields.count; i++)
        if (!replace_field_in_all(&workflow->arena, param, override->fields.items[i], values, err))
            return false;
    return true;
}

static bool add_declared_fields(Workflow *workflow, Param *param, const Node *declaration, GError **err)
{
    Arena *arena = &workflow->arena;
    g_autoptr(GArray) declared = g_array_new(FALSE, FALSE, sizeof(Value));
    if (*param->fields || declaration->kind != NODE_LIST)
        return true;
    if (!values_read(workflow, declaration, NULL, declared, err))
        return false;
    for (uint32_t i = 0; are_values_maps(declared) && i < param->count; i++) {
        g_autoptr(GArray) matches = g_array_new(FALSE, FALSE, sizeof(Value));
        Node name = {.kind = NODE_SCALAR, .position = param->position, .text = param->values[i].text};
        if (!values_read(workflow, &name, declared, matches, err))
            return false;
        if (matches->len > 1)
            return fail_at(err, param->position, "the included file has several maps that are called '%s'",
                           name.text);
        param->values[i].fields = g_array_index(matches, Value, 0).fields;
    }
    param->fields = values_collect_field_names(arena, declared);
    return true;
}

bool overrides_add_included_fields(Workflow *workflow, GError **err)
{
    for (guint i = 1; i < workflow->scopes->len; i++) {
        const Scope *scope = workflow->scopes->pdata[i];
        for (size_t k = 0; k < node_get_key_count(scope->params); k++) {
            const Node *key = scope->params->keys[k];
            uint32_t param = scope_resolve_name(workflow, key, key->text).param;
            if (param != NO_INDEX && workflow->params[param].scope != scope &&
                !add_declared_fields(workflow, &workflow->params[param], scope->params->items[k], err)) {
                error_add_context(err, "for the param '%s' of %s", key->text, scope->file);
                return fail_within_scope(err, scope);
            }
        }
    }
    return true;
}
