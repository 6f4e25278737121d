#include "tasks/evolve/algorithm.h"

#include <string.h>

#define ALGORITHMS(X) \
    X(algorithm_nsga2) \
    X(algorithm_age_moea) X(algorithm_nsga3) X(algorithm_moead) X(algorithm_spea2) X(algorithm_weighted_sum)

#define DECLARE(name) extern const Algorithm name;
#define ADDRESS(name) &name.variant,
ALGORITHMS(DECLARE)
const Variant *const algorithms[] = {ALGORITHMS(ADDRESS) NULL};

void select_survivors_by_fitness(const SurvivorSelection *selection)
{
    g_autofree uint32_t *order = sort_indexes_descending(selection->fitness, 1, selection->pool->count);
    memcpy(selection->survivors, order, selection->size * sizeof *order);
}
