/* normalization.h: normalizes objective values to distances from the ideal point on a common scale. */
#pragma once

#include "tasks/evolve/problem.h"

typedef struct {
    size_t objective_count;
    double ideal[MAX_OBJECTIVES];
    double span[MAX_OBJECTIVES]; /* the distance that is normalized to 1 */
} ObjectiveScale;

/* Returns the scale from the best to the worst values of `members`, or of all solutions if `members` is NULL.
 */
ObjectiveScale objective_scale_from_population(const Population *population, const uint32_t *members,
                                               size_t count);
void objective_scale_normalize_point(const ObjectiveScale *scale, const double *values, double *point);
/* Returns the normalized points of `members`, in row-major order. */
double *objective_scale_normalize_points(const ObjectiveScale *scale, const Population *population,
                                         const uint32_t *members, size_t count);
/* Rescales so that the hyperplane through `extreme_points`, one solution's values per objective, intersects
 * each axis at 1. Returns false, with `scale` unchanged, unless all intercepts are positive. */
bool objective_scale_fit_hyperplane(ObjectiveScale *scale, const double *extreme_points);

double compute_squared_distance(const double *a, const double *b, size_t dimension_count);
double compute_squared_line_distance(const double *point, const double *direction, size_t dimension_count);

/* Returns `count` evenly distributed vectors whose components sum to 1. */
double *generate_reference_directions(size_t count, size_t objective_count);
