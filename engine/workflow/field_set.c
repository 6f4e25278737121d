#include "engine/workflow/field_set.h"

#include "support/files.h"

bool field_set_contains(const FieldSet *set, const char *name)
{
    return !set || g_strv_contains(set->names, name) != set->is_complement;
}

static const FieldSet *intern_set(Workflow *workflow, bool is_complement, GPtrArray *names)
{
    if (is_complement && names->len == 0)
        return NULL;
    g_ptr_array_sort(names, compare_strings);
    g_ptr_array_add(names, NULL);
    for (const FieldSet *set = workflow->field_sets; set; set = set->next)
        if (set->is_complement == is_complement && g_strv_equal(set->names, (const char **)names->pdata))
            return set;
    FieldSet set = {is_complement, arena_copy(&workflow->arena, names->pdata, names->len * sizeof(char *)),
                    workflow->field_sets};
    return workflow->field_sets = arena_copy(&workflow->arena, &set, sizeof set);
}

const FieldSet *field_set_new(Workflow *workflow, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    if (name)
        g_ptr_array_add(names, (gpointer)name);
    return intern_set(workflow, false, names);
}

static bool apply_operator(bool is_union, bool is_in_left, bool is_in_right)
{
    return is_union ? is_in_left || is_in_right : is_in_left && !is_in_right;
}

static const FieldSet *combine_sets(Workflow *workflow, const FieldSet *left, const FieldSet *right,
                                    bool is_union)
{
    bool is_complement =
        apply_operator(is_union, !left || left->is_complement, !right || right->is_complement);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const FieldSet *operands[] = {left, right};
    for (size_t i = 0; i < G_N_ELEMENTS(operands); i++)
        for (const char **name = operands[i] ? operands[i]->names : NULL; name && *name; name++)
            if (apply_operator(is_union, field_set_contains(left, *name), field_set_contains(right, *name)) !=
                    is_complement &&
                !g_ptr_array_find_with_equal_func(names, *name, g_str_equal, NULL))
                g_ptr_array_add(names, (gpointer)*name);
    return intern_set(workflow, is_complement, names);
}

const FieldSet *field_set_unite(Workflow *workflow, const FieldSet *left, const FieldSet *right)
{
    return left && right ? combine_sets(workflow, left, right, true) : NULL;
}

const FieldSet *field_set_subtract(Workflow *workflow, const FieldSet *left, const FieldSet *right)
{
    return field_set_is_empty(right) ? left : combine_sets(workflow, left, right, false);
}

const FieldSet *param_fields_find(ParamFieldsList list, uint32_t param, const FieldSet *fallback)
{
    for (uint32_t i = 0; i < list.count; i++)
        if (list.items[i].param == param)
            return list.items[i].fields;
    return fallback;
}

void param_fields_add(Workflow *workflow, ParamFieldsList *list, uint32_t param, const FieldSet *fields)
{
    for (ParamFields *item = list->items; item && item < list->items + list->count; item++) {
        if (item->param == param) {
            item->fields = field_set_unite(workflow, item->fields, fields);
            return;
        }
    }
    ParamFields *items = ARENA_NEW(&workflow->arena, ParamFields, list->count + 1);
    if (list->items)
        memcpy(items, list->items, list->count * sizeof *items);
    items[list->count++] = (ParamFields){param, fields};
    list->items = items;
}
