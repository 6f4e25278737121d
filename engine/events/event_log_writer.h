/* event_log_writer.h: publishes the progress of a run to other processes. The run appends records to one file
 * several times per second, and locks the file until it exits. A very short run writes nothing. */
#pragma once

#include "engine/scheduler/run.h"

#define EVENT_LOG_NAME "live"
#define EVENT_LOG_FILE STATE_DIRECTORY "/" EVENT_LOG_NAME

enum { EVENT_LOG_FORMAT = 3 };

typedef enum {
    EVENT_LOG_HEADER, /* `value` is the format; followed by a EventLogHeader */
    EVENT_LOG_REASON, /* the Reason of subsequent EVENT_LOG_STATE records: `state` is its code and `value` its
                       upstream; followed by its path, a NUL and its detail */
    EVENT_LOG_STATE,  /* of instance `value`; INSTANCE_RUNNING is followed by the time, as a double */
    EVENT_LOG_ATTEMPT_END, /* an attempt at instance `value`; followed by the name of its executor */
    EVENT_LOG_NOTICE,      /* followed by its text */
    EVENT_LOG_ESTIMATE,    /* `value` is the remaining seconds, or NONE */
    EVENT_LOG_STOPPING,
    EVENT_LOG_ASSIGNMENT, /* of the running instance `value`; followed by the worker's name */
    EVENT_LOG_GROWTH, /* followed by part of graph_write_journal(); `value` is how many bytes of it remain */
    EVENT_LOG_SEARCHES, /* likewise, of search_status_format_with_history() */
} EventLogKind;

/* Flags in the `state` field of a EVENT_LOG_ATTEMPT_END record. */
enum { END_FLAG_WROTE_STDERR = 1, END_FLAG_UNSTARTED = 2, END_FLAG_SUCCEEDED = 4 };

typedef struct {
    uint8_t kind, state;
    uint16_t size; /* of the payload; strings are not NUL-terminated */
    uint32_t value;
} EventLogRecord;

typedef struct {
    int64_t run;
    uint64_t graph_hash; /* event_log_hash_graph() */
    int64_t workflow_id; /* project_lock_get_workflow_offset() */
} EventLogHeader;

/* Equal for two graphs whose instances have the same indexes, as far as they need no late value. */
uint64_t event_log_hash_graph(const Graph *graph);
/* Returns the path of the file whose existence requests that `run` stop. */
char *event_log_build_stop_path(int64_t run);
/* True if exit `code` means that the shell could not start the task's executable. */
static inline bool is_unstarted_exit_code(int code)
{
    return code < 0 || code == 126 || code == 127;
}

typedef struct EventLogWriter EventLogWriter;

/* The caller must hold `slot` of the project lock. A write error does not fail the run. */
EventLogWriter *event_log_writer_new(int slot);
void event_log_writer_free(EventLogWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventLogWriter, event_log_writer_free)

/* A RunListener. */
void event_log_writer_on_event(void *writer, const Run *run, const RunEvent *event);
/* Each tick does this too. */
void event_log_writer_poll_stop_file(EventLogWriter *writer);
/* Thread-safe. */
bool event_log_writer_is_stop_requested(const EventLogWriter *writer);
