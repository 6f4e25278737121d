/* value_group.c: the values that a param has in a growing graph, and their projections onto some fields. */
#include "engine/workflow/graph_growth_internal.h"

#include "engine/workflow/path_component.h"
#include "engine/workflow/value_names.h"

/* A group's values, by the fields that they have in common with values that have `fields`. */
typedef struct {
    const FieldSet *fields;
    GHashTable *values_by_key;
} GroupIndex;

uint32_t value_group_get_param(const ValueGroup *group)
{
    return group->param;
}

bool value_group_is_closed(const ValueGroup *group)
{
    return group->is_closed;
}

bool value_group_is_pending(const ValueGroup *group)
{
    return group->is_pending;
}

IndexList value_group_get_values(const ValueGroup *group)
{
    return (IndexList){(uint32_t *)group->values->data, group->values->len};
}

const Value *graph_get_parent_value(const Graph *graph, const ValueGroup *group, uint32_t param)
{
    uint32_t slot = index_set_find(graph->params[group->param].late->parents, param);
    return slot == NO_INDEX ? NULL : &graph->params[param].values[group->parents->values[slot]];
}

static void free_group_index(gpointer index)
{
    g_hash_table_unref(((GroupIndex *)index)->values_by_key);
    g_free(index);
}

void value_group_free(gpointer data)
{
    ValueGroup *group = data;
    g_array_unref(group->values);
    g_clear_pointer(&group->subscriptions, g_ptr_array_unref);
    g_clear_pointer(&group->waiters, g_ptr_array_unref);
    g_clear_pointer(&group->projections, g_ptr_array_unref);
    g_clear_pointer(&group->indexes, g_ptr_array_unref);
    g_free(group);
}

static ValueGroup *add_group(GraphGrowth *growth, uint32_t param, const FieldSet *fields)
{
    ValueGroup *group = g_new(ValueGroup, 1);
    *group = (ValueGroup){.id = growth->groups->len,
                          .param = param,
                          .fields = fields,
                          .values = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), 1),
                          .upstream = NO_INDEX};
    g_ptr_array_add(growth->groups, group);
    return group;
}

/* `recipe` is NO_INDEX for the values of all recipes. */
static ValueGroup *get_static_group(GraphGrowth *growth, uint32_t param, uint32_t recipe)
{
    const Workflow *workflow = growth->graph->workflow;
    recipe = workflow->params[param].differs_by_recipe || param == workflow->recipe_param ? recipe : NO_INDEX;
    gpointer key = GSIZE_TO_POINTER((size_t)(recipe + 1) * workflow->param_count + param);
    ValueGroup *group = g_hash_table_lookup(growth->static_groups, key);
    if (group)
        return group;
    group = add_group(growth, param, NULL);
    group->is_closed = true;
    g_hash_table_insert(growth->static_groups, key, group);
    if (recipe != NO_INDEX) {
        IndexList choices = workflow->recipes[recipe].choices[param];
        g_array_append_vals(group->values, choices.items, choices.count);
    }
    for (uint32_t value = 0; recipe == NO_INDEX && value < workflow->params[param].count; value++)
        g_array_append_vals(group->values, &value, 1);
    return group;
}

/* Equal for two values that agree on the fields in both sets. */
static char *format_field_key(const Value *value, const FieldSet *left, const FieldSet *right)
{
    if (value_is_pending(value))
        return g_strdup(PENDING_VALUE_TEXT);
    g_autofree KeyValue *fields = g_memdup2(value->fields.items, value->fields.count * sizeof *fields);
    if (!fields)
        return g_strdup("");
    qsort(fields, value->fields.count, sizeof *fields, key_value_compare_names);
    GString *key = g_string_new(NULL);
    for (size_t i = 0; i < value->fields.count; i++)
        if (field_set_contains(left, fields[i].name) && field_set_contains(right, fields[i].name))
            g_string_append_printf(key, "%zu:%s=%zu:%s", strlen(fields[i].name), fields[i].name,
                                   strlen(fields[i].value), fields[i].value);
    return g_string_free(key, FALSE);
}

static Value project_value(Arena *arena, const Value *value, const FieldSet *kept)
{
    KeyValue *fields = ARENA_NEW(arena, KeyValue, value->fields.count);
    Value projected = {.text = "all", .label = "all", .fields = {fields, 0}};
    for (size_t i = 0; i < value->fields.count; i++)
        if (field_set_contains(kept, value->fields.items[i].name))
            fields[projected.fields.count++] = value->fields.items[i];
    if (projected.fields.count)
        value_set_name(arena, &projected);
    return projected;
}

