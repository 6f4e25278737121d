/* metric_snapshot.h: the instances that a request selects, with the results that the draft has for them. It
 * is taken under the server's lock, and used without it. */
#pragma once

#include "engine/status/instance_metrics.h"
#include "engine/web/request_view.h"

typedef struct {
    SharedGraph *shared_graph;
    Graph *graph;
    GArray *sources;    /* MetricSource */
    GArray *entries;    /* a StatusEntry for each source, without its reason */
    int64_t active_run; /* or 0 */
    Digest version;     /* changes whenever a source's result may have changed */
    Arena arena;
} MetricSnapshot;

/* `selectors` are as for instance_metrics_select(). */
bool metric_snapshot_create(MetricSnapshot *snapshot, ApiRequest *request, const char *const *selectors,
                            GError **err);
/* Sets the `result` of each source. */
void metric_snapshot_load_results(MetricSnapshot *snapshot, const Project *project);
void metric_snapshot_clear(MetricSnapshot *snapshot);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MetricSnapshot, metric_snapshot_clear)
