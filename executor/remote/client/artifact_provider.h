/* artifact_provider.h: prepares what workers request to build an environment: its own files, the packages
 * that its lock names, its image and its tool. A worker can get nothing else this way. Thread-safe. */
#pragma once

#include "executor/executor.h"

typedef struct ArtifactProvider ArtifactProvider;

/* Borrows `context`. */
ArtifactProvider *artifact_provider_new(const ExecutorContext *context);
void artifact_provider_free(ArtifactProvider *provider);

/* True if `queries` are for this module, and not about the project's files. */
bool artifact_provider_handles_queries(GBytes *queries);
/* Never waits for a download. `environment` may be NULL, and must otherwise outlive the provider. */
GBytes *artifact_provider_respond(ArtifactProvider *provider, const Environment *environment,
                                  const char *worker_name, GBytes *queries);
/* Returns a copy of the path of an artifact that a worker was told of, or NULL. */
char *artifact_provider_find_path(ArtifactProvider *provider, const Digest *digest);
