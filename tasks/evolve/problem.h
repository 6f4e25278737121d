/* problem.h: an optimisation problem for an evolutionary algorithm. */
#pragma once

#include "support/search/population.h"

enum { MAX_POPULATION = 10000, MAX_VARIABLES = 100000 };

typedef struct {
    size_t variable_count, objective_count;
    bool is_binary;       /* genes are 0 or 1 */
    bool is_nonseparable; /* genes interact strongly, so exchanging them between parents is ineffective */
    /* Computes the objective values of every solution in `batch`. */
    bool (*evaluate_batch)(void *data, const Population *batch, GError **err);
    void *data;
    /* Genes for the first `seed_count` of the first generation; the others are random. */
    const double *seeds;
    size_t seed_count;
} Problem;
