/* kube_objects.h: builds the Job and Secret of a worker, and parses node sizes. Sends no requests. */
#pragma once

#include "executor/cluster/cluster.h"

#define KUBE_RUN_LABEL "xpflow-run"
#define KUBE_WORKER_LABEL "xpflow-worker"

json_t *kube_build_job(const json_t *settings, const WorkerGroupConfig *group_config,
                       const WorkerAllocation *allocation);
/* `job` is the Secret's owner, as returned by the server. */
json_t *kube_build_secret(const WorkerGroupConfig *group_config, const WorkerAllocation *allocation,
                          const json_t *job);

Resources kube_get_node_resources(const json_t *settings, const json_t *node);
