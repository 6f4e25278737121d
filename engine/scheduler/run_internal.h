/* run_internal.h: what the files that implement a Run share. Only the run's own thread uses it. */
#pragma once

#include "engine/scheduler/attempt_registry.h"
#include "engine/scheduler/executor_set.h"
#include "engine/scheduler/lookup_pool.h"
#include "engine/scheduler/run.h"
#include "engine/scheduler/unclaimed_results.h"

typedef struct RunGrowth RunGrowth;

/* For an instance whose lookup missed. */
typedef struct {
    GBytes *sources;         /* until it is final */
    const Result *published; /* replaces its latest result, if it is forced */
    const char *executor_name;
    bool has_own_failure; /* it is of a trial, and its task failed, not its executor */
} ExecutionState;

struct Run {
    RunOptions options;
    RunContext context;
    GAsyncQueue *messages;
    Scheduler *scheduler;
    LookupPool *lookups;
    AttemptRegistry *attempts;
    ExecutorSet *executors;
    KeyPrefetch *prefetch;               /* or NULL */
    RunGrowth *growth;                   /* NULL unless the workflow has late tasks */
    UnclaimedResults *unclaimed_results; /* NULL unless the graph is still growing, and may have results */
    uint32_t job_class_count, scheduled_count; /* how many configs and instances the scheduler has */
    uint32_t failed_trial_count;
    GHashTable *value_failures; /* from graph_get_error() to 1 + the instance that failed with it; or NULL */
    const Result **results;     /* by instance */
    ExecutionState *executions; /* by instance */
    Arena arena;
    GStringChunk *strings;
    int64_t id;
    /* Atomic: failed jobs whose slot is free again, but of which the scheduler does not know yet. */
    int unreported_failure_count;
    bool are_executors_open, has_uncommitted_result, was_interrupted, needs_another_pass;
    bool *is_withheld; /* by instance, for the first `withheld_count` */
    uint32_t withheld_count;
    bool has_unrestored_input; /* of a withheld instance */
    GError *error;
};

/* run.c */
void run_emit_event(const Run *run, RunEvent event);
void run_send_to_scheduler(Run *run, SchedulerEvent event);
const char *run_intern_string(Run *run, const char *text);
Reason run_build_reason(Run *run, ReasonCode code, const char *detail);
/* Takes ownership of `error`. */
void run_abort(Run *run, GError *error);
const Result *run_get_published_result(const Run *run, uint32_t instance);
void run_report_restored_side_outputs(Run *run);

/* run_growth.c */
RunGrowth *run_growth_new(const Graph *original, const RunOptions *options, GError **err);
void run_growth_free(RunGrowth *growth); /* accepts NULL, like run_growth_handle_final_state() */
const Graph *run_growth_get_graph(const RunGrowth *growth);
const bool *run_growth_get_forced(const RunGrowth *growth);
void run_growth_handle_final_state(RunGrowth *growth, uint32_t instance);
void run_schedule_new_instances(Run *run);
/* Adds the instances that the final states so far allow. True if the scheduler may have new commands. */
bool run_grow_graph(Run *run);
/* Fails if a target or a forced instance names a late value that did not come. */
bool run_check_late_selectors(const Run *run, GError **err);

/* run_missing.c */
/* Answers COMMAND_LOOK_UP at once if the instance cannot run, and then returns true. */
bool run_finish_without_lookup(Run *run, uint32_t instance);

/* run_remote.c */
/* For an instance that has reached its final state. */
void run_push_result(Run *run, uint32_t instance);
bool run_is_pushing(const Run *run);

/* run_lookups.c */
void run_handle_lookup_batch(Run *run, LookupBatch *batch);

/* run_attempts.c */
void run_start_attempt(Run *run, const SchedulerCommand *command);
void run_handle_attempt_end(Run *run, ActiveAttempt *attempt);
/* Looks up again the instances whose action another run has finished with. */
void run_resume_blocked_instances(Run *run);
void run_cancel_attempts(const Run *run);

/* run_withheld.c */
/* Returns true, and skips `instance`, if RunOptions.withheld selects it. */
bool run_withhold_instance(Run *run, uint32_t instance);
