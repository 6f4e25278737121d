/* attempt_queries.h: reads the recorded attempts. */
#pragma once

#include "engine/cache/project.h"
#include "engine/history/sql_json.h"

typedef struct {
    int64_t id, run, number, peak_memory;
    char *task, *path, *params, *state, *message, *reason, *command, *executor, *host;
    int exit_code; /* -1 if it has none */
    double start_time, seconds, cpu_seconds;
    char *log_prefix; /* the LOG of job.h */
} AttemptRow;

/* A field that is zero matches all. */
typedef struct {
    const char *workflow;
    int64_t run;
    const char *path;         /* exactly this instance */
    const char *task;         /* or the instances of this task */
    const char *const *pairs; /* that have each of these k=v; NULL-terminated */
} AttemptFilter;

/* The AttemptRows of the latest run in which each matching instance was attempted, oldest first. */
GArray *history_find_attempts(Db *db, const AttemptFilter *filter);
/* Those of the instance and run that produced `result`; NULL if there is no such result. */
GArray *history_find_result_attempts(Db *db, int64_t result);
/* The last run in which anything was attempted, or 0. */
int64_t history_get_last_attempted_run(Db *db, const char *workflow);

/* The LOG of an attempt, or NULL. */
char *history_get_log_prefix(Db *db, int64_t attempt);
/* False unless the instance at `path` is running in `run`. */
bool history_get_running_attempt_key(Db *db, int64_t run, const char *path, Digest *key);
bool history_is_attempt_running(Db *db, int64_t attempt);
/* One of a run's "attempts"; NULL if there is none. */
json_t *history_get_attempt_summary(const Project *project, int64_t attempt);
/* The "attempts" of a run. */
json_t *history_list_attempt_summaries(const Project *project, int64_t run);
/* The instance's last failed attempt, unless a result became current after it; or NULL.
 * {"id", "run", "number", "message", "seconds", "project", "surroundings"} */
json_t *history_find_unresolved_failure(Db *db, const char *workflow, const char *path);

/* Each history_query_*() returns a cursor for the history_next_*() after it. A row's strings are valid until
 * the next row is read. */

typedef struct {
    const char *path, *message;
    int exit_code; /* -1 if it has none */
} FailureRow;

/* The instances whose last attempt failed or was lost. */
Query history_query_failures(Db *db, const char *workflow);
bool history_next_failure(Query *cursor, FailureRow *row);

typedef struct {
    const char *executor, *task, *path, *state;
    int64_t slot;      /* set when the attempt ends; until then a unique negative number */
    double start, end; /* seconds from the start of the run */
} IntervalRow;

/* A run's attempts, by executor, slot and time. Those without an end last until `run_duration`. */
Query history_query_intervals(Db *db, int64_t run, double run_start_time, double run_duration);
bool history_next_interval(Query *cursor, IntervalRow *row);

/* How many of the current results of `workflow` came from an attempt that was not traced. */
int64_t history_count_untraced_results(Db *db, const char *workflow);
