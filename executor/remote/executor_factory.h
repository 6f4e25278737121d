/* executor_factory.h: the factories that create executors in the network module. */
#pragma once

#include "executor/executor.h"

typedef struct {
    const char *name;               /* as given to --executor */
    const char *const *worker_urls; /* the --worker URLs, NULL-terminated */
    const char *endpoint;           /* the workflow's clusterEndpoint, or NULL */
    const char *builtins_version;   /* the version of the built-in tasks; NULL if the workflow uses none */
    double worker_timeout_seconds;  /* --worker-timeout, in seconds */
    uint32_t slot_count;            /* -j */
} ExecutorOptions;

/* Called when the first job has to run, and may block. `options` outlives the executor. */
typedef Executor *ExecutorFactory(const ExecutorContext *context, const ExecutorOptions *options,
                                  GError **err);

ExecutorFactory static_pool_open, xperimentor_executor_open;
