/* history_writer.h: inserts and updates the rows of runs, attempts and acceptances. Thread-safe. */
#pragma once

#include "engine/cache/db.h"
#include "executor/job.h"

typedef struct {
    const char *workflow, *file, *root;
    const char *request;       /* JSON */
    Digest definition, params; /* of the workflow's text, and of the JSON of its params */
} NewRun;

typedef struct {
    const char *commit, *branch, *remote, *prefix, *error;
    bool is_dirty;
    const Digest *deleted_files; /* of their entries in the source archive; or NULL */
} RunGitState;

typedef struct {
    uint32_t ran, cached, failed, skipped;
} RunTotals;

/* Returns the id of a run that this process starts now. */
int64_t history_insert_run(Db *db, const NewRun *run);
void history_set_git_state(Db *db, int64_t run, const RunGitState *git);
void history_add_run_source(Db *db, int64_t run, const char *path, const Digest *digest);
void history_mark_run_dirty(Db *db, int64_t run);
void history_set_run_params(Db *db, int64_t run, const Digest *params);
void history_finish_run(Db *db, int64_t run, const char *status, const RunTotals *totals);

typedef struct {
    const char *task, *path, *params, *reason, *command;
    int number;
    const Digest *key; /* of the action; or NULL */
} AttemptStart;

/* Returns the id of an attempt that starts now. */
int64_t history_insert_attempt(Db *db, int64_t run, const AttemptStart *start);
/* `message` is stored instead of the message in `job_result`. */
void history_finish_attempt(Db *db, int64_t attempt, const char *state, const char *message,
                            const JobResult *job_result);
void history_set_attempt_dependencies(Db *db, int64_t attempt, int64_t project_deps, int64_t system_deps);

/* Records that the current user accepted `result` in `run`. `note` may be NULL. */
void history_insert_acceptance(Db *db, int64_t result, int64_t run, const char *reason, const char *note);
