/* result_metrics.h: reads the metrics of a result from the store. */
#pragma once

#include "executor/cas/store.h"
#include "support/metrics/metric_set.h"

/* Whether an output with this file name can have metrics. A directory's name ends in a slash. */
bool output_can_have_metrics(const char *path);

/* Adds the metrics of one entry of a result's outputs to `set`. For a directory, reads each file in it; the
 * error is then the first, and the other files are still read. An error names the file by its path in the
 * instance's output directory. Thread-safe. */
bool result_metrics_read_output(MetricSet *set, const Store *store, const Entry *output, GError **err);
