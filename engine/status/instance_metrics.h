/* instance_metrics.h: the table of params and metrics of a workflow's instances, as they are now or as they
 * were in recorded runs. */
#pragma once

#include "engine/cache/results.h"
#include "engine/status/status_table.h"
#include "support/metrics/metric_table.h"

/* Sets `selected[instance]` for each of `selectors`, which are as for graph_select_instances(); for all
 * selected instances if there are none. Returns an array to free with g_free(). */
bool *instance_metrics_select(const Graph *graph, const char *const *selectors, GError **err);

typedef struct {
    uint32_t instance;
    MetricRowStatus status;
    const Result *result; /* or NULL */
} MetricSource;

/* Returns a MetricSource, without its result, for each selected instance that can have metrics. It is current
 * or outdated as its result would be. */
GArray *instance_metrics_list_sources(const StatusTable *status, const bool *selected);
MetricTable *instance_metrics_build_table(const Project *project, const Graph *graph, const GArray *sources);

/* The instances that match `selectors` in each of `runs`, which are names as for history_find_run(). */
MetricTable *instance_metrics_build_history_table(const Project *project, const char *workflow,
                                                  const char *const *runs, const char *const *selectors,
                                                  GError **err);
