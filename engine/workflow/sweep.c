#include "engine/workflow/sweep.h"

#include "engine/workflow/include_reader.h"
#include "engine/workflow/index_set.h"
#include "engine/workflow/keys.h"
#include "engine/workflow/late_param.h"
#include "engine/workflow/overrides.h"
#include "engine/workflow/param_values.h"
#include "engine/workflow/path_component.h"
#include "engine/workflow/scope.h"

enum { MAX_PARAMS = 1000, MAX_RECIPES = 10000, MAX_VALUES = 2 * MAX_INSTANCES };

bool check_identifier(const Node *key, const char *description, GError **err)
{
    return (*key->text && !key->text[measure_identifier_length(key->text)]) ||
           fail_at(err, key->position, "'%s' cannot name %s; %s", key->text, description,
                   strchr(key->text, ':') ? "put a space after the colon" : "use letters, digits, _ and -");
}

static bool declare_params(Workflow *workflow, const Node *map, GArray *params, GError **err)
{
    const Scope *scope = scope_get(workflow, map);
    for (size_t i = 0; i < node_get_key_count(map); i++) {
        const Node *key = map->keys[i];
        if (!check_identifier(key, "a param", err))
            return false;
        g_autofree char *full_name = scope->id ? g_strconcat(scope->id, ":", key->text, NULL) : NULL;
        const char *name = full_name ? arena_strdup(&workflow->arena, full_name) : key->text;
        if (g_hash_table_contains(workflow->param_names, name) || scope_replaces_param(scope, key->text))
            continue;
        if (params->len >= MAX_PARAMS)
            return fail_at(err, key->position, "there are more than %d params", MAX_PARAMS);
        g_array_append_val(params, ((Param){.name = name,
                                            .scope = scope,
                                            .node = node_get_value(scope->params, key->text),
                                            .position = key->position}));
        g_hash_table_insert(workflow->param_names, (gpointer)name, GUINT_TO_POINTER(params->len));
    }
    return true;
}

static bool declare_recipe(Workflow *workflow, const Node *node, Recipe *recipe, GArray *params, GError **err)
{
    if (!node_check_map(node, "a recipe", KEY_NAMES(RECIPE_KEYS), err))
        return false;
    if (node_is_empty(node_get_value(node, "id")))
        return fail_at(err, node->position, "a recipe needs an id");
    if (!node_read_text(node_get_value(node, "id"), "id", &recipe->id, err))
        return false;
    for (const Recipe *other = workflow->recipes; other < recipe; other++)
        if (g_str_equal(other->id, recipe->id))
            return fail_at(err, node_get_value(node, "id")->position, "two recipes have the id '%s'",
                           recipe->id);
    return node_check_map(node_get_value(node, "uses"), "uses", NULL, err) &&
           declare_params(workflow, node_get_value(node, "uses"), params, err);
}

static bool declare_params_and_recipes(Workflow *workflow, const Node *recipes, GError **err)
{
    const Scope *root_scope = scope_get(workflow, NULL);
    g_autoptr(GArray) params = g_array_new(FALSE, FALSE, sizeof(Param));
    workflow->recipe_param = node_get_item_count(recipes) ? 0 : NO_INDEX;
    if (workflow->recipe_param != NO_INDEX)
        g_array_append_val(params,
                           ((Param){.name = "recipe", .scope = root_scope, .position = recipes->position}));
    if (node_get_item_count(recipes) > MAX_RECIPES)
        return fail_at(err, recipes->position, "there are more than %d recipes", MAX_RECIPES);
    if (!declare_params(workflow, root_scope->params, params, err))
        return false;
    workflow->recipe_count = (uint32_t)MAX(node_get_item_count(recipes), 1);
    workflow->recipes = ARENA_NEW(&workflow->arena, Recipe, workflow->recipe_count);
    for (size_t i = 0; i < node_get_item_count(recipes); i++)
        if (!declare_recipe(workflow, node_get_item(recipes, i), &workflow->recipes[i], params, err))
            return false;
    for (guint i = 1; i < workflow->scopes->len; i++)
        if (!declare_params(workflow, ((const Scope *)workflow->scopes->pdata[i])->params, params, err))
            return fail_within_scope(err, workflow->scopes->pdata[i]);
    workflow->param_count = params->len;
    workflow->params = arena_copy(&workflow->arena, params->data, params->len * sizeof(Param));
    for (uint32_t i = 0; i < workflow->recipe_count; i++)
        workflow->recipes[i].choices = ARENA_NEW(&workflow->arena, IndexList, params->len);
    return true;
}

/* Adds a recipe's values to those of all recipes. `index_by_text` maps a value's text to its index; NULL if
 * `all` is to hold only these. */
