/* run_withheld.h: the instance that a run prepares but does not execute; see RunOptions.withheld. */
#pragma once

#include "engine/scheduler/attempt.h"
#include "engine/scheduler/run.h"

/* These are for a dry run that has been executed. */

/* True if a real run has nothing to execute or to restore for the withheld instances. */
bool run_is_withheld_instance_ready(const Run *run);
/* Builds the job of the withheld `instance`, as a real run would. */
ActiveAttempt *run_build_withheld_attempt(const Run *run, uint32_t instance, GError **err);
/* True if that attempt would find a checkpoint. */
bool run_would_resume_attempt(const Run *run, const ActiveAttempt *attempt);
