/* MOEA/D with the Chebyshev cost. Dividing by the direction, rather than multiplying, spreads solutions as
 * evenly as the directions are (Qi et al., 2014). */
#include "tasks/evolve/algorithms/decomposition.h"

/* A child that replaced all its neighbours would reduce diversity (Li and Zhang, 2009). */
enum { MAX_REPLACEMENTS = 3 };

static double compute_chebyshev_cost(const double *point, const double *direction, size_t objective_count)
{
    double max_term = 0, sum = 0;
    for (size_t k = 0; k < objective_count; k++) {
        double term = point[k] / MAX(direction[k], 1e-3);
        max_term = MAX(max_term, term);
        sum += point[k];
    }
    return max_term + 1e-3 * sum;
}

static void *create_state(const Settings *settings, size_t size, size_t objective_count)
{
    return decomposition_new(settings, size, objective_count, compute_chebyshev_cost, MAX_REPLACEMENTS);
}

const Algorithm algorithm_moead = {
    {"moead", "MOEA/D: each solution is the best found along one direction", decomposition_params},
    .crossover_defaults = &decomposition_crossover_defaults,
    .create_state = create_state,
    .free_state = decomposition_free,
    .select_parents = decomposition_select_parents,
    .select_survivors = decomposition_select_survivors};
