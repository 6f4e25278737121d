#include "tasks/evolve/decision_rule.h"

#include "support/number.h"

#include <math.h>
#include <string.h>

static void compute_weighted_sum_costs(const DecisionInput *input, double *costs)
{
    for (size_t i = 0; i < input->count; i++) {
        costs[i] = 0;
        for (size_t k = 0; k < input->objective_count; k++)
            costs[i] += input->weights[k] * input->points[i * input->objective_count + k];
    }
}

/* The achievement scalarising function (Wierzbicki, 1980). */
static void compute_compromise_costs(const DecisionInput *input, double *costs)
{
    for (size_t i = 0; i < input->count; i++) {
        costs[i] = 0;
        for (size_t k = 0; k < input->objective_count; k++)
            costs[i] = fmax(costs[i], input->weights[k] * input->points[i * input->objective_count + k]);
    }
}

/* Deb, 2001: a solution's pseudo-weights are its distances from the worst values, as fractions of their sum.
 */
static void compute_pseudo_weight_costs(const DecisionInput *input, double *costs)
{
    for (size_t i = 0; i < input->count; i++) {
        const double *point = input->points + i * input->objective_count;
        double sum = 0;
        for (size_t k = 0; k < input->objective_count; k++)
            sum += 1 - point[k];
        costs[i] = 0;
        for (size_t k = 0; k < input->objective_count && sum > 0; k++)
            costs[i] += fabs((1 - point[k]) / sum - input->weights[k]);
    }
}

/* Das, 1999: the solution farthest from the hyperplane that intersects each axis at the front's worst value.
 */
static void compute_knee_costs(const DecisionInput *input, double *costs)
{
    DecisionInput unweighted = *input;
    unweighted.weights = (const double[MAX_OBJECTIVES]){1, 1, 1, 1, 1};
    compute_weighted_sum_costs(&unweighted, costs);
}

static bool check_weight(const char *text, GError **err)
{
    double weight = 0;
    return g_str_equal(text, "auto") ||
           (number_parse_double(text, strlen(text), &weight) && weight >= 0 && weight <= 1e15) ||
           fail(err, "the weight '%s' must be auto or a number from 0 to 1e+15", text);
}

static const ParamSpec weight_params[] = {
    {.name = "weights",
     .is_list = true,
     .is_optional = true,
     .check = check_weight,
     .help = "one for each objective, larger to favour it; auto is 1 minus the others; equal by default"},
    {0},
};

static const ParamSpec objective_params[] = {
    {.name = "objective", .help = "the one to maximise"},
    {0},
};

#define DECISION_RULE(name, help, params, costs) \
    (const Variant *)&(const DecisionRule) \
    { \
        {name, help, params}, costs \
    }

const Variant *const decision_rules[] = {
    DECISION_RULE("compromise", "the smallest weighted Chebyshev distance from the ideal point",
                  weight_params, compute_compromise_costs),
    DECISION_RULE("weighted-sum", "the smallest weighted sum of distances from the best values",
                  weight_params, compute_weighted_sum_costs),
    DECISION_RULE("pseudo-weights", "the solution whose position on the front best matches the weights",
                  weight_params, compute_pseudo_weight_costs),
    DECISION_RULE("knee", "the solution farthest from the hyperplane through the front's extremes", NULL,
                  compute_knee_costs),
    DECISION_RULE("best", "the best in one objective; for use with `limits`", objective_params,
                  compute_weighted_sum_costs),
    NULL,
};
