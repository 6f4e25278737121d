/* ridge.h: penalised least squares on a table's features (Hoerl and Kennard, 1970). The sums are gathered
 * once, and each penalty or blend of targets is then a small solve. */
#pragma once

#include "tasks/hybrid/feature_table.h"

typedef struct {
    /* Fits only the differences among a user's rows, which is all that a ranking depends on. */
    bool within_users;
    /* If not 0, fits about this many rows, from evenly spaced users. */
    size_t max_rows;
} RidgeOptions;

typedef struct Ridge Ridge;

/* Each of the `count` targets has a value for every row of the table. */
Ridge *ridge_new(const FeatureTable *table, const float *const *targets, size_t count,
                 const RidgeOptions *options);
void ridge_free(Ridge *ridge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ridge, ridge_free)

/* Both minimise (mean squared error) + l2 * sum of (weight * the feature's standard deviation)^2, so that a
 * feature's unit does not matter. The target is the sum of blend[k] * targets[k]. A constant feature gets
 * weight 0. They return the intercept. */
double ridge_solve(const Ridge *ridge, const double *blend, double l2, double *weights);
double ridge_solve_nonnegative(const Ridge *ridge, const double *blend, double l2, double *weights);
