#include "tasks/evolve/variation.h"

static void cross_parents(double *a, double *b, size_t gene_count, double spread G_GNUC_UNUSED, Rng *rng)
{
    for (size_t i = 0; i < gene_count; i++)
        if (rng_next_bounded(rng, 2))
            swap_genes(a, b, i, i + 1);
}

const Crossover crossover_uniform = {{"uniform", "exchanges each variable with probability 0.5", NULL},
                                     .cross_parents = cross_parents};
