#include "tasks/evolve/variation.h"

static void cross_parents(double *a, double *b, size_t gene_count, double spread G_GNUC_UNUSED, Rng *rng)
{
    if (gene_count < 3) {
        swap_genes(a, b, 1, gene_count);
        return;
    }
    size_t first = 1 + rng_next_bounded(rng, gene_count - 1),
           second = 1 + rng_next_bounded(rng, gene_count - 2);
    second += second >= first;
    swap_genes(a, b, MIN(first, second), MAX(first, second));
}

const Crossover crossover_two_point = {{"two-point", "exchanges the variables between two cut points", NULL},
                                       .cross_parents = cross_parents};
