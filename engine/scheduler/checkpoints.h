/* checkpoints.h: what a run does about the checkpoint (executor/checkpoint) of an instance. */
#pragma once

#include "engine/scheduler/run_context.h"
#include "executor/checkpoint/checkpoint.h"

/* CheckpointOptions.task for `instance`. */
char *format_checkpoint_task(const Graph *graph, uint32_t instance);
/* Free it with checkpoint_options_free(). `attempt_number` counts from 1. */
CheckpointOptions *checkpoint_options_new(const RunContext *context, uint32_t instance,
                                          uint32_t attempt_number);
void checkpoint_options_free(CheckpointOptions *options); /* accepts NULL */

/* If the next attempt at the action `key` would resume, returns a sentence that says so; otherwise NULL. */
char *describe_resumable_checkpoint(const RunContext *context, uint32_t instance, const Digest *key);
/* Call it once the result of the action `key` has been inserted. */
void remove_completed_checkpoint(const RunContext *context, const Digest *key);
