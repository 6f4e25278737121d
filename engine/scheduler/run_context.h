/* run_context.h: the services that the threads of a run share. The fields are constant once the run has
 * begun. */
#pragma once

#include "engine/provenance/run_recorder.h"
#include "engine/scheduler/action_builder.h"
#include "engine/scheduler/output_sync.h"

typedef struct RemoteSession RemoteSession;

typedef struct {
    Project *project;
    const Graph *graph;
    DependencyValidator *validator;
    ActionCache *cache;
    RemoteSession *remote; /* never NULL; see remote_session.h */
    RunRecorder *record;   /* NULL in a dry run */
    OutputSync outputs;
    /* An element of `planner.results` is written by the run's thread, before any dependant is looked up. */
    ActionContext action_context;
    const Result **latest; /* by instance, from earlier runs; NULL where there is none */
    const bool *forced;    /* by instance; or NULL */
    uint32_t large_graph_threshold;
    bool was_index_empty;
} RunContext;

static inline bool run_context_is_forced(const RunContext *context, uint32_t instance)
{
    return context->forced && context->forced[instance];
}
