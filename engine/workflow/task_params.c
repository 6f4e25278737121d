#include "engine/workflow/task_params.h"

#include "engine/workflow/field_set.h"
#include "engine/workflow/index_set.h"
#include "engine/workflow/late_param.h"
#include "engine/workflow/scope.h"

typedef struct {
    Workflow *workflow;
    Task *task;
    const FieldSet **kept_fields; /* by param, for those in `task->params` */
    IndexList gatherable_params;
} Resolution;

static bool read_gather_item(Workflow *workflow, Task *task, const Node *item, GError **err)
{
    const char *text = NULL;
    if (!node_read_text(item, "a param's name", &text, err))
        return false;
    const char *dot = strchr(text, '.');
    g_autofree char *name = g_strndup(text, strcspn(text, "."));
    uint32_t param = scope_find_param(workflow, item, name, err);
    const char *field =
        dot && param != NO_INDEX ? param_find_field(&workflow->params[param], dot + 1, err) : NULL;
    if (param == NO_INDEX || (dot && !field))
        return fail_with_position(err, item->position);
    index_set_add(&workflow->arena, &task->gather, param);
    param_fields_add(workflow, &task->gathered_fields, param, dot ? field_set_new(workflow, field) : NULL);
    return true;
}

bool task_params_read_gather(Workflow *workflow, Task *task, GError **err)
{
    const Node *list = node_get_value(task->node, "gather"),
               *flag = node_get_value(task->node, "allow_missing");
    for (size_t i = 0; i < node_get_item_count(list); i++)
        if (!read_gather_item(workflow, task, node_get_item(list, i), err))
            return false;
    return node_read_boolean(flag, "allow_missing", &task->allows_missing, err) &&
           (!task->allows_missing || task->gather.count > 0 ||
            fail_at(err, flag->position,
                    "allow_missing applies to gathered inputs, and this task has no gather"));
}

static bool add_param_needs(Workflow *workflow, Task *task, uint32_t param, uint32_t depth, GError **err)
{
    const LateParam *late = workflow->params[param].late;
    if (!late)
        return true;
    if (depth > workflow->param_count)
        return fail_at(err, late->node->position, "the values of '%s' vary with '%s' itself",
                       workflow->params[param].name, workflow->params[param].name);
    if (!late->syntax->is_trial)
        index_set_add(&workflow->arena, &task->needs, late->task);
    for (uint32_t i = 0; i < late->parents.count; i++)
        if (!add_param_needs(workflow, task, late->parents.items[i], depth + 1, err))
            return false;
    return true;
}

bool task_params_add_needs(Workflow *workflow, GError **err)
{
    for (Task *task = workflow->tasks; task < workflow->tasks + workflow->task_count; task++)
        for (uint32_t i = 0; i < task->referenced_params.count; i++)
            if (!add_param_needs(workflow, task, task->referenced_params.items[i], 0, err))
                return false;
    return true;
}

/* Completes the parents of a late param with their own. */
static IndexList resolve_parents(Workflow *workflow, LateParam *late)
{
    if (!late->syntax->is_trial)
        return late->parents = workflow->tasks[late->task].params;
    for (uint32_t i = 0; i < late->parents.count; i++) {
        LateParam *parent = workflow->params[late->parents.items[i]].late;
        IndexList ancestors = parent ? resolve_parents(workflow, parent) : (IndexList){0};
        for (uint32_t k = 0; k < ancestors.count; k++)
            index_set_add(&workflow->arena, &late->parents, ancestors.items[k]);
    }
    return late->parents;
}

static void add_param(Resolution *resolution, uint32_t param, const FieldSet *fields)
{
    const FieldSet **kept = &resolution->kept_fields[param];
    *kept = index_set_contains(resolution->task->params, param)
                ? field_set_unite(resolution->workflow, *kept, fields)
                : fields;
    index_set_add(&resolution->workflow->arena, &resolution->task->params, param);
}

/* What remains of `fields` of `param` after the task's gather. */
static const FieldSet *remove_gathered_fields(const Resolution *resolution, uint32_t param,
                                              const FieldSet *fields)
{
    const Task *task = resolution->task;
    return index_set_contains(task->gather, param)
               ? field_set_subtract(resolution->workflow, fields,
                                    param_fields_find(task->gathered_fields, param, NULL))
               : fields;
}

