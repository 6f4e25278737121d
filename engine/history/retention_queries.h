/* retention_queries.h: the history queries of gc, pins and verify. Each history_query_*() returns a cursor,
 * and a row's pointers are valid until the next row is read. */
#pragma once

#include "engine/history/sql_json.h"

typedef struct {
    int64_t last_run;
    const char *name, *file;
} WorkflowRow;

Query history_query_workflows(Db *db);
bool history_next_workflow(Query *cursor, WorkflowRow *row);
/* The same rows at once: [{"workflow", "run", "file"}...] */
json_t *history_list_last_runs(Db *db);

typedef struct {
    int64_t result;
    int64_t trial_run,
        baseline_run; /* the trial that displaced it, and the last other run in which it was current */
} DisplacedRow;

/* A trial, which is a run with --set or --recipe, displaces the results of the default sweep. Selects the
 * last displaced result of each instance, unless a run without those options has replaced or dropped it. */
Query history_query_displaced_results(Db *db, const char *workflow);
bool history_next_displaced(Query *cursor, DisplacedRow *row);

/* The results that were in use at or after `oldest_time`, the most recently used first. */
Query history_query_recent_results(Db *db, double oldest_time);
bool history_next_recent(Query *cursor, int64_t *result, double *last_use_time);

typedef struct {
    int64_t attempt, run, project_deps, system_deps;
    const char *path;
    int number;
    bool is_recent;
} AttemptUsageRow;

/* Every attempt, newest first. One is recent if its run started at or after `oldest_time`. */
Query history_query_attempt_usage(Db *db, double oldest_time);
bool history_next_attempt_usage(Query *cursor, AttemptUsageRow *row);

typedef struct {
    int64_t run;
    Digest digests[3]; /* of the workflow text, params and deleted files, where present */
    size_t digest_count;
    bool is_recent;
} RunUsageRow;

Query history_query_run_usage(Db *db, double oldest_time);
bool history_next_run_usage(Query *cursor, RunUsageRow *row);

Query history_query_acceptances(Db *db);
bool history_next_acceptance(Query *cursor, int64_t *result, int64_t *run);

typedef struct {
    int64_t result;
    const char *workflow, *path;
    const void *outputs; /* entries */
    size_t outputs_size;
} ReusableRow;

/* Every result that can be reused, the latest of each instance first. */
Query history_query_reusable_results(Db *db);
bool history_next_reusable(Query *cursor, ReusableRow *row);

/* The next three functions return arrays of int64_t. */
GArray *history_list_latest_result_ids(Db *db, const char *workflow);
GArray *history_list_pinned_results(Db *db);
GArray *history_list_pinned_runs(Db *db);

/* [{"name", "run", "result", "workflow", "instance"}...] */
json_t *history_list_pins(Db *db);
/* One of `run` and `result` is 0. False if `name` already pins something else. */
bool history_insert_pin(Db *db, const char *name, int64_t run, int64_t result);
/* Deletes the pin `name` and, unless `run` is 0, the pins of that run. False if there were none. */
bool history_delete_pins(Db *db, const char *name, int64_t run);

/* Deletes the records of results that were replaced before the oldest remaining run. */
void history_delete_expired_results(Db *db);

/* The results that were produced in a software environment, each with the digest of that. */
Query history_query_result_environments(Db *db);
bool history_next_result_environment(Query *cursor, int64_t *result, Digest *digest);
