/* scheduler_types.h: the events, commands and instance records of the scheduler. */
#pragma once

#include "engine/scheduler/instance_state.h"
#include "executor/executor.h"

#define NO_INSTANCE UINT32_MAX
/* A `blocker` in another process. The instance stays ready until it is deferred again. */
#define OTHER_RUN_INSTANCE (UINT32_MAX - 1)

typedef struct {
    bool is_dry_run, keep_going;
} SchedulerOptions;

/* What instances with the same resource needs share. */
typedef struct {
    Resources needs;
    uint32_t task; /* instances of one task are assumed to take about equally long */
    uint32_t max_retries;
    RetryMemory retry_memory; /* borrowed for good */
    bool is_builtin;
    bool may_fail;           /* its failure does not halt the run */
    bool tolerates_failures; /* it is looked up even if a dependency failed or was skipped */
    bool is_elastic;         /* it may use idle CPUs beyond `needs` */
} JobClass;

typedef struct {
    uint32_t job_class;
    const uint32_t *deps; /* instances that were added earlier */
    uint32_t dep_count;
    float recorded_seconds; /* of its latest result, or 0 */
    bool is_selected;       /* false leaves it out of the run */
    bool is_held;           /* its lookup waits for SCHEDULER_RELEASED */
} InstanceSpec;

typedef enum {
    ATTEMPT_SUCCEEDED,
    ATTEMPT_CANCELLED,
    ATTEMPT_FAILED,
    ATTEMPT_LOST,
    /* These do not count: the instance is looked up again. */
    ATTEMPT_STALE_INPUT,    /* an input changed before the task started */
    ATTEMPT_MODIFIED_INPUT, /* or while it ran */
    ATTEMPT_STALE_SIDE_OUTPUT,
    ATTEMPT_END_COUNT,
} AttemptEnd;

static inline bool attempt_end_is_void(AttemptEnd end)
{
    return end >= ATTEMPT_STALE_INPUT;
}

typedef struct {
    Reason reason;
    uint32_t attempt_count;
    uint8_t state;              /* an InstanceState */
    bool is_outdated;           /* its latest result must not stay published */
    bool has_dirty_upstream;    /* in a dry run, an upstream instance would run */
    bool has_missing_upstream;  /* a dependency failed or was skipped; see `tolerates_failures` */
    bool was_deferred;          /* it has waited for an instance with the same action */
    bool keeps_previous_result; /* it is forced, and that result stays if the attempt fails */
} InstanceStatus;

typedef enum {
    SCHEDULER_RELEASED,
    SCHEDULER_LOOKUP_HIT,
    SCHEDULER_LOOKUP_MISSED,
    SCHEDULER_EXECUTORS_OPENED,
    SCHEDULER_ATTEMPT_STARTED,
    SCHEDULER_ATTEMPT_DEFERRED, /* look it up again when `blocker` has ended; at once if NO_INSTANCE */
    SCHEDULER_ATTEMPT_ENDED,
    SCHEDULER_INSTANCE_FAILED,  /* in its lookup, or before its attempt could start */
    SCHEDULER_INSTANCE_SKIPPED, /* likewise */
    SCHEDULER_VALUE_PENDING,    /* in place of a lookup: it stands for instances that are not known */
    SCHEDULER_VALUE_FAILED,     /* likewise: a late value is invalid, or cannot be read */
    SCHEDULER_ABORTED,          /* start nothing more */
    SCHEDULER_INTERRUPTED,      /* the same, at the user's request */
} SchedulerEventKind;

typedef struct {
    SchedulerEventKind kind;
    uint32_t instance;
    Reason reason;
    bool has_previous_result; /* SCHEDULER_LOOKUP_MISSED, if it is forced */
    bool is_outdated;         /* that, SCHEDULER_INSTANCE_SKIPPED and SCHEDULER_VALUE_FAILED */
    bool is_duplicate;        /* SCHEDULER_ATTEMPT_DEFERRED: for having the same action */
    uint32_t blocker;
    AttemptEnd end; /* SCHEDULER_ATTEMPT_ENDED, with `seconds` */
    float seconds;
    bool was_preempted, has_new_checkpoint; /* as in JobResult */
    Executor *executor;                     /* SCHEDULER_ATTEMPT_STARTED */
    const GPtrArray *executors; /* SCHEDULER_EXECUTORS_OPENED: in order of preference; borrowed for good */
} SchedulerEvent;

typedef enum {
    COMMAND_LOOK_UP,        /* answer with a hit, a miss, a failure or a skip */
    COMMAND_OPEN_EXECUTORS, /* answer with SCHEDULER_EXECUTORS_OPENED or SCHEDULER_ABORTED */
    COMMAND_START_ATTEMPT,  /* answer before the next command: started, deferred, failed or skipped */
    COMMAND_SET_DEMAND,
    COMMAND_REPORT_FINAL_STATE,
} SchedulerCommandKind;

typedef struct {
    SchedulerCommandKind kind;
    uint32_t instance;
    /* COMMAND_START_ATTEMPT */
    Executor *executor;
    Resources needs;
    uint32_t thread_count;
    bool may_repeat[ATTEMPT_END_COUNT]; /* whether the attempt may be declared void in each way */
    bool had_stale_side_output;
    /* COMMAND_SET_DEMAND: the ready instances that found no capacity; valid until the next command */
    const Demand *demands;
    size_t demand_count;
} SchedulerCommand;
