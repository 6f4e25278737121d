/* softmax.h: a listwise linear ranker (the top-one loss of ListNet; Cao et al., 2007). */
#pragma once

#include "tasks/hybrid/feature_table.h"

/* Sets `weights` to minimise the cross-entropy between the rows' `targets`, which are not negative, and the
 * softmax of each user's scores, plus a small penalty. Fits about `max_rows` rows, of evenly spaced users. */
void softmax_fit(const FeatureTable *table, const float *targets, size_t max_rows, double *weights);
