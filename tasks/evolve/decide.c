/* The task `decide`. */
#include "support/files.h"
#include "support/search/pareto.h"
#include "tasks/core/task.h"
#include "tasks/core/text_decoder.h"
#include "tasks/evolve/constraint.h"
#include "tasks/evolve/decision_rule.h"
#include "tasks/evolve/normalization.h"
#include "tasks/evolve/user_command.h"

#include <math.h>
#include <string.h>

static const InputSpec inputs[] = {
    {.name = "front",
     .help = "from optimize or a search: objectives, all maximised, and variables named w_NAME"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "solution", .help = "the chosen row of the front"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "method",
     .type = PARAM_CHOICE,
     .default_value = "compromise",
     .variants = decision_rules,
     .help = "the rule that chooses"},
    {.name = "limits",
     .is_list = true,
     .is_optional = true,
     .check = constraint_check_syntax,
     .help = "choose only among solutions that meet these, such as 'ndcg within 2%' or 'epc >= 0.3'"},
    {.name = "command",
     .is_optional = true,
     .help = "instead of a method: shell code that reads the front as CSV, and prints one row or its number "
             "from 1"},
    PARAM_ENCODING,
    {0},
};

/* The `auto` items each receive an equal fraction of 1 minus the sum of the numeric items. */
static double parse_weight(const char *const *weights, size_t index)
{
    if (!g_str_equal(weights[index], "auto"))
        return g_ascii_strtod(weights[index], NULL);
    double remainder = 1, auto_count = 0;
    for (; *weights; weights++) {
        auto_count += g_str_equal(*weights, "auto");
        remainder -= g_ascii_strtod(*weights, NULL);
    }
    return remainder / auto_count;
}

static bool check_decide_settings(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    if (!settings_has_value(settings, "weights"))
        return true;
    double sum = 0;
    const char *const *weights = settings_get_list(settings, "weights", NULL);
    for (size_t k = 0; weights[k]; k++) {
        if (parse_weight(weights, k) < 0)
            return fail(err, "the numbers in weights=%s sum to more than 1, so replace auto with a number",
                        settings_get_string(settings, "weights"));
        sum += parse_weight(weights, k);
    }
    return sum > 0 || fail(err, "at least one of 'weights' must be above 0");
}

static bool read_weights(const Settings *settings, const Front *front, double *weights, GError **err)
{
    size_t objective_count = front->solutions->objective_count, count = objective_count;
    int single_objective = -1;
    if (settings_has_value(settings, "objective") &&
        (single_objective = front_find_objective(front, settings_get_string(settings, "objective"), err)) < 0)
        return false;
    const char *const *supplied =
        settings_has_value(settings, "weights") ? settings_get_list(settings, "weights", &count) : NULL;
    if (count != objective_count) {
        g_autofree char *names = g_strjoinv(", ", front->objective_names);
        return fail(err, "'weights' has %zu numbers, and the front has %zu objectives: %s", count,
                    objective_count, names);
    }
    double sum = 0;
    for (size_t k = 0; k < objective_count; k++)
        sum += weights[k] =
            supplied ? parse_weight(supplied, k) : single_objective < 0 || (size_t)single_objective == k;
    for (size_t k = 0; k < objective_count; k++)
        weights[k] /= sum;
    return true;
}

/* Breaks ties in `compute_costs` by the smallest sum of normalized objectives, then by the lowest index. */
static size_t find_min_cost_index(const DecisionInput *input, const double *costs)
{
    size_t best = 0;
    double min_total = INFINITY;
    for (size_t i = 0; i < input->count; i++) {
        double total = 0;
        for (size_t k = 0; k < input->objective_count; k++)
            total += input->points[i * input->objective_count + k];
        if (costs[i] < costs[best] || (costs[i] == costs[best] && total < min_total)) {
            best = i;
            min_total = total;
        }
    }
    return best;
}