/* A parent of `param` that the task gathers; or NO_INDEX. */
static uint32_t find_gathered_parent(const Resolution *resolution, uint32_t param)
{
    const LateParam *late = resolution->workflow->params[param].late;
    for (uint32_t i = 0; late && i < late->parents.count; i++) {
        const FieldSet *fields =
            task_get_kept_fields(&resolution->workflow->tasks[late->task], late->parents.items[i]);
        if (remove_gathered_fields(resolution, late->parents.items[i], fields) != fields)
            return late->parents.items[i];
    }
    return NO_INDEX;
}

static void inherit_params(Resolution *resolution, InputSource *source)
{
    Workflow *workflow = resolution->workflow;
    Task *task = resolution->task;
    const Task *producer = &workflow->tasks[source->producer];
    for (uint32_t i = 0; i < producer->params.count; i++) {
        uint32_t param = producer->params.items[i];
        /* A late param has no values of its own across those of a parent. */
        if (find_gathered_parent(resolution, param) != NO_INDEX) {
            index_set_add(&workflow->arena, &task->gather, param);
            param_fields_add(workflow, &task->gathered_fields, param, NULL);
        }
        const FieldSet *fields = task_get_kept_fields(producer, param);
        const FieldSet *remaining = remove_gathered_fields(resolution, param, fields);
        if (!field_set_is_empty(remaining))
            add_param(resolution, param, remaining);
        if (remaining == fields)
            continue;
        const LateParam *late = workflow->params[param].late;
        source->gathered = true;
        source->allows_missing |= task->allows_missing || (late && late->syntax->is_trial);
        task->tolerates_failures |= source->allows_missing;
        index_set_add(&workflow->arena, &resolution->gatherable_params, param);
        /* Recipes that gather different values have different results. */
        if (workflow->params[param].differs_by_recipe)
            add_param(resolution, workflow->recipe_param, NULL);
    }
}

static Position locate_gather_item(const Task *task, const char *name)
{
    const Node *list = node_get_value(task->node, "gather");
    return list ? node_locate_text(list, name, strlen(name)) : task->node->position;
}

/* A field that the task names tells its instances apart, unless that very field is gathered. */
static bool add_reference(Resolution *resolution, const ParamReference *reference, GError **err)
{
    Workflow *workflow = resolution->workflow;
    const Task *task = resolution->task;
    uint32_t param = reference->param;
    const char *name = task_get_param_name(task, param);
    LateParam *late = workflow->params[param].late;
    IndexList parents = late ? resolve_parents(workflow, late) : (IndexList){0};
    uint32_t parent = find_gathered_parent(resolution, param);
    if (parent != NO_INDEX)
        return fail_at(err, locate_gather_item(task, task_get_param_name(task, parent)),
                       "'%s' is gathered, so {%s}, which varies with it, has no one value here",
                       task_get_param_name(task, parent), name);
    for (uint32_t i = 0; i < parents.count; i++)
        add_param(resolution, parents.items[i],
                  task_get_kept_fields(&workflow->tasks[late->task], parents.items[i]));
    bool is_gathered = index_set_contains(task->gather, param);
    const FieldSet *gathered = param_fields_find(task->gathered_fields, param, NULL);
    if (is_gathered &&
        (reference->field ? gathered && field_set_contains(gathered, reference->field) : !gathered))
        return fail_at(err, locate_gather_item(task, name),
                       "'%s%s%s' is gathered, so {%s%s%s} has no one value here; {in.NAME.index} lists them",
                       name, gathered ? "." : "", gathered ? reference->field : "", name, gathered ? "." : "",
                       gathered ? reference->field : "");
    bool is_inherited =
        index_set_contains(task->params, param) || index_set_contains(resolution->gatherable_params, param);
    if (!is_inherited && (!is_gathered || gathered))
        add_param(resolution, param, remove_gathered_fields(resolution, param, NULL));
    else if (reference->field && (is_gathered || resolution->kept_fields[param]))
        add_param(resolution, param, field_set_new(workflow, reference->field));
    else if (!index_set_contains(task->params, param))
        add_param(resolution, param, field_set_new(workflow, NULL));
    return true;
}

