#include "tasks/evolve/variation.h"

static void cross_parents(double *a, double *b, size_t gene_count, double spread G_GNUC_UNUSED, Rng *rng)
{
    swap_genes(a, b, 1 + rng_next_bounded(rng, gene_count - 1), gene_count);
}

const Crossover crossover_one_point = {{"one-point", "exchanges the variables after one cut point", NULL},
                                       .cross_parents = cross_parents};
