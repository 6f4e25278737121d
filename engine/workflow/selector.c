#include "engine/workflow/selector.h"

#include "engine/workflow/field_set.h"
#include "engine/workflow/index_set.h"
#include "engine/workflow/late_param.h"
#include "engine/workflow/path_component.h"
#include "engine/workflow/scope.h"

enum { MAX_INHERITED_PAIRS = 63 };

/* By its id, or by the label in its instances' names, which may be escaped or shortened. */
static uint32_t find_task_by_name(const Workflow *workflow, const char *name, GError **err)
{
    uint32_t task = workflow_find_task(workflow, name, NULL);
    for (uint32_t i = 0; task == NO_INDEX && i < workflow->task_count; i++)
        if (g_str_equal(workflow->tasks[i].label, name))
            task = i;
    return task != NO_INDEX ? task : workflow_find_task(workflow, name, err);
}

static SelectorPair parse_pair(const Task *task, Arena *arena, char *text)
{
    char *equals = strchr(text, '=');
    if (!equals)
        return (SelectorPair){NO_INDEX, ""};
    *equals = '\0';
    SelectorPair pair = {NO_INDEX, arena_strdup(arena, equals + 1)};
    for (uint32_t slot = 0; slot < task->params.count; slot++)
        if (g_str_equal(task_get_param_name(task, task->params.items[slot]), text))
            pair.param = task->params.items[slot];
    return pair;
}

bool selector_parse(const Workflow *workflow, Arena *arena, const char *text, Selector *selector,
                    GError **err)
{
    *selector = (Selector){.text = arena_strdup(arena, text)};
    if (scope_find_tasks(workflow, NULL, text, &selector->first_task, &selector->end_task, NULL))
        return true;
    size_t length = strcspn(text, "/");
    g_autofree char *id = g_strndup(text, length);
    uint32_t task = find_task_by_name(workflow, id, err);
    if (task == NO_INDEX)
        return strchr(id, '=') && fail_with_context(err, "to set a param, write --set %s", text);
    const char *label = text + length + !!text[length];
    g_auto(GStrv) pairs = g_strsplit(label, ",", -1);
    selector->first_task = task;
    selector->end_task = task + 1;
    selector->may_be_shortened = strlen(label) > MAX_DIRECTORY_NAME_LENGTH - sizeof(gunichar);
    selector->pairs = ARENA_NEW(arena, SelectorPair, g_strv_length(pairs));
    for (char **pair = pairs; *pair; pair++)
        selector->pairs[selector->pair_count++] = parse_pair(&workflow->tasks[task], arena, *pair);
    return true;
}

static bool has_all_values(const Graph *graph, uint32_t instance, const SelectorPair *pairs, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const Value *value = graph_get_value(graph, instance, pairs[i].param);
        if (!value)
            return false;
        bool is_wildcard = value_is_pending(value) || (graph->params[pairs[i].param].late &&
                                                       g_str_equal(pairs[i].value, PENDING_VALUE_TEXT));
        if (!is_wildcard && !g_str_equal(value->label, pairs[i].value) &&
            !g_str_equal(value->text, pairs[i].value))
            return false;
    }
    return true;
}

bool selector_matches(const Selector *selector, const Graph *graph, uint32_t instance)
{
    uint32_t task = graph->instances[instance].task;
    if (task < selector->first_task || task >= selector->end_task)
        return false;
    if (has_all_values(graph, instance, selector->pairs, selector->pair_count))
        return true;
    g_autofree char *path = selector->may_be_shortened ? graph_format_path(graph, instance) : NULL;
    return path && (g_str_equal(path, selector->text) || strstr(path, "=?"));
}

static bool select_matches(const Graph *graph, const Selector *selector, bool *selected, GError **err)
{
    bool has_match = selector->pair_count == 0;
    for (uint32_t task = selector->first_task; task < selector->end_task; task++) {
        IndexList instances = graph->task_instances[task];
        for (uint32_t i = 0; i < instances.count; i++)
            if (selector_matches(selector, graph, instances.items[i]))
                has_match = selected[instances.items[i]] = true;
    }
    if (has_match)
        return true;
    IndexList instances = graph->task_instances[selector->first_task];
    g_autofree char *example = instances.count ? graph_format_path(graph, instances.items[0]) : NULL;
    int length = (int)strcspn(selector->text, "/");
    return fail(err, "no instance of '%.*s' has %s%s%s", length, selector->text, selector->text + length + 1,
                example ? "; they are named like " : "", example ? example : "");
}