static bool check_spellings(const Workflow *workflow, const Task *task, GError **err)
{
    for (const Input *input = task->inputs; input < task->inputs + task->input_count; input++)
        for (const InputSource *source = input->sources; source < input->sources + input->count; source++)
            if (source->producer == NO_INDEX &&
                !workflow_check_spelling(workflow, source->path.node->text, err))
                return fail_with_position(err, source->path.node->position);
    return true;
}

static bool check_gather(const Resolution *resolution, GError **err)
{
    const Task *task = resolution->task;
    for (uint32_t i = 0; i < task->gather.count; i++) {
        uint32_t param = task->gather.items[i];
        const char *name = task_get_param_name(task, param);
        bool found = index_set_contains(resolution->gatherable_params, param);
        for (uint32_t k = 0; k < task->deps.count; k++)
            found |= index_set_contains(resolution->workflow->tasks[task->deps.items[k]].params, param);
        if (!found)
            return check_spellings(resolution->workflow, task, err) &&
                   fail_at(err, locate_gather_item(task, name),
                           "no input of this task is swept over '%s', so it cannot be gathered", name);
    }
    return true;
}

static bool spans_trials(const Workflow *workflow, const Task *task, const Task *dependency)
{
    for (uint32_t slot = 0; slot < dependency->params.count; slot++) {
        const LateParam *late = workflow->params[dependency->params.items[slot]].late;
        if (late && late->syntax->is_trial &&
            !index_set_contains(task->params, dependency->params.items[slot]))
            return true;
    }
    return false;
}

/* The summary of a search gathers every param of its objectives, except those that separate searches. */
static void gather_trial_params(Workflow *workflow, Task *task)
{
    IndexList parents = resolve_parents(workflow, task->summarized_search->late);
    task->gather = (IndexList){0};
    task->gathered_fields = (ParamFieldsList){0};
    for (uint32_t i = 0; i < task->producers.count; i++) {
        IndexList params = workflow->tasks[task->producers.items[i]].params;
        for (uint32_t k = 0; k < params.count; k++) {
            if (index_set_contains(parents, params.items[k]))
                continue;
            index_set_add(&workflow->arena, &task->gather, params.items[k]);
            param_fields_add(workflow, &task->gathered_fields, params.items[k], NULL);
        }
    }
}

static bool resolve_task(Resolution *resolution, GError **err)
{
    Workflow *workflow = resolution->workflow;
    Task *task = resolution->task;
    if (task->summarized_search)
        gather_trial_params(workflow, task);
    for (Input *input = task->inputs; input < task->inputs + task->input_count; input++)
        for (InputSource *source = input->sources; source < input->sources + input->count; source++)
            if (source->producer != NO_INDEX)
                inherit_params(resolution, source);
    for (const ParamReference *reference = task->references; reference; reference = reference->next)
        if (!add_reference(resolution, reference, err))
            return false;
    for (const uint32_t *param = task->params.items; param && param < task->params.items + task->params.count;
         param++) {
        if (resolution->kept_fields[*param])
            param_fields_add(workflow, &task->kept_fields, *param, resolution->kept_fields[*param]);
        task->is_late |= workflow->params[*param].late || resolution->kept_fields[*param];
    }
    for (uint32_t i = 0; i < task->needs.count; i++)
        task->is_late |= workflow->tasks[task->needs.items[i]].is_late;
    for (uint32_t i = 0; i < task->deps.count; i++)
        task->tolerates_failures |= spans_trials(workflow, task, &workflow->tasks[task->deps.items[i]]);
    workflow->has_late_tasks |= task->is_late;
    return check_gather(resolution, err);
}

static bool resolve_all_tasks(Workflow *workflow, GError **err)
{
    g_autofree const FieldSet **kept_fields = g_new0(const FieldSet *, workflow->param_count + 1);
    for (uint32_t i = 0; i < workflow->task_count; i++) {
        Task *task = &workflow->tasks[workflow->order[i]];
        task->params = (IndexList){0};
        task->kept_fields = (ParamFieldsList){0};
        if (!resolve_task(&(Resolution){workflow, task, kept_fields, {0}}, err))
            return fail_with_context(err, "in task '%s'", task->id);
    }
    return true;
}