static IndexList merge_recipe_values(Arena *arena, const GArray *values, GArray *all,
                                     GHashTable *index_by_text)
{
    IndexList choice = {ARENA_NEW(arena, uint32_t, values->len), values->len};
    for (guint i = 0; i < values->len; i++) {
        Value value = g_array_index(values, Value, i);
        guint found = index_by_text ? GPOINTER_TO_UINT(g_hash_table_lookup(index_by_text, value.text)) : 0;
        if (found && !values_have_equal_fields(&value, &g_array_index(all, Value, found - 1))) {
            value_set_full_name(arena, &value);
            found = GPOINTER_TO_UINT(g_hash_table_lookup(index_by_text, value.text));
        }
        if (!found)
            found = g_array_append_val(all, value)->len;
        if (index_by_text)
            g_hash_table_insert(index_by_text, (gpointer)value.text, GUINT_TO_POINTER(found));
        choice.items[i] = found - 1;
    }
    return choice;
}

/* A map with the field `default: false` is used only where --set or a recipe names it. */
static GArray *select_default_values(GArray *declared)
{
    GArray *values = g_array_sized_new(FALSE, FALSE, sizeof(Value), declared->len);
    for (guint i = 0; i < declared->len; i++)
        if (g_strcmp0(key_value_list_get_value(g_array_index(declared, Value, i).fields, "default"),
                      "false") != 0)
            g_array_append_vals(values, &g_array_index(declared, Value, i), 1);
    return values;
}

static bool check_late_param(Workflow *workflow, Param *param, const Node *recipes,
                             const ParamOverride *override, GError **err)
{
    param->fields = ARENA_NEW(&workflow->arena, const char *, 1);
    for (size_t i = 0; i < node_get_item_count(recipes); i++) {
        const Node *node = node_get_value(node_get_value(node_get_item(recipes, i), "uses"), param->name);
        if (node)
            return fail_at(err, node->position, "a recipe cannot replace a `%s` param",
                           param->late->syntax->key);
    }
    /* A search has settings, as in --set NAME.trials=60. */
    for (size_t i = 0; param->late->node->kind == NODE_MAP && i < override->fields.count; i++) {
        KeyValue field = override->fields.items[i];
        Node text = {.position = param->late->node->position, .text = field.name};
        const Node *key = arena_copy(&workflow->arena, &text, sizeof text);
        text.text = field.value;
        param->late->node = node_replace_entry(&workflow->arena, param->late->node, key,
                                               arena_copy(&workflow->arena, &text, sizeof text));
    }
    return param->late->node->kind == NODE_MAP || override->fields.count == 0 ||
           fail(err,
                "--set %s.%s: the fields of a `%s` param come from its task; replace the whole param with "
                "--params",
                param->name, override->fields.items[0].name, param->late->syntax->key);
}

static bool read_param(Workflow *workflow, uint32_t index, const Node *recipes, const ParamOverride *override,
                       size_t *total, GError **err)
{
    Arena *arena = &workflow->arena;
    Param *param = &workflow->params[index];
    g_autoptr(GArray) declared = g_array_new(FALSE, FALSE, sizeof(Value));
    bool is_replaced = override->list || override->node;
    LateParam *late = late_param_new(arena, param->node);
    param->late = is_replaced ? late_param_new(arena, override->node) : late;
    if (param->late)
        return check_late_param(workflow, param, recipes, override, err);
    if (param->node && !late && !values_read(workflow, param->node, NULL, declared, err))
        return false;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Value));
    g_autoptr(GHashTable) index_by_text =
        workflow->recipe_count > 1 ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
    for (uint32_t r = 0; r < workflow->recipe_count; r++) {
        const Node *recipe_node =
            node_get_item_count(recipes)
                ? node_get_value(node_get_value(node_get_item(recipes, r), "uses"), param->name)
                : NULL;
        g_autoptr(GArray) values = is_replaced || recipe_node ? g_array_new(FALSE, FALSE, sizeof(Value))
                                                              : select_default_values(declared);
        if (is_replaced ? !override_read_values(workflow, param, override, declared, values, err)
                        : recipe_node && !values_read(workflow, recipe_node, declared, values, err))
            return false;
        if (!override_replace_fields(workflow, param, override, values, err))
            return false;
        if ((*total += values->len) > MAX_VALUES)
            return fail_at(err, param->position, "the params have more than %d values in all", MAX_VALUES);
        const IndexList *first = &workflow->recipes[0].choices[index];
        IndexList choice = workflow->recipes[r].choices[index] =
            merge_recipe_values(arena, values, all, index_by_text);
        param->differs_by_recipe |= choice.count != first->count ||
                                    memcmp(choice.items, first->items, choice.count * sizeof(uint32_t)) != 0;
    }
    param->fields = values_collect_field_names(
        arena, g_array_append_vals(declared, all->data,
                                   node_get_item_count(recipes) || override->node ? all->len : 0));
    param->overridden = is_replaced || override->fields.count > 0;
    param->count = all->len;
    param->values = arena_copy(arena, all->data, all->len * sizeof(Value));
    return true;
}

