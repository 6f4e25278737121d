/* initial_population.h: weightings from regressions, to start a search from or to restrict it to. */
#pragma once

#include "tasks/hybrid/fitness.h"

/* Returns at most `max_count` genomes: ridge fits that run from accuracy to novelty, then the single
 * features. With `options->basis`, returns its single weightings. */
Population *initial_population_create(const FeatureTable *table, const FitnessOptions *options,
                                      size_t max_count);

/* Returns a few signed weightings that predict gain or novelty, each with scores of unit variance. */
Population *fit_regression_basis(const FeatureTable *table, const FitnessOptions *options);
