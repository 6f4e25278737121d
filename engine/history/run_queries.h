/* run_queries.h: reads the recorded runs. docs/provenance.md describes the JSON values. */
#pragma once

#include "engine/cache/project.h"
#include "engine/history/sql_json.h"

/* Resolves `name`, which is a number, "last" or a pin name, to a run id; 0 if there is none. */
int64_t history_find_run(const Project *project, const char *name, GError **err);
/* The newest run of `workflow`, or of any for NULL; 0 if there is none. */
/* The most instances that one of the last few runs of `workflow` had. */
int64_t history_get_recent_instance_count(Db *db, const char *workflow);
int64_t history_get_last_run(Db *db, const char *workflow);

/* {"runs": [RUN...]}, newest first. `workflow` may be NULL for all, and `max_count` -1. */
json_t *history_list_runs(const Project *project, const char *workflow, int max_count, GError **err);
/* One RUN; NULL if there is none. */
json_t *history_get_run_summary(const Project *project, int64_t run);
/* The same with its "params", "attempts" and "accepted". */
json_t *history_get_run_details(const Project *project, int64_t run, GError **err);
/* Each param's values in that run. */
json_t *history_get_run_params(const Project *project, int64_t run);

typedef struct {
    char *workflow, *file, *request; /* `request` is JSON */
    char *root, *git_prefix, *host;
    int pid;
    double start_time, end_time; /* `end_time` is 0 until the run finishes */
    bool is_unfinished;          /* the newest run, and not finished; it may have been killed */
    bool has_definition, has_deleted_files;
    Digest definition, deleted_files;
} RunRow;

/* False if there is no such run. */
bool history_read_run(Db *db, int64_t run, RunRow *row);
void run_row_clear(RunRow *row);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunRow, run_row_clear)

/* The files, other than its own, that the run's workflow was read from. */
Query history_query_run_sources(Db *db, int64_t run);
bool history_next_run_source(Query *cursor, const char **path, Digest *digest);

/* The seconds from its start to its end; for an unfinished run, to `now` or, if that is 0, to the end of its
 * last attempt. */
double history_get_run_duration(Db *db, int64_t run, double now);
