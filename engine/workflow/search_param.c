/* search_param.c: reads the params {search: ...} and {best: ...}. */
#include "engine/workflow/search_settings.h"

#include "engine/workflow/index_set.h"
#include "engine/workflow/keys.h"
#include "engine/workflow/scope.h"
#include "engine/workflow/search_space_reader.h"
#include "engine/workflow/search_tasks.h"
#include "engine/workflow/sweep.h"

#include <math.h>

enum { DEFAULT_TRIAL_COUNT = 30, DEFAULT_PARALLEL_COUNT = 4, MAX_RUNGS = 20 };

/* Leaves `*value` alone if the key is absent. */
static bool read_integer(const Node *map, const char *key, guint64 min, guint64 max, guint64 *value,
                         GError **err)
{
    const Node *node = node_get_value(map, key);
    const char *text = NULL;
    return !node ||
           (node_read_text(node, key, &text, err) &&
            (g_ascii_string_to_unsigned(text, 10, min, max, value, NULL) ||
             fail_at(err, node->position,
                     "%s must be an integer from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT ", not '%s'",
                     key, min, max, text)));
}

/* A task's id and a metric's name can both contain colons and dots, so each colon after a dot is tried. */
static bool read_objective(Workflow *workflow, const Node *node, Objective *objective, GError **err)
{
    const char *text = NULL;
    if (node->kind == NODE_MAP)
        return fail_at(err, node->position,
                       "write an objective as TASK.OUTPUT:METRIC, with no space after the colon");
    if (!node_read_text(node, "an objective", &text, err))
        return false;
    g_autoptr(GError) first_error = NULL;
    for (const char *colon = strchr(text, ':'); colon && colon[1]; colon = strchr(colon + 1, ':')) {
        const char *dot = memrchr(text, '.', (size_t)(colon - text));
        if (!dot || dot + 1 == colon)
            continue;
        g_autofree char *id = g_strndup(text, (gsize)(dot - text));
        objective->task = scope_find_task(workflow, node, id, first_error ? NULL : &first_error);
        if (objective->task == NO_INDEX)
            continue;
        objective->node = node;
        objective->source = arena_strndup(&workflow->arena, text, (size_t)(colon - text));
        objective->output = objective->source + (dot + 1 - text);
        objective->name = objective->metric = colon + 1;
        return true;
    }
    return first_error
               ? fail_at(err, node->position, "%s", first_error->message)
               : fail_at(err, node->position,
                         "write an objective as TASK.OUTPUT:METRIC, such as validate.metrics:loss, not '%s'",
                         text);
}

static bool read_objectives(Workflow *workflow, const Node *map, SearchSettings *settings, GError **err)
{
    size_t *count = &settings->study.objective_count;
    for (size_t i = 0; i < map->count; i++) {
        bool is_minimized = g_str_equal(map->keys[i]->text, "minimize");
        if (!is_minimized && !g_str_equal(map->keys[i]->text, "maximize"))
            continue;
        for (size_t k = 0; k < node_get_item_count(map->items[i]); k++) {
            const Node *node = node_get_item(map->items[i], k);
            if (*count == MAX_OBJECTIVES)
                return fail_at(err, node->position, "a search has at most %d objectives", MAX_OBJECTIVES);
            Objective *objective = &settings->objectives[(*count)++];
            objective->is_minimized = is_minimized;
            if (!read_objective(workflow, node, objective, err))
                return false;
            for (const Objective *other = settings->objectives; other < objective; other++)
                if (g_str_equal(other->node->text, node->text))
                    return fail_at(err, node->position, "the objective '%s' is listed twice", node->text);
        }
    }
    return *count > 0 ||
           fail_at(err, map->position, "a search needs `minimize: TASK.OUTPUT:METRIC`, or maximize");
}

/* An objective whose metric has the name of another column gets its whole text as its name. */
static void assign_objective_names(SearchSettings *settings, const char *const *fields)
{
    Objective *objectives = settings->objectives;
    for (size_t k = 0; k < settings->study.objective_count; k++) {
        const char *metric = objectives[k].metric;
        bool is_ambiguous = g_strv_contains(fields, metric) || is_reserved_search_column(metric);
        for (size_t other = 0; other < settings->study.objective_count; other++)
            is_ambiguous |= other != k && g_str_equal(objectives[other].metric, metric);
        if (is_ambiguous)
            objectives[k].name = objectives[k].node->text;
    }
}

static bool read_halving(Arena *arena, const Node *map, SearchSettings *settings, GError **err)
{
    settings->rung_count = 1;
    if (node_is_empty(map))
        return true;
    const Node *list = node_get_key_count(map) == 1 ? map->items[0] : NULL;
    if (!list || list->kind != NODE_LIST || list->count == 0 || list->count > MAX_RUNGS)
        return fail_at(err, map->position,
                       "halving is one name with up to %d increasing numbers, such as {epochs: [1, 3, 9]}",
                       MAX_RUNGS);
    if (!search_space_check_name(&settings->study, map->keys[0], err))
        return false;
    settings->resource = map->keys[0]->text;
    settings->rung_count = (uint32_t)list->count;
    settings->rungs = ARENA_NEW(arena, const char *, list->count);
    double previous = -INFINITY;
    for (size_t i = 0; i < list->count; i++) {
        if (!node_read_text(list->items[i], "a rung", &settings->rungs[i], err))
            return false;
        char *end = NULL;
        double value = g_ascii_strtod(settings->rungs[i], &end);
        if (*end || end == settings->rungs[i] || !(value > previous))
            return fail_at(err, list->items[i]->position,
                           "the rung '%s' must be a number above the previous one", settings->rungs[i]);
        previous = value;
    }
    return true;
}

