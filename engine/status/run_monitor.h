/* run_monitor.h: the status of a run in another process, read from its event log. */
#pragma once

#include "engine/events/event_log_reader.h"
#include "engine/status/status_table.h"

#include <jansson.h>

typedef struct {
    uint32_t instance;
    double start_time;
    const char *worker; /* or NULL */
} RunningInstance;

typedef struct {
    char *name;
    uint32_t success_count, failure_count; /* of attempts */
} ExecutorStats;

typedef struct {
    EventLogReader *reader;
    bool is_active, is_stopping;
    int64_t run;
    int pid; /* 0 if the run is on another host */
    char *workflow, *file;
    json_t *request;
    double start_time;
    StatusTable *table; /* NULL if the run's graph cannot be rebuilt */
    uint32_t selected_count, finished_count, remaining_seconds;
    GArray *running_instances, *executors;
    GPtrArray *notices;
    /* Decoder state: earlier records that qualify the next EVENT_LOG_STATE. */
    GString *partial_searches; /* the chunks of EVENT_LOG_SEARCHES so far */
    GString *journal;          /* the part of the graph's growth that has been read, and not replayed */
    Reason reason;
    uint32_t ended_instance;
    AttemptFlags ended_flags;
    uint32_t cached_flag_count;
    AttemptFlags *cached_flags; /* by instance: of the attempt that produced its cached result; or NULL */
} RunMonitor;

/* NULL unless a run of `workflow`, or of any if that is NULL, is active in the project at `root`. */
RunMonitor *run_monitor_open(const char *root, const char *workflow);
void run_monitor_close(RunMonitor *monitor); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunMonitor, run_monitor_close)

/* If `dry_run` has the same instances, copies what the event log lacks: the states of unselected instances,
 * and which results are accepted or came with error output. Accepts NULL. */
void run_monitor_inherit_status(RunMonitor *monitor, const StatusTable *dry_run);
void run_monitor_read_events(RunMonitor *monitor);
/* NULL unless `instance` is running on a worker. Accepts a NULL `monitor`. */
const char *run_monitor_get_worker(const RunMonitor *monitor, uint32_t instance);
