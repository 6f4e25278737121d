/* metric_means.h: the aggregation step of metric_table_query(). */
#pragma once

#include "support/metrics/metric_table.h"

/* Returns a row for each combination of the params that `pooled_names` does not have. The name of a param
 * whose values are maps also stands for its fields. */
MetricTable *metric_table_compute_means(MetricTable *table, const char *const *pooled_names, GError **err);