static bool finish_recipes(Workflow *workflow, const Node *recipes, GError **err)
{
    Param *param = &workflow->params[workflow->recipe_param];
    param->count = workflow->recipe_count;
    param->values = ARENA_NEW(&workflow->arena, Value, param->count);
    for (uint32_t r = 0; r < workflow->recipe_count; r++) {
        Recipe *recipe = &workflow->recipes[r];
        param->values[r] =
            (Value){.text = recipe->id, .label = path_component_escape(&workflow->arena, recipe->id)};
        index_set_add(&workflow->arena, &recipe->choices[workflow->recipe_param], r);
        const Node *pruning = node_get_value(node_get_item(recipes, r), "pruning");
        recipe->prunes = !node_is_empty(pruning);
        if (!sweep_read_names(workflow, pruning, &recipe->pruning, err))
            return fail_with_context(err, "in recipe '%s'", recipe->id);
    }
    return true;
}

bool sweep_read(Workflow *workflow, const Node *recipes, const char *const *sets, GError **err)
{
    const ParamOverride *overrides =
        declare_params_and_recipes(workflow, recipes, err) ? overrides_read(workflow, sets, err) : NULL;
    if (!overrides)
        return false;
    scopes_assign_param_names(workflow);
    size_t total = 0;
    for (uint32_t i = workflow->recipe_param == NO_INDEX ? 0 : 1; i < workflow->param_count; i++) {
        if (!read_param(workflow, i, recipes, &overrides[i], &total, err)) {
            error_add_context(err, "in param '%s'", workflow->params[i].name);
            return fail_within_scope(err, workflow->params[i].scope);
        }
    }
    if (!overrides_add_included_fields(workflow, err))
        return false;
    return workflow->recipe_param == NO_INDEX || finish_recipes(workflow, recipes, err);
}

bool sweep_read_names(Workflow *workflow, const Node *list, IndexList *params, GError **err)
{
    for (size_t i = 0; i < node_get_item_count(list); i++) {
        const char *name = NULL;
        if (!node_read_text(node_get_item(list, i), "a param's name", &name, err))
            return false;
        uint32_t param = scope_find_param(workflow, node_get_item(list, i), name, err);
        if (param == NO_INDEX)
            return fail_with_position(err, node_get_item(list, i)->position);
        index_set_add(&workflow->arena, params, param);
    }
    return true;
}

static bool read_exclusion(Workflow *workflow, const Node *map, Exclusion *exclusion, GError **err)
{
    if (node_get_key_count(map) == 0)
        return fail_at(err, map->position,
                       "an item of exclude is a map from params to values, such as {model: a, k: [1, 2]}");
    if (!sweep_read_names(workflow, &(Node){.kind = NODE_LIST, .items = map->keys, .count = map->count},
                          &exclusion->params, err))
        return false;
    exclusion->matches = ARENA_NEW(&workflow->arena, bool *, map->count);
    exclusion->names = ARENA_NEW(&workflow->arena, const char **, map->count);
    for (size_t key = 0; key < map->count; key++) {
        uint32_t index = scope_find_param(workflow, map, map->keys[key]->text, NULL);
        uint32_t i = index_set_find(exclusion->params, index);
        const Param *param = &workflow->params[index];
        g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(Value));
        if (!values_read(workflow, map->items[key], NULL, values, err))
            return false;
        g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
        exclusion->names[i] = ARENA_NEW(&workflow->arena, const char *, values->len + 1);
        for (guint k = 0; k < values->len; k++)
            g_hash_table_add(names,
                             (gpointer)(exclusion->names[i][k] = g_array_index(values, Value, k).text));
        exclusion->matches[i] = ARENA_NEW(&workflow->arena, bool, param->count);
        for (uint32_t k = 0; k < param->count; k++) {
            const char *name = key_value_list_get_value(param->values[k].fields, "name");
            exclusion->matches[i][k] = g_hash_table_contains(names, param->values[k].text) ||
                                       (name && g_hash_table_contains(names, name));
        }
    }
    return true;
}

bool sweep_read_exclusions(Workflow *workflow, const Node *list, Exclusion **exclusions, uint32_t *count,
                           GError **err)
{
    size_t added_count = node_get_item_count(list);
    Exclusion *all = ARENA_NEW(&workflow->arena, Exclusion, *count + added_count);
    *exclusions = *count ? memcpy(all, *exclusions, *count * sizeof *all) : all;
    for (size_t i = 0; i < added_count; i++)
        if (!read_exclusion(workflow, node_get_item(list, i), &all[(*count)++], err))
            return false;
    return true;
}
