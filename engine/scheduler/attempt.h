/* attempt.h: one attempt at an instance: its job, its history rows, and the result that it produces. */
#pragma once

#include "engine/scheduler/run_context.h"
#include "engine/scheduler/scheduler_types.h"

typedef struct {
    Job job; /* first, as executors pass it back */
    SchedulerCommand start;
    const Result *published; /* the instance's latest result, or NULL */
    Executor *executor;
    BuiltAction built_action;
    int64_t id;
    AttemptSnapshot snapshot;
    char *command, *log_prefix, *workflow_path;
    struct CheckpointOptions *checkpoint; /* or NULL */
    bool pauses_scheduler;                /* its job failed, so nothing starts until the scheduler knows */
    /* Set by attempt_complete(). */
    JobResult *job_result;
    AttemptEnd end;
    Result *result; /* with ATTEMPT_SUCCEEDED */
} ActiveAttempt;

/* Builds the job. `sources` are from the instance's lookup. */
ActiveAttempt *attempt_new(const RunContext *context, const SchedulerCommand *start, GBytes *sources,
                           const Result *published, GError **err);
void attempt_free(ActiveAttempt *attempt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ActiveAttempt, attempt_free)

/* Fills in the rest of `start` and records it. Returns the id of the attempt, and sets `*command`. */
int64_t record_instance_attempt(const RunContext *context, uint32_t instance, const Digest *key,
                                EntryReader sources, AttemptStart start, char **command);
/* `number` counts from 1. */
void attempt_record_start(ActiveAttempt *attempt, const RunContext *context, GBytes *sources, uint32_t number,
                          const char *reason);
/* Takes ownership of `job_result`, and stores and publishes its result. It runs on the executor's thread. */
void attempt_complete(ActiveAttempt *attempt, const RunContext *context, JobResult *job_result);