bool graph_select_instances(const Graph *graph, const char *text, bool *selected, GError **err)
{
    g_auto(Arena) arena = {0};
    Selector selector;
    return selector_parse(graph->workflow, &arena, text, &selector, err) &&
           select_matches(graph, &selector, selected, err);
}

/* Which of a target's pairs hold for everything that it needs of each task, as bits. */
typedef struct {
    const Workflow *workflow;
    const Selector *target;
    uint64_t *masks; /* by task; the top bit marks those that are needed at all */
    GArray *queue;
} Propagation;

static const uint64_t IS_NEEDED = UINT64_C(1) << MAX_INHERITED_PAIRS;

static void propagate_pairs(Propagation *propagation, uint32_t consumer, uint32_t producer, IndexList shared)
{
    const Task *tasks = propagation->workflow->tasks;
    uint64_t mask = propagation->masks[consumer], *current = &propagation->masks[producer];
    for (uint32_t i = 0; i < MIN(propagation->target->pair_count, MAX_INHERITED_PAIRS); i++) {
        uint32_t param = propagation->target->pairs[i].param;
        if (!index_set_contains(shared, param) ||
            task_get_kept_fields(&tasks[consumer], param) != task_get_kept_fields(&tasks[producer], param))
            mask &= ~(UINT64_C(1) << i);
    }
    mask &= *current ? *current : UINT64_MAX;
    if (mask != *current)
        g_array_append_vals(propagation->queue, &producer, 1);
    *current = mask;
}

static void propagate_to_needs(Propagation *propagation, uint32_t index, bool is_pruned)
{
    const Workflow *workflow = propagation->workflow;
    const Task *task = &workflow->tasks[index];
    for (uint32_t i = 0; i < task->needs.count; i++) {
        uint32_t need = task->needs.items[i];
        propagate_pairs(propagation, index, need,
                        is_pruned && index_set_contains(task->deps, need) ? (IndexList){0}
                                                                          : workflow->tasks[need].params);
    }
    /* A trial is proposed from the results of the earlier ones. */
    for (uint32_t slot = 0; slot < task->params.count; slot++) {
        const LateParam *late = workflow->params[task->params.items[slot]].late;
        for (uint32_t i = 0; late && late->syntax->is_trial && i < late->watched_tasks.count; i++)
            propagate_pairs(propagation, index, late->watched_tasks.items[i], late->parents);
    }
}

/* The instances of a late task do not exist yet, so what they will need is derived from the tasks. */
static void add_rules(Graph *graph, Selection *selection, const Selector *target, uint32_t task)
{
    const Workflow *workflow = graph->workflow;
    bool is_pruned = false;
    for (uint32_t i = 0; i < workflow->recipe_count; i++)
        is_pruned |= workflow->recipes[i].prunes;
    g_autofree uint64_t *masks = g_new0(uint64_t, workflow->task_count);
    g_autoptr(GArray) queue = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof task), &task, 1);
    uint32_t pair_count = MIN(target->pair_count - target->may_be_shortened, MAX_INHERITED_PAIRS);
    masks[task] = IS_NEEDED | ((UINT64_C(1) << pair_count) - 1);
    for (guint next = 0; next < queue->len; next++)
        propagate_to_needs(&(Propagation){workflow, target, masks, queue},
                           g_array_index(queue, uint32_t, next), is_pruned);
    for (uint32_t i = 0; i < workflow->task_count; i++) {
        if (!masks[i])
            continue;
        Selector rule = {.first_task = i,
                         .end_task = i + 1,
                         .pairs = ARENA_NEW(&graph->arena, SelectorPair, pair_count),
                         .next = selection->rules[i]};
        for (uint32_t k = 0; k < pair_count; k++)
            if (masks[i] >> k & 1)
                rule.pairs[rule.pair_count++] = target->pairs[k];
        selection->rules[i] = arena_copy(&graph->arena, &rule, sizeof rule);
    }
}

