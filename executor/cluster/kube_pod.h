/* kube_pod.h: classifies the state of a worker's pod or Job. Sends no requests. */
#pragma once

#include "executor/cluster/cluster.h"

typedef enum {
    POD_DIAGNOSED, /* `pending_reason` or `exit_reason` is complete */
    POD_CREATING,  /* the cause of a delay appears only in events */
    POD_RUNNING,
} PodStage;

/* Each sets `pending_reason` or `exit_reason` of `allocation`. `warning` is the latest event, or NULL. */
PodStage kube_classify_pod(const json_t *pod, WorkerAllocation *allocation);
void kube_classify_podless_job(const json_t *job, const char *warning, WorkerAllocation *allocation);