/* Recipes that judge trials on different values need trials of their own. Returns true if it changes any. */
static bool separate_trials_by_recipe(Workflow *workflow)
{
    bool has_changed = false;
    for (const Param *param = workflow->params; param < workflow->params + workflow->param_count; param++) {
        LateParam *late = param->late;
        for (uint32_t i = 0; late && late->syntax->is_trial && i < late->watched_tasks.count; i++) {
            IndexList params = workflow->tasks[late->watched_tasks.items[i]].params;
            for (uint32_t k = 0; k < params.count; k++) {
                bool differs = workflow->params[params.items[k]].differs_by_recipe ||
                               params.items[k] == workflow->recipe_param;
                if (!differs || index_set_contains(late->parents, params.items[k]))
                    continue;
                index_set_add(&workflow->arena, &late->parents, workflow->recipe_param);
                has_changed = true;
            }
        }
    }
    return has_changed;
}

static void append_sweep_slot(const Workflow *workflow, const Task *task, uint32_t slot, IndexList *order)
{
    if (index_set_contains(*order, slot))
        return;
    const LateParam *late = workflow->params[task->params.items[slot]].late;
    for (uint32_t i = 0; late && i < late->parents.count; i++)
        append_sweep_slot(workflow, task, index_set_find(task->params, late->parents.items[i]), order);
    order->items[order->count++] = slot;
}

static void assign_sweep_orders(Workflow *workflow)
{
    for (Task *task = workflow->tasks; task < workflow->tasks + workflow->task_count; task++) {
        IndexList order = {task->sweep_order = ARENA_NEW(&workflow->arena, uint32_t, task->params.count), 0};
        for (uint32_t slot = 0; slot < task->params.count; slot++)
            append_sweep_slot(workflow, task, slot, &order);
    }
}

static void add_common_params(Workflow *workflow, IndexList *target, IndexList params, const Task *task)
{
    for (uint32_t i = 0; i < params.count; i++)
        if (index_set_contains(task->params, params.items[i]))
            index_set_add(&workflow->arena, target, params.items[i]);
}

static bool seed_trial_params(Workflow *workflow, IndexList *trial_params, GError **err)
{
    for (uint32_t param = 0; param < workflow->param_count; param++) {
        const LateParam *late = workflow->params[param].late;
        for (uint32_t i = 0; late && late->syntax->is_trial && i < late->watched_tasks.count; i++) {
            const Task *task = &workflow->tasks[late->watched_tasks.items[i]];
            if (!index_set_contains(task->params, param))
                return fail_at(
                    err, late->node->position,
                    "task '%s' does not depend on '%s', so its results cannot tell the trials apart",
                    task->id, workflow->params[param].name);
            index_set_add(&workflow->arena, &trial_params[late->watched_tasks.items[i]], param);
        }
    }
    return true;
}

/* A failure is tolerated upstream for as long as it concerns only one value of the param. */
static bool mark_tolerated_tasks(Workflow *workflow, GError **err)
{
    g_autofree IndexList *trial_params = g_new0(IndexList, workflow->task_count);
    g_autofree IndexList *optional_params = g_new0(IndexList, workflow->task_count);
    if (!seed_trial_params(workflow, trial_params, err))
        return false;
    for (uint32_t i = workflow->task_count; i-- > 0;) {
        uint32_t index = workflow->order[i];
        Task *task = &workflow->tasks[index];
        task->is_trial = trial_params[index].count > 0;
        task->may_fail = task->is_trial || optional_params[index].count > 0;
        for (uint32_t k = 0; k < task->needs.count; k++) {
            uint32_t need = task->needs.items[k];
            add_common_params(workflow, &trial_params[need], trial_params[index], &workflow->tasks[need]);
            add_common_params(workflow, &optional_params[need], optional_params[index],
                              &workflow->tasks[need]);
            if (task->allows_missing && index_set_contains(task->producers, need))
                add_common_params(workflow, &optional_params[need], task->gather, &workflow->tasks[need]);
        }
    }
    return true;
}

bool task_params_resolve(Workflow *workflow, GError **err)
{
    if (!resolve_all_tasks(workflow, err) ||
        (separate_trials_by_recipe(workflow) && !resolve_all_tasks(workflow, err)))
        return false;
    if (workflow->has_late_tasks)
        assign_sweep_orders(workflow);
    return mark_tolerated_tasks(workflow, err);
}
