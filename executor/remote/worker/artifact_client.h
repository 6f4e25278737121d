/* artifact_client.h: gets from the coordinator what a worker lacks to build an environment. */
#pragma once

#include "executor/environment/build.h"
#include "executor/remote/worker/metadata_cache.h"

typedef struct {
    EnvironmentSupplier supplier; /* refers to this struct, which so must not move */
    CoordinatorClient coordinator;
    const Store *store;
} ArtifactClient;

void artifact_client_init(ArtifactClient *client, const CoordinatorClient *coordinator, const Store *store);