void value_group_project(GraphGrowth *growth, const ValueGroup *group, ValueGroup *projection)
{
    Arena *arena = &growth->graph->arena;
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(Value));
    IndexList originals = value_group_get_values(group);
    for (uint32_t i = 0; i < originals.count - group->is_pending; i++) {
        const Value *value = growth_get_value(growth, group->param, originals.items[i]);
        if (!g_hash_table_add(keys, format_field_key(value, projection->fields, NULL)))
            continue;
        Value projected = project_value(arena, value, projection->fields);
        g_array_append_val(values, projected);
    }
    /* Different fields can spell the same name, as a-b with c and a with b-c do. */
    bool are_names_distinct = values_assign_distinct_labels(arena, values, (Position){.file = ""}, NULL);
    for (guint i = 0; !are_names_distinct && i < values->len; i++) {
        Value *value = &g_array_index(values, Value, i);
        g_autofree char *text = g_strdup_printf("%u-%s", i + 1, value->text);
        value->label = path_component_escape(arena, value->text = arena_strdup(arena, text));
    }
    uint32_t first =
        growth_append_values(growth, group->param, (Value *)values->data, values->len, group->upstream);
    for (uint32_t value = first; first != NO_INDEX && value < first + values->len; value++)
        g_array_append_vals(projection->values, &value, 1);
    if (group->is_pending)
        g_array_append_vals(projection->values, &originals.items[originals.count - 1], 1);
    projection->is_closed = true;
    projection->is_pending = group->is_pending;
    projection->upstream = group->upstream;
}

static ValueGroup *get_projection(GraphGrowth *growth, ValueGroup *group, const FieldSet *fields)
{
    if (!group->projections)
        group->projections = g_ptr_array_new();
    for (guint i = 0; i < group->projections->len; i++)
        if (((ValueGroup *)group->projections->pdata[i])->fields == fields)
            return group->projections->pdata[i];
    ValueGroup *projection = add_group(growth, group->param, fields);
    g_ptr_array_add(group->projections, projection);
    if (group->is_closed)
        value_group_project(growth, group, projection);
    return projection;
}

static GHashTable *get_group_index(const GraphGrowth *growth, ValueGroup *group, const FieldSet *fields)
{
    if (!group->indexes)
        group->indexes = g_ptr_array_new_with_free_func(free_group_index);
    for (guint i = 0; i < group->indexes->len; i++)
        if (((GroupIndex *)group->indexes->pdata[i])->fields == fields)
            return ((GroupIndex *)group->indexes->pdata[i])->values_by_key;
    GroupIndex index = {
        fields, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref)};
    g_ptr_array_add(group->indexes, g_memdup2(&index, sizeof index));
    IndexList values = value_group_get_values(group);
    for (const uint32_t *value = values.items; value < values.items + values.count; value++) {
        g_autofree char *key =
            format_field_key(growth_get_value(growth, group->param, *value), group->fields, fields);
        GArray *matches = g_hash_table_lookup(index.values_by_key, key);
        if (!matches) {
            matches = g_array_new(FALSE, FALSE, sizeof *value);
            g_hash_table_insert(index.values_by_key, g_steal_pointer(&key), matches);
        }
        g_array_append_vals(matches, value, 1);
    }
    return index.values_by_key;
}

IndexList value_group_match(GraphGrowth *growth, ValueGroup *group, const FieldSet *fields, uint32_t value)
{
    g_autofree char *key =
        format_field_key(growth_get_value(growth, group->param, value), group->fields, fields);
    GArray *matches = g_hash_table_lookup(get_group_index(growth, group, fields), key);
    return matches ? (IndexList){(uint32_t *)matches->data, matches->len} : (IndexList){0};
}

/* The value of `parent` in `bound`, reduced to the fields that the late param's task has of it. NO_INDEX if
 * that projection is not known yet. */
static uint32_t get_parent_value(GraphGrowth *growth, const LateParam *late, uint32_t parent, uint32_t recipe,
                                 BoundValues bound, bool should_create)
{
    uint32_t value = bound.values[index_set_find(bound.params, parent)];
    const FieldSet *bound_fields = bound.task ? task_get_kept_fields(bound.task, parent) : NULL;
    const FieldSet *fields = task_get_kept_fields(&growth->graph->workflow->tasks[late->task], parent);
    if (value == NO_INDEX || fields == bound_fields)
        return value;
    ValueGroup *group = value_group_find(growth, parent, fields, recipe, bound, should_create);
    IndexList matches =
        group && group->is_closed ? value_group_match(growth, group, bound_fields, value) : (IndexList){0};
    return matches.count > 0 ? matches.items[0] : NO_INDEX;
}