static bool read_sampler(const Node *map, StudyOptions *study, GError **err)
{
    const Node *node = node_get_value(map, "sampler");
    const char *name = sampler_tpe.name;
    if (node && !node_read_text(node, "sampler", &name, err))
        return false;
    if (!(study->sampler = sampler_find(name, err)))
        return fail_with_position(err, node ? node->position : map->position);
    const Node *steps = node_get_value(map, "steps"), *warm_up = node_get_value(map, "warm_up");
    if (steps && !study->sampler->count_points)
        return fail_at(err, steps->position, "steps does not apply to the sampler '%s'", name);
    if (warm_up && !study->sampler->trim_pool)
        return fail_at(err, warm_up->position, "warm_up does not apply to the sampler '%s'", name);
    guint64 seed = 1, step_count = 0, warm_up_count = 0;
    if (!read_integer(map, "seed", 0, G_MAXUINT64, &seed, err) ||
        !read_integer(map, "steps", 2, MAX_TRIALS, &step_count, err) ||
        !read_integer(map, "warm_up", 2, MAX_POOL_SIZE, &warm_up_count, err))
        return false;
    study->seed = seed;
    study->step_count = step_count;
    study->warm_up_count = warm_up_count;
    return true;
}

/* No point is tried twice, so a small space can have fewer trials than were asked for. */
static bool read_trial_counts(const Node *map, SearchSettings *settings, GError **err)
{
    const StudyOptions *study = &settings->study;
    double point_count = study_options_count_points(study);
    guint64 trial_count = study->sampler->count_points ? MAX_TRIALS + 1 : DEFAULT_TRIAL_COUNT;
    guint64 parallel_count = DEFAULT_PARALLEL_COUNT;
    if (!read_integer(map, "trials", 1, MAX_TRIALS, &trial_count, err) ||
        !read_integer(map, "parallel", 1, MAX_TRIALS, &parallel_count, err))
        return false;
    settings->trial_count = (uint32_t)fmin((double)trial_count, point_count);
    settings->parallel_count = (uint32_t)parallel_count;
    return settings->trial_count <= MAX_TRIALS ||
           fail_at(err, map->position,
                   "the grid has %.0f points, and the limit is %d; use fewer values, or sampler: tpe",
                   point_count, MAX_TRIALS);
}

static const char **list_field_names(Arena *arena, const SearchSettings *settings)
{
    size_t dimension_count = settings->study.dimension_count;
    const char **names = ARENA_NEW(arena, const char *, dimension_count + 3);
    names[0] = "trial";
    for (size_t d = 0; d < dimension_count; d++)
        names[d + 1] = settings->study.dimensions[d].name;
    names[dimension_count + 1] = settings->resource;
    return names;
}

static bool read_search(Workflow *workflow, Param *param, GError **err)
{
    LateParam *late = param->late;
    if (late->settings) /* a `best` param came first */
        return true;
    const Node *map = late->node;
    Arena *arena = &workflow->arena;
    SearchSettings *settings = late->settings = ARENA_NEW(arena, SearchSettings, 1);
    if (!node_check_map(map, "a search", KEY_NAMES(SEARCH_KEYS), err))
        return false;
    if (node_is_empty(node_get_value(map, "space")))
        return fail_at(err, map->position, "a search needs a space, such as space: {rate: \"1e-4..1:log\"}");
    if (!search_space_read(arena, node_get_value(map, "space"), &settings->study, err) ||
        !read_objectives(workflow, map, settings, err) ||
        !read_halving(arena, node_get_value(map, "halving"), settings, err) ||
        !read_sampler(map, &settings->study, err) || !read_trial_counts(map, settings, err) ||
        !sweep_read_names(workflow, node_get_value(map, "per"), &late->parents, err))
        return false;
    late->task = settings->objectives[0].task;
    for (size_t k = 0; k < settings->study.objective_count; k++)
        index_set_add(arena, &late->watched_tasks, settings->objectives[k].task);
    param->fields = list_field_names(arena, settings);
    assign_objective_names(settings, param->fields);
    settings->summary_task = search_tasks_add_summary(workflow, param);
    return true;
}

static bool read_best(Workflow *workflow, Param *param, GError **err)
{
    const Node *node = param->late->node;
    const char *name = NULL;
    if (!node_read_text(node, "best", &name, err))
        return false;
    uint32_t index = scope_find_param(workflow, node, name, err);
    if (index == NO_INDEX)
        return fail_with_position(err, node->position);
    Param *search = &workflow->params[index];
    if (!search->late || search->late->syntax != &search_param_syntax)
        return fail_at(err, node->position, "best needs a param that is a search, and '%s' is not one", name);
    if (!read_search(workflow, search, err))
        return false;
    param->late->task = param_get_search(search)->summary_task;
    param->fields = search->fields;
    return true;
}

const LateParamSyntax search_param_syntax = {.key = "search", .is_trial = true, .read = read_search};
const LateParamSyntax best_param_syntax = {.key = "best", .read = read_best};
