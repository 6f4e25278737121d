/* item_distance.h: distances between items, from their content. */
#pragma once

#include "tasks/metrics/evaluator.h"
#include "tasks/numeric/sparse.h"

typedef enum { DISTANCE_COSINE, DISTANCE_JACCARD } Distance;

/* Sets the distance function of `options`. `vectors` has a row for each item, and is rescaled in place. */
void item_distance_configure_options(EvaluatorOptions *options, Sparse *vectors, Distance distance);
