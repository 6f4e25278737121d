/* status_table.h: the status of each instance of a graph, as the command line, the API and the web UI report
 * it. dry_run_status.h fills a table between runs, and run_monitor.h during one. */
#pragma once

#include "engine/scheduler/instance_state.h"
#include "engine/status/shared_graph.h"

/* An InstanceState, refined by the outcome of the instance's last attempt. */
typedef enum {
    DISPLAY_UNSELECTED,
    DISPLAY_CHECKING,
    DISPLAY_WOULD_RUN,
    DISPLAY_MAY_RUN,
    DISPLAY_WAITING,
    DISPLAY_RUNNING,
    DISPLAY_CACHED,
    DISPLAY_RAN,
    DISPLAY_WARNED, /* succeeded, and wrote to standard error */
    DISPLAY_ACCEPTED,
    DISPLAY_FAILED,
    DISPLAY_UNSTARTED, /* failed before its executable started */
    DISPLAY_SKIPPED,
    DISPLAY_UNKNOWN, /* the dry run failed */
    DISPLAY_STATE_COUNT,
} DisplayState;

/* As in JSON. */
extern const char *const display_state_names[DISPLAY_STATE_COUNT];

typedef struct {
    bool is_accepted, wrote_errors, is_unstarted;
} AttemptFlags;

DisplayState display_state_derive(InstanceState state, AttemptFlags last_attempt);

static inline bool display_state_is_success(DisplayState state)
{
    return state >= DISPLAY_CACHED && state <= DISPLAY_ACCEPTED;
}

static inline bool display_state_is_failure(DisplayState state)
{
    return state == DISPLAY_FAILED || state == DISPLAY_UNSTARTED;
}

typedef struct {
    Reason reason;
    int64_t result; /* the id of its current result, or 0 if that is unknown */
    DisplayState state;
    bool is_resumable; /* from a dry run; it stays set if a failure replaces `reason` */
} StatusEntry;

typedef struct {
    Graph *graph;
    uint32_t count;                               /* of entries */
    SharedGraph *shared_graph;                    /* a reference to the owner of the workflow, or NULL */
    StatusEntry *entries;                         /* by instance */
    uint32_t (*counts)[DISPLAY_STATE_COUNT];      /* by task */
    uint32_t (*reason_counts)[REASON_CODE_COUNT]; /* by task; REASON_NONE is not counted */
    uint32_t *pulled_counts; /* by task: the current results that an earlier run took from a remote cache */
    uint32_t would_run_count, may_run_count; /* the totals of a dry run, which include failed instances */
    char *searches_json;                     /* search_status_format_with_history(); or NULL */
    GStringChunk *strings;
} StatusTable;

/* The selected instances start in `state`. The workflow of `graph` is borrowed. */
StatusTable *status_table_new(const Graph *graph, DisplayState state);
/* After the graph has grown. */
void status_table_add_new_instances(StatusTable *table, DisplayState state);
/* Keeps `owner`, whose workflow is the table's, alive for as long as the table. Returns `table`. */
StatusTable *status_table_retain_graph(StatusTable *table, SharedGraph *owner);
void status_table_free(StatusTable *table); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StatusTable, status_table_free)

/* A copy of `reason` whose strings live as long as the table. */
Reason status_table_intern_reason(StatusTable *table, Reason reason);
/* The strings of `reason` must live as long as the table. */
void status_table_set_state(StatusTable *table, uint32_t instance, DisplayState state, Reason reason);
/* The instance with exactly this path, or NO_INDEX. The table must retain a SharedGraph. */
uint32_t status_table_find_instance(const StatusTable *table, const char *path);
uint32_t status_table_count_state(const StatusTable *table, DisplayState state);
/* The error message of a failed instance; otherwise NULL. */
const char *status_table_get_error(const StatusTable *table, uint32_t instance);
