/* run.h: brings a graph up to date, or reports what that would take. It carries out the scheduler's commands,
 * and belongs to the thread that calls run_execute(). */
#pragma once

#include "engine/provenance/run_recorder.h"
#include "engine/remote/remote_cache.h"
#include "engine/scheduler/instance_state.h"
#include "executor/executor.h"

typedef struct Run Run;

typedef enum {
    EVENT_RUN_STARTED,
    EVENT_ATTEMPT_STARTED,
    EVENT_ATTEMPT_ENDED,
    EVENT_INSTANCE_FINISHED, /* it reached a final state */
    EVENT_NOTICE,
    EVENT_TICK, /* many times a second */
    EVENT_RUN_FINISHED,
} RunEventKind;

typedef struct {
    RunEventKind kind;
    uint32_t instance;
    const char *text; /* the notice; or the command, in human-readable form */
    const Job *job;
    const JobResult *job_result;
    bool will_retry; /* for EVENT_ATTEMPT_ENDED */
} RunEvent;

typedef struct {
    void (*on_event)(void *user, const Run *run, const RunEvent *event);
    void *user;
} RunListener;

typedef struct {
    bool is_dry_run;
    bool keep_going;
    bool has_frozen_locks; /* the lock files of environments are used as they are */
    /* Optional: receives the progress of locking environments, which precedes the first event. */
    void (*on_lock_notice)(void *user, const char *message);
    const bool *forced;                  /* by instance; or NULL */
    const char *const *forced_selectors; /* in place of that, for late tasks; ending in NULL, or NULL */
    RunRequest request;                  /* for the history */
    const char *withheld; /* a selector: its instances are skipped once their inputs are ready; or NULL */
    RemoteCache *remote;  /* or NULL */
    const RunListener *listeners;
    size_t listener_count;
    /* Adds the executors, in order of preference. Called on another thread, and only if something has to run.
     */
    bool (*open_executors)(void *user, const ExecutorContext *host, GPtrArray *executors, GError **err);
    bool (*is_interrupted)(void *user); /* optional; polled on each tick */
    void *user;
} RunOptions;

/* A dry run needs only PROJECT_CHECK. */
Run *run_new(Project *project, const Graph *graph, const RunOptions *options);
/* False if the run itself could not continue. A task that fails is no error here. */
bool run_execute(Run *run, GError **err);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* For listeners, and after run_execute(). */
/* With late tasks it is the run's own, in which only the other tasks' instances keep their indexes. */
const Graph *run_get_graph(const Run *run);
int64_t run_get_id(const Run *run); /* 0 for a dry run */
/* After run_execute() has failed: a new Run reruns the writer of a lost side output, and can succeed. */
bool run_needs_another_pass(const Run *run);
/* True if another run wrote the same files, so that the next pass must not overlap with it. */
bool run_has_conflict_with_other_run(const Run *run);
bool run_was_interrupted(const Run *run);
uint32_t run_get_selected_count(const Run *run);
uint32_t run_get_state_count(const Run *run, InstanceState state);
/* True if its failure is the outcome of a trial, and so does not fail the run. */
bool run_is_trial(const Run *run, uint32_t instance);
bool run_is_forced(const Run *run, uint32_t instance);
/* The failed instances, without trials. */
uint32_t run_get_failure_count(const Run *run);
InstanceState run_get_state(const Run *run, uint32_t instance);
/* Why it ran or would run, why it did not, or how it failed. The text lives as long as the run. */
Reason run_get_reason(const Run *run, uint32_t instance);
const char *run_format_reason(const Run *run, uint32_t instance);
const char *run_get_executor_name(const Run *run, uint32_t instance); /* NULL unless it was attempted */
/* Visits each running instance that is assigned to a worker. The name is interned. */
typedef void AssignedWorkerCallback(void *user, uint32_t instance, const char *worker);
void run_visit_assigned_workers(const Run *run, AssignedWorkerCallback *callback, void *user);
/* Its result; in a dry run, its latest one if it has to run. May be NULL. */
const Result *run_get_result(const Run *run, uint32_t instance);
/* Call it before reading the blobs of an instance's result: those of a remote hit are downloaded on demand.
 * Blocks. Fails with ERROR_TRANSIENT if they are unavailable; unless the run is a dry run or halts, another
 * pass then reruns the instance. */
bool run_fetch_outputs(const Run *run, uint32_t instance, GError **err);
/* The same for one output. */
bool run_fetch_output(const Run *run, uint32_t instance, const FileDigest *content, GError **err);
/* Of SearchEntry (search_set.h), in the order of the params and of their parents' values. */
GPtrArray *run_list_searches(const Run *run);
/* From recorded durations; negative if too few are known. It visits every instance. */
double run_estimate_remaining_seconds(const Run *run);
