/* candidate.h: finds the outputs to accept for an instance: those of a failed attempt, or an earlier result.
 */
#pragma once

#include "engine/cache/results.h"
#include "executor/job.h"

typedef struct {
    /* As if the job had just succeeded: the outputs are in the store, and the dependencies have their current
     * values. */
    JobResult *job_result;
    int64_t attempt, run;  /* that produced the outputs */
    char *failure_message; /* how that attempt failed; NULL if it did not */
} AcceptCandidate;

/* `latest` may be NULL. The outputs of a later failed attempt take precedence, unless `prefers_previous`. */
bool accept_candidate_find(AcceptCandidate *candidate, const Project *project, const InstanceRef *instance,
                           const Job *job, const Result *latest, bool prefers_previous, GError **err);
void accept_candidate_clear(AcceptCandidate *candidate);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AcceptCandidate, accept_candidate_clear)
