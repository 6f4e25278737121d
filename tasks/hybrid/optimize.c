/* The task `optimize`. */
#include "tasks/core/text_decoder.h"
#include "tasks/evolve/front_search.h"
#include "tasks/evolve/search.h"
#include "tasks/evolve/test_problems.h"
#include "tasks/evolve/user_fitness.h"
#include "tasks/evolve/variation.h"
#include "tasks/hybrid/table_problem.h"

static const InputSpec inputs[] = {
    {.name = "table",
     .is_optional = true,
     .help = "from features, or any CSV of user, item, rating and features, or RecSysExp's NAME.skl"},
    INPUT_KEYS,
    {.name = "relevance",
     .is_optional = true,
     .help = "the one that `features` was given, in place of `threshold`"},
    {.name = "train",
     .is_optional = true,
     .help = "training ratings, for metrics of popularity and for a table with no novelty"},
    {.name = "items", .is_optional = true, .help = "item content, for the distances of eild and epd"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "front", .help = "a column for each objective, all maximised, then w_NAME for each weight"},
    {.name = "history", .help = "generation, evaluations, hypervolume, front_size"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "objectives",
     .is_list = true,
     .default_value = "ndcg,epc",
     .help = "up to five of evaluate's metrics of lists, without a cut-off; or the names of what `command` "
             "prints"},
    {.include = table_problem_params},
    {.name = "algorithm",
     .type = PARAM_CHOICE,
     .default_value = "nsga2",
     .variants = algorithms,
     .help = "the parent and survivor selection algorithm"},
    {.name = "crossover",
     .type = PARAM_CHOICE,
     .default_value = "auto",
     .variants = crossovers_and_auto,
     .help = "the crossover operator"},
    {.include = search_params},
    {.name = "reference",
     .type = PARAM_REAL,
     .is_list = true,
     .is_optional = true,
     .help = "the point that the history's hypervolume is measured from (default: the origin)"},
    {.name = "command",
     .is_optional = true,
     .help = "instead of a table: shell code that reads a solution a line, and prints its objectives a line"},
    {.include = user_fitness_params},
    {.name = "minimize",
     .is_list = true,
     .is_optional = true,
     .help = "the command's objectives in which lower is better"},
    {.name = "problem",
     .type = PARAM_CHOICE,
     .is_optional = true,
     .variants = test_problems,
     .help = "instead of a table: a standard test problem"},
    PARAM_ENCODING,
    {0},
};

static bool check_objective_names(const Settings *settings, GError **err)
{
    size_t count = 0;
    const char *const *names = settings_get_list(settings, "objectives", &count);
    if (count < 2 || count > MAX_OBJECTIVES)
        return fail(err, "'objectives' has %zu, and needs from 2 to %d; `evolve` searches for one", count,
                    MAX_OBJECTIVES);
    for (size_t k = 0; k < count; k++)
        if (!*names[k] || g_str_has_prefix(names[k], WEIGHT_PREFIX) ||
            g_strv_contains(names + k + 1, names[k]))
            return fail(err, "the objective '%s' is empty, is named twice, or starts with %s", names[k],
                        WEIGHT_PREFIX);
    if (!settings_has_value(settings, "minimize"))
        return true;
    if (!settings_has_value(settings, "command"))
        return fail(err, "'minimize' requires 'command'; a metric's direction is already known");
    for (const char *const *name = settings_get_list(settings, "minimize", NULL); *name; name++)
        if (!g_strv_contains(names, *name))
            return fail(err, "'minimize' has '%s', which is not among the objectives", *name);
    return true;
}

static bool check_optimize(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    if (task_has_input(task, "table") + settings_has_value(settings, "command") +
            settings_has_value(settings, "problem") !=
        1)
        return fail(
            err,
            "'optimize' needs one of the input 'table', the setting 'command' and the setting 'problem'");
    if (!search_check_settings(settings, err) || !check_objective_names(settings, err))
        return false;
    if (task_has_input(task, "table"))
        return table_problem_check_inputs(task, err);
    return settings_has_value(settings, "problem") || user_fitness_check_settings(settings, err);
}

static bool optimize_table(const Task *task, GError **err)
{
    g_autoptr(TableProblem) table = table_problem_open(task, err);
    return table && front_search_run(task, table_problem_get_named_problem(table), err);
}

static bool optimize_command(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const char *const *names = settings_get_list(settings, "objectives", NULL);
    const char *const *minimized_names = settings_has_value(settings, "minimize")
                                             ? settings_get_list(settings, "minimize", NULL)
                                             : CHOICES(NULL);
    NamedProblem named = {.problem.objective_count = g_strv_length((char **)names)};
    for (size_t k = 0; names[k]; k++) {
        named.objective_names[k] = names[k];
        named.is_negated[k] = g_strv_contains(minimized_names, names[k]);
    }
    g_autoptr(UserFitness) fitness = user_fitness_new(settings, &named);
    return front_search_run(task, &named, err);
}

static bool run_optimize(const Task *task, GError **err)
{
    if (task_has_input(task, "table"))
        return optimize_table(task, err);
    if (settings_has_value(task_get_settings(task), "command"))
        return optimize_command(task, err);
    NamedProblem named = test_problem_create(task_get_settings(task));
    return front_search_run(task, &named, err);
}

const TaskType task_optimize = {
    .name = "optimize",
    .help = "Search for the weights that best trade one objective against the others\n"
            "A solution has a weight for each feature of the table, and a user's list is their top "
            "rows by\n"
            "weighted sum. The objective epc counts only relevant items, as evaluate's epc-recsysexp does.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_optimize,
    .run = run_optimize,
};
