/* genetic.h: the algorithm of the task `evolve`. */
#pragma once

#include "tasks/evolve/algorithm.h"

extern const ParamSpec genetic_params[];
extern const Algorithm algorithm_genetic;
