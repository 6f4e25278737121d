/* objective_sums.h: evaluates a metric of `evaluate` inside the ranker's pass, by adding each user's list to
 * a few sums for each weighting. What does not depend on the weighting is computed once. */
#pragma once

#include "tasks/hybrid/ranker.h"
#include "tasks/metrics/evaluator.h"

typedef struct ObjectiveSums ObjectiveSums;

/* Returns NULL for a metric that needs all lists at once. `evaluator` has the table's rows as held-out
 * ratings, in the table's order. Borrows the arguments. */
ObjectiveSums *objective_sums_new(const Evaluator *evaluator, MetricSpec spec, const FeatureTable *table,
                                  const PrunedRows *rows);
void objective_sums_free(ObjectiveSums *sums);

void objective_sums_reset(ObjectiveSums *sums);
/* Calls for different partitions may be concurrent. */
void objective_sums_add_lists(ObjectiveSums *sums, const RankedLists *lists, size_t partition);
double objective_sums_compute_value(const ObjectiveSums *sums, size_t weighting);
