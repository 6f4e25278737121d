/* NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002). */
#include "tasks/evolve/algorithm.h"

#include <math.h>

static void select_survivors(void *state G_GNUC_UNUSED, const SurvivorSelection *selection)
{
    pareto_compute_crowded_fitness(selection->pool, selection->fitness);
    select_survivors_by_fitness(selection);
    /* Tournaments ignore the front rank, so that an isolated solution in a later front can be a parent. */
    for (size_t i = 0; i < selection->pool->count; i++)
        selection->fitness[i] -= ceil(selection->fitness[i]);
}

const Algorithm algorithm_nsga2 = {{"nsga2", "NSGA-II: by front, then by crowding distance", NULL},
                                   .compares_dominance = true,
                                   .select_survivors = select_survivors};
