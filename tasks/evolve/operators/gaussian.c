#include "tasks/evolve/variation.h"

/* An out-of-bounds step is resampled between `gene` and the bound, so that genes do not accumulate at the
 * bound. */
static double mutate_gene(double gene, double sigma, Rng *rng)
{
    double mutated = gene + sigma * rng_next_normal(rng), bounded = CLAMP(mutated, 0, 1);
    return mutated == bounded ? mutated : gene + (bounded - gene) * rng_next_uniform(rng);
}

static const ParamSpec params[] = {
    {.name = "mutation_sigma",
     .type = PARAM_REAL,
     .default_value = "0.1",
     .max = 10,
     .help = "standard deviation of a step, as a fraction of the variable's range"},
    {0},
};

const Mutation mutation_gaussian = {{"gaussian", "normally distributed steps", params}, mutate_gene};
