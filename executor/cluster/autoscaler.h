/* autoscaler.h: the cluster executor: a worker pool that scales with the demand. */
#pragma once

#include "executor/cluster/cluster.h"
#include "executor/remote/executor_factory.h"

typedef struct {
    uint32_t max_workers;
    Resources default_size; /* see worker_sizing.h; 0 cpus selects the cluster's default */
    Resources max_size;     /* replaces the node query, unless it has 0 cpus */
    double idle_timeout_seconds, lease_seconds, time_limit_seconds;
} AutoscalerLimits;

/* Takes ownership of `cluster`, also on failure. */
Executor *autoscaler_open(Cluster *cluster, const AutoscalerLimits *limits, const ExecutorContext *context,
                          const ExecutorOptions *options, GError **err);
