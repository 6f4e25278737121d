/* Weighted-sum scalarisation with evenly distributed weight vectors. It finds only the convex parts of a
 * front. */
#include "tasks/evolve/algorithms/decomposition.h"

static double compute_weighted_sum(const double *point, const double *direction, size_t objective_count)
{
    double sum = 0;
    for (size_t k = 0; k < objective_count; k++)
        sum += point[k] * MAX(direction[k], 1e-6);
    return sum;
}

/* Neighbouring sums often have the same best solution, so a child may replace them all. */
static void *create_state(const Settings *settings, size_t size, size_t objective_count)
{
    return decomposition_new(settings, size, objective_count, compute_weighted_sum, size);
}

const Algorithm algorithm_weighted_sum = {
    {"weighted-sum", "each solution is the best found for one weighted sum of the objectives",
     decomposition_params},
    .crossover_defaults = &decomposition_crossover_defaults,
    .create_state = create_state,
    .free_state = decomposition_free,
    .select_parents = decomposition_select_parents,
    .select_survivors = decomposition_select_survivors};
