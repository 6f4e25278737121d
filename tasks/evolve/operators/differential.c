/* Differential evolution (Storn and Price, 1997). A step is the difference between two solutions, so it
 * follows the population's distribution and changes correlated variables together. A step past a bound is
 * clamped, which lets a weight become exactly 0. */
#include "tasks/evolve/variation.h"

#include <math.h>
#include <string.h>

/* The probability that the base vector is the best solution in one objective; only such steps extend the
 * front. */
#define BEST_BASE_PROBABILITY 0.3
#define MIN_SCALE_FACTOR 0.2

static void apply_difference_vector(const Variation *variation, double *genes, Rng *rng)
{
    const Population *parents = &variation->parents;
    if (rng_next_uniform(rng) < BEST_BASE_PROBABILITY)
        memcpy(genes,
               population_get_genes(parents,
                                    variation->best_indexes[rng_next_bounded(rng, parents->objective_count)]),
               variation->gene_count * sizeof *genes);
    size_t from = rng_next_bounded(rng, parents->count);
    size_t to = (from + 1 + rng_next_bounded(rng, parents->count - 1)) % parents->count;
    double scale_factor = pow(MIN_SCALE_FACTOR, rng_next_uniform(rng));
    for (size_t i = 0; i < variation->gene_count; i++)
        genes[i] +=
            scale_factor * (population_get_genes(parents, to)[i] - population_get_genes(parents, from)[i]);
}

const Crossover crossover_differential = {
    {"differential", "adds part of the difference between two other solutions; for correlated variables",
     NULL},
    .is_real_valued = true,
    .perturb_genes = apply_difference_vector};
