/* Simulated binary crossover. */
#include "tasks/evolve/variation.h"

#include <math.h>

static void cross_parents(double *a, double *b, size_t gene_count, double eta, Rng *rng)
{
    cross_simulated_binary(a, b, gene_count, eta, rng, pow);
}

const ParamSpec sbx_params[] = {
    {.name = "crossover_eta",
     .type = PARAM_REAL,
     .is_optional = true,
     .max = 1000,
     .help = "larger keeps children nearer their parents; by default 15, but 30 in nsga3, and 20 in moead "
             "and weighted-sum"},
    {0},
};

const Crossover crossover_sbx = {
    {"sbx", "simulated binary: children are spread around their parents", sbx_params},
    .is_real_valued = true,
    .cross_parents = cross_parents};