static ValueGroup *find_late_group(GraphGrowth *growth, uint32_t param, uint32_t recipe, BoundValues bound,
                                   bool should_create)
{
    const Workflow *workflow = growth->graph->workflow;
    const LateParam *late = workflow->params[param].late;
    uint32_t *values = g_newa(uint32_t, late->parents.count + 1);
    bool has_pending_parent = false;
    for (uint32_t i = 0; i < late->parents.count; i++) {
        values[i] = get_parent_value(growth, late, late->parents.items[i], recipe, bound, should_create);
        if (values[i] == NO_INDEX)
            return NULL;
        has_pending_parent |= value_is_pending(growth_get_value(growth, late->parents.items[i], values[i]));
    }
    Binding *binding =
        growth_find_binding(growth, workflow->task_count + param, values, late->parents.count, should_create);
    if (!binding || binding->index != BINDING_UNRESOLVED)
        return binding ? growth->groups->pdata[binding->index] : NULL;
    ValueGroup *group = add_group(growth, param, NULL);
    binding->index = group->id;
    group->parents = binding;
    if (!has_pending_parent) {
        g_queue_push_tail(&growth->new_groups, group);
        return group;
    }
    uint32_t value = growth_append_values(growth, param, &PENDING_VALUE, 1, NO_INDEX);
    group->is_closed = true;
    group->is_pending = value != NO_INDEX;
    g_array_append_vals(group->values, &value, group->is_pending);
    return group;
}

ValueGroup *value_group_find(GraphGrowth *growth, uint32_t param, const FieldSet *fields, uint32_t recipe,
                             BoundValues bound, bool should_create)
{
    ValueGroup *group = growth->graph->params[param].late
                            ? find_late_group(growth, param, recipe, bound, should_create)
                            : get_static_group(growth, param, fields ? NO_INDEX : recipe);
    return group && fields ? get_projection(growth, group, fields) : group;
}

static int compare_parent_labels(gconstpointer left, gconstpointer right, gpointer growth)
{
    const ValueGroup *a = *(const ValueGroup *const *)left, *b = *(const ValueGroup *const *)right;
    IndexList parents = ((GraphGrowth *)growth)->graph->params[a->param].late->parents;
    int order = 0;
    for (uint32_t i = 0; order == 0 && i < parents.count; i++)
        order = strcmp(growth_get_value(growth, parents.items[i], a->parents->values[i])->label,
                       growth_get_value(growth, parents.items[i], b->parents->values[i])->label);
    return order;
}

static guint hash_value(gconstpointer key)
{
    const Value *value = key;
    guint hash = g_str_hash(value->text);
    for (size_t i = 0; i < value->fields.count; i++)
        hash += g_str_hash(value->fields.items[i].value);
    return hash;
}

static gboolean are_values_equal(gconstpointer left, gconstpointer right)
{
    return g_str_equal(((const Value *)left)->text, ((const Value *)right)->text) &&
           values_have_equal_fields(left, right);
}

GPtrArray *graph_list_late_values(const Graph *graph, uint32_t param)
{
    GraphGrowth *growth = graph->growth;
    g_autoptr(GPtrArray) groups = g_ptr_array_new();
    for (guint i = 0; i < growth->groups->len; i++) {
        ValueGroup *group = growth->groups->pdata[i];
        if (group->param == param && group->parents)
            g_ptr_array_add(groups, group);
    }
    g_ptr_array_sort_with_data(groups, compare_parent_labels, growth);
    g_autoptr(GHashTable) seen = g_hash_table_new(hash_value, are_values_equal);
    GPtrArray *values = g_ptr_array_new();
    for (guint i = 0; i < groups->len; i++) {
        IndexList indexes = value_group_get_values(groups->pdata[i]);
        for (uint32_t k = 0; k < indexes.count; k++) {
            Value *value = &graph->params[param].values[indexes.items[k]];
            if (!value_is_pending(value) && (groups->len == 1 || g_hash_table_add(seen, value)))
                g_ptr_array_add(values, value);
        }
    }
    return values;
}

bool graph_is_task_pending(const Graph *graph, uint32_t task)
{
    const Task *definition = &graph->workflow->tasks[task];
    for (guint i = 0; definition->is_late && i < graph->growth->groups->len; i++) {
        const ValueGroup *group = graph->growth->groups->pdata[i];
        if (index_set_contains(definition->params, group->param)
                ? !group->is_closed || group->is_pending
                : !group->is_closed && graph->task_instances[task].count == 0)
            return true;
    }
    return false;
}
