/* instance_state.h: the states of an instance in a run, and why it is in one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The event log stores these values. */
typedef enum {
    INSTANCE_WAITING, /* for the instances that it depends on */
    INSTANCE_CHECKING,
    INSTANCE_READY, /* the cache missed, and it waits for capacity */
    INSTANCE_RUNNING,
    /* The rest are final. */
    INSTANCE_CACHED,
    INSTANCE_RAN,
    INSTANCE_FAILED,
    INSTANCE_SKIPPED,
    INSTANCE_WOULD_RUN, /* this and the next only in a dry run */
    INSTANCE_MAY_RUN,   /* if an upstream instance gives another result */
    INSTANCE_STATE_COUNT,
} InstanceState;

/* As in JSON. */
extern const char *const instance_state_names[INSTANCE_STATE_COUNT];

static inline bool instance_state_is_final(InstanceState state)
{
    return state >= INSTANCE_CACHED;
}

/* The event log stores these values. */
typedef enum {
    REASON_NONE,
    REASON_UP_TO_DATE,
    REASON_RESTORED,
    REASON_RESTORABLE, /* in a dry run */
    REASON_NO_RESULT,
    REASON_OUTDATED, /* `detail` lists the changes; `path` is the first changed file, if any */
    REASON_FORCED,
    REASON_CACHE_DISABLED,
    REASON_MODIFIED_INPUT, /* `path` changed during an attempt */
    REASON_UPSTREAM_DIRTY,
    REASON_UPSTREAM_FAILED,
    REASON_RUN_STOPPED,
    REASON_OTHER_FAILURE, /* an unrelated instance failed, which stopped the run */
    REASON_RETRY_PENDING, /* between two attempts */
    REASON_ERROR,         /* `detail` is the message */
    REASON_RESUMABLE,     /* it has a valid checkpoint; `detail` describes that */
    REASON_PULLED,
    REASON_PULLABLE,       /* in a dry run */
    REASON_VALUES_PENDING, /* `detail` names the param and its task */
    REASON_CODE_COUNT,
} ReasonCode;

typedef struct {
    ReasonCode code;
    uint32_t upstream;         /* an instance, for REASON_UPSTREAM_DIRTY and REASON_UPSTREAM_FAILED */
    const char *detail, *path; /* borrowed; or NULL */
} Reason;
