/* result_queries.h: reads which runs and attempts produced results, and which results were current when. Each
 * history_query_*() returns a cursor. A row's pointers are valid until the next row is read. */
#pragma once

#include "engine/history/sql_json.h"

typedef struct {
    int64_t result;
    const char *workflow, *path; /* of the instance for which it is current; NULL where stated */
} ResultRow;

/* The results that were current when `run` ended, whether or not it selected them; oldest first. */
Query history_query_run_results(Db *db, int64_t run);
/* The latest result of every instance, oldest first. */
Query history_query_latest_results(Db *db);
/* Every result, newest first, with no instance. */
Query history_query_all_results(Db *db);
/* The results without outputs whose dependencies may name `path`, with no instance: `preferred_result` first,
 * then the newest. */
Query history_query_possible_writers(Db *db, const char *path, int64_t preferred_result);
bool history_next_result(Query *cursor, ResultRow *row);

/* The ids from history_query_run_results(). */
GArray *history_list_run_result_ids(Db *db, int64_t run);
/* The ids of the project dependency sets of the failed attempts of `run`. */
GArray *history_list_failure_dependency_sets(Db *db, int64_t run);
/* The results that were taken from a remote cache. */
GArray *history_list_pulled_result_ids(Db *db);
bool history_has_results(Db *db);

typedef struct {
    int64_t result; /* 0 if the instance has none */
    bool is_current, is_published;
} LatestResult;

LatestResult history_get_latest_result(Db *db, const char *workflow, const char *path);

typedef struct {
    int64_t result, project_deps;
    const void *outputs; /* entries */
    size_t outputs_size;
} OutputsRow;

/* Every result, oldest first. */
Query history_query_outputs(Db *db);
bool history_next_outputs(Query *cursor, OutputsRow *row);

typedef struct {
    int64_t attempt, run, project_deps, system_deps;
    const char *workflow, *task, *path, *params;
    const char *commit, *git_prefix, *root;
    const char *action, *origins; /* JSON */
    const void *outputs;          /* entries */
    size_t outputs_size;
    bool is_accepted;
} ProducerRow;

/* One result, with the attempt and run that produced it. */
Query history_query_producer(Db *db, int64_t result);
bool history_next_producer(Query *cursor, ProducerRow *row);

/* {"run", "time", "user", "reason", "note"}; NULL unless the result was accepted. */
json_t *history_get_acceptance(Db *db, int64_t result);

typedef struct {
    int64_t result;
    const char *path;
    bool is_accepted, wrote_errors;
} SuccessRow;

/* The results that `run` produced, and those of any run that were accepted or wrote to standard error. */
Query history_query_notable_successes(Db *db, int64_t run);
/* The current results of `workflow` that cannot be reused, and whose run had the digest `definition`. */
Query history_query_uncached_successes(Db *db, const char *workflow, const Digest *definition);
bool history_next_success(Query *cursor, SuccessRow *row);

/* The path, message and exit code of each instance whose last attempt in `run` was started for `reason`, and
 * failed; for history_next_failure(). */
Query history_query_failures_by_reason(Db *db, int64_t run, const char *reason);
