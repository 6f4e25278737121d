/* decomposition.h: one single-objective subproblem per population index, optimised together with its
 * neighbours (Zhang and Li, 2007). All offspring of a generation are created before any replacement, so that
 * fitness is evaluated in batches. */
#pragma once

#include "tasks/evolve/algorithm.h"

/* Returns the cost of `point`, normalized relative to the ideal point, in the subproblem of `direction`. */
typedef double Scalarisation(const double *point, const double *direction, size_t objective_count);

extern const ParamSpec decomposition_params[];
extern const CrossoverDefaults decomposition_crossover_defaults;

/* A child replaces up to `max_replacements` neighbours. */
void *decomposition_new(const Settings *settings, size_t size, size_t objective_count, Scalarisation *cost,
                        size_t max_replacements);
void decomposition_free(void *data);
void decomposition_select_parents(void *data, size_t child, Rng *rng, size_t parents[2]);
void decomposition_select_survivors(void *data, const SurvivorSelection *selection);
