/* search.h: the generational loop that all algorithms share, and its termination criteria. */
#pragma once

#include "tasks/evolve/algorithm.h"

/* The population size, termination criteria, seed and variation_params. A task adds `crossover`. */
extern const ParamSpec search_params[];

typedef struct {
    const Population *population;
    size_t generation; /* from 1, which is the initial population */
    size_t evaluations;
} Generation;

/* Called for each generation. Returns its quality, which the convergence test uses. */
typedef double GenerationCallback(const Generation *generation, void *data);

bool search_check_settings(const Settings *settings, GError **err);
/* Returns the last generation. */
Population *search_run(const Problem *problem, const Algorithm *algorithm, const Settings *settings,
                       GenerationCallback *on_generation, void *data, GError **err);