bool selection_includes(const Selection *selection, const Graph *graph, uint32_t instance)
{
    if (!selection->rules)
        return true;
    const Selector *rule = selection->rules[graph->instances[instance].task];
    while (rule && !selector_matches(rule, graph, instance))
        rule = rule->next;
    return rule;
}

static bool add_target(Graph *graph, Selection *selection, const char *text, bool *selected, GError **err)
{
    Selector target;
    if (!selector_parse(graph->workflow, &graph->arena, text, &target, err))
        return false;
    for (uint32_t task = target.first_task; task < target.end_task; task++)
        if (graph->workflow->tasks[task].is_late)
            add_rules(graph, selection, &target, task);
    if (target.pair_count == 0 || !graph->workflow->tasks[target.first_task].is_late)
        return select_matches(graph, &target, selected, err);
    target.next = selection->late_targets;
    selection->late_targets = arena_copy(&graph->arena, &target, sizeof target);
    return true;
}

bool selection_apply_targets(Graph *graph, Selection *selection, const char *const *targets, GError **err)
{
    g_autofree bool *selected = g_new0(bool, graph->count + 1);
    selection->rules = ARENA_NEW(&graph->arena, const Selector *, graph->workflow->task_count);
    for (; *targets; targets++)
        if (!add_target(graph, selection, *targets, selected, err))
            return false;
    for (uint32_t i = graph->count; i-- > 0;) {
        graph->instances[i].is_selected &= selected[i] || selection_includes(selection, graph, i);
        IndexList deps = adjacency_get_neighbours(&graph->deps, i);
        for (uint32_t k = 0; graph->instances[i].is_selected && k < deps.count; k++)
            selected[deps.items[k]] = true;
    }
    return true;
}

bool selectors_check_matches(const Selector *selectors, const Graph *graph, GError **err)
{
    g_autofree bool *selected = selectors ? g_new0(bool, graph->count + 1) : NULL;
    for (const Selector *target = selectors; target; target = target->next)
        if (!select_matches(graph, target, selected, err))
            return false;
    return true;
}

static bool is_rule_satisfied(const Selector *rule, const Selector *labels, Arena *arena)
{
    for (const SelectorPair *pair = rule->pairs; pair < rule->pairs + rule->pair_count; pair++)
        for (const SelectorPair *label = labels->pairs; label < labels->pairs + labels->pair_count; label++)
            if (label->param == pair->param && !g_str_equal(pair->value, PENDING_VALUE_TEXT) &&
                !g_str_equal(pair->value, label->value) &&
                !g_str_equal(path_component_escape(arena, pair->value), label->value))
                return false;
    return true;
}

char *selection_generalize_path(const Graph *graph, const char *path)
{
    g_auto(Arena) arena = {0};
    Selector labels;
    if (!graph->growth || !strchr(path, '/') ||
        !selector_parse(graph->workflow, &arena, path, &labels, NULL) || labels.pair_count == 0)
        return g_strdup(path);
    const Task *task = &graph->workflow->tasks[labels.first_task];
    labels.pair_count -= labels.may_be_shortened;
    const Selector *rule = graph->selection->rules ? graph->selection->rules[labels.first_task] : NULL;
    while (rule && !is_rule_satisfied(rule, &labels, &arena))
        rule = rule->next;
    if (task->is_late && graph->selection->rules && !rule)
        return NULL;
    if (!task->is_late || labels.may_be_shortened)
        return g_strdup(path);
    GString *general = g_string_new(task->label);
    for (const SelectorPair *label = labels.pairs; label < labels.pairs + labels.pair_count; label++)
        if (label->param != NO_INDEX)
            g_string_append_printf(general, "%c%s=%s", label == labels.pairs ? '/' : ',',
                                   task_get_param_name(task, label->param),
                                   graph->params[label->param].late ? PENDING_VALUE_TEXT : label->value);
    return g_string_free(general, FALSE);
}