/* Dominated rows are never selected, so they are excluded from normalization. */
static bool select_by_method(const Settings *settings, const Front *front, size_t *selected_index,
                             GError **err)
{
    double weights[MAX_OBJECTIVES];
    if (!read_weights(settings, front, weights, err))
        return false;
    size_t front_count = 0;
    g_auto(Buckets) fronts = pareto_sort_fronts(front->solutions, &front_count);
    ObjectiveScale scale = objective_scale_from_population(front->solutions, fronts.indexes, fronts.start[1]);
    g_autofree double *points =
        objective_scale_normalize_points(&scale, front->solutions, fronts.indexes, fronts.start[1]);
    DecisionInput input = {fronts.start[1], scale.objective_count, points, weights};
    g_autofree double *costs = g_new0(double, input.count);
    ((const DecisionRule *)settings_get_variant(settings, "method"))->compute_costs(&input, costs);
    *selected_index = fronts.indexes[find_min_cost_index(&input, costs)];
    return true;
}

/* Compares only the objectives, with a tolerance, because the command may reformat the numbers. */
static bool has_objective_prefix(const char *line, const Population *solutions, size_t member)
{
    for (size_t k = 0; k < solutions->objective_count; k++) {
        char *end = NULL;
        double value = population_get_values(solutions, member)[k];
        if (!(fabs(g_ascii_strtod(line, &end) - value) <= 1e-12 * fabs(value)) || end == line)
            return false;
        line = end + (*end == ',');
    }
    return true;
}

static bool select_by_command(const Task *task, const Front *front, size_t *selected_index, GError **err)
{
    const char *temp_path = task_get_output_path(task, "solution");
    size_t size = 0, count = front->solutions->count;
    g_autofree char *text =
        front_write(front, 0, count, temp_path, err) ? files_read(temp_path, &size, err) : NULL;
    g_autoptr(GPtrArray) lines =
        text ? user_command_capture_lines(settings_get_string(task_get_settings(task), "command"), text, size,
                                          err)
             : NULL;
    if (!lines)
        return false;
    bool has_header = lines->len == 2 && g_str_has_prefix(lines->pdata[0], front->objective_names[0]);
    const char *response = lines->len == 1U + has_header ? lines->pdata[has_header] : "";
    guint64 number = 0;
    if (g_ascii_string_to_unsigned(response, 10, 1, count, &number, NULL)) {
        *selected_index = number - 1;
        return true;
    }
    for (*selected_index = 0; *selected_index < count; ++*selected_index)
        if (has_objective_prefix(response, front->solutions, *selected_index))
            return true;
    return fail(err,
                "the command must print one row of the front, or its number from 1 to %zu; it printed %u "
                "line(s): '%.100s'",
                count, lines->len, lines->len ? (char *)lines->pdata[0] : "");
}

static bool apply_constraints(const Settings *settings, Front *front, GError **err)
{
    const Population *all = front->solutions;
    g_autofree bool *is_feasible = g_new(bool, all->count);
    memset(is_feasible, true, all->count);
    for (const char *const *constraint = settings_get_list(settings, "limits", NULL); *constraint;
         constraint++)
        if (!constraint_filter_front(*constraint, front, is_feasible, err))
            return false;
    Population *feasible = population_new(all->count, all->variable_count, all->objective_count);
    for (size_t i = 0; i < all->count; i++)
        if (is_feasible[i])
            population_append(feasible, all, i);
    population_free(front->solutions);
    front->solutions = feasible;
    return true;
}

static bool run_decide_task(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    size_t objective_count = 0, selected_index = 0;
    if (settings_has_value(settings, "weights"))
        settings_get_list(settings, "weights", &objective_count);
    g_autoptr(Front) front = front_read(task_get_input_path(task, "front"), objective_count, err);
    if (!front || (settings_has_value(settings, "limits") && !apply_constraints(settings, front, err)))
        return false;
    if (front->solutions->variable_count == 0)
        task_log_message("no column is named %sNAME, so all %zu are objectives", WEIGHT_PREFIX,
                         front->solutions->objective_count);
    if (!(settings_has_value(settings, "command") ? select_by_command(task, front, &selected_index, err)
                                                  : select_by_method(settings, front, &selected_index, err)))
        return false;
    return front_write(front, selected_index, selected_index + 1, task_get_output_path(task, "solution"),
                       err);
}

const TaskType task_decide = {
    .name = "decide",
    .help = "Choose one solution from a front\n"
            "Each objective is first scaled from the front's best value to its worst, so that units do not "
            "matter.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_decide_settings,
    .run = run_decide_task,
};
