/* accept.h: marks failed or outdated instances as up to date, without running them. */
#pragma once

#include "engine/history/run_queries.h"
#include "engine/provenance/run_recorder.h"

typedef struct {
    RunRequest
        request;      /* its targets are the instances to accept, and those that the graph was expanded for */
    const char *note; /* the user's reason, or NULL */
    bool prefers_previous; /* accept the last successful result, even if a later attempt failed */
    bool skips_failures;   /* accept only outdated results, and skip the instances that have none */
    void (*on_notice)(void *user,
                      const char *text); /* called for each edited output that is moved; may be NULL */
    void *user;
} AcceptOptions;

/* {"run", "accepted": [{"instance", "reason", "from": "failure" or "result", "made_in", "coarse"}...]}.
 * It needs PROJECT_WRITE. If one instance cannot be accepted, none is. Close the project afterwards, unsaved.
 */
json_t *accept_instances(Project *project, const Graph *graph, const AcceptOptions *options, GError **err);
