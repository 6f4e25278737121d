/* Polynomial mutation. */
#include "tasks/evolve/variation.h"

#include <math.h>

static double mutate_gene(double gene, double eta, Rng *rng)
{
    return mutate_polynomially(gene, eta, rng, pow);
}

static const ParamSpec params[] = {
    {.name = "mutation_eta",
     .type = PARAM_REAL,
     .default_value = "20",
     .max = 1000,
     .help = "larger makes smaller steps"},
    {0},
};

const Mutation mutation_polynomial = {
    {"polynomial", "mostly small steps, which stay within the bounds", params}, mutate_gene};
