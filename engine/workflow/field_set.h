/* field_set.h: which fields of a map param tell a task's instances apart, once it has gathered the others. */
#pragma once

#include "engine/workflow/workflow.h"

/* Sets are interned, so equal ones are the same pointer. NULL is the set of all fields. The fields of a late
 * param are unknown until it has values, so a set may be given by what it lacks. */
struct FieldSet {
    bool is_complement;
    const char **names;   /* sorted, and ending in NULL */
    const FieldSet *next; /* in Workflow.field_sets */
};

/* The set of this one field; or the empty set, if `name` is NULL. */
const FieldSet *field_set_new(Workflow *workflow, const char *name);
const FieldSet *field_set_unite(Workflow *workflow, const FieldSet *left, const FieldSet *right);
const FieldSet *field_set_subtract(Workflow *workflow, const FieldSet *left, const FieldSet *right);
bool field_set_contains(const FieldSet *set, const char *name);

static inline bool field_set_is_empty(const FieldSet *set)
{
    return set && !set->is_complement && !set->names[0];
}

/* The set of `param` in `list`; `fallback` if it has none. */
const FieldSet *param_fields_find(ParamFieldsList list, uint32_t param, const FieldSet *fallback);
/* Unites `fields` with the set of `param` in `list`, which starts out empty. */
void param_fields_add(Workflow *workflow, ParamFieldsList *list, uint32_t param, const FieldSet *fields);

/* The fields of `param` that the instances of `task` have. */
static inline const FieldSet *task_get_kept_fields(const Task *task, uint32_t param)
{
    return task->kept_fields.count ? param_fields_find(task->kept_fields, param, NULL) : NULL;
}
