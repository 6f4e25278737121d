#include "engine/history/history_writer.h"

#include "engine/cache/attempt_packages.h"
#include "support/units.h"

#include <unistd.h>

int64_t history_insert_run(Db *db, const NewRun *run)
{
    return db_execute_statement(
        db,
        "INSERT INTO runs (workflow, file, definition, request, params, status, started, host, pid,"
        " version, folder, user) VALUES (?, ?, ?, ?, ?, 'running', ?, ?, ?, ?, ?, ?)",
        "ssdsdfsnsss", run->workflow, run->file, &run->definition, run->request, &run->params,
        get_unix_seconds(), g_get_host_name(), getpid(), XPFLOW_VERSION, run->root, g_get_user_name());
}

void history_set_git_state(Db *db, int64_t run, const RunGitState *git)
{
    db_execute_statement(
        db,
        "UPDATE runs SET git_commit = ?, git_branch = ?, git_remote = ?, git_dirty = ?, git_prefix = ?,"
        " git_deleted = ?, git_error = ? WHERE id = ?",
        "sssnsdsi", git->commit, git->branch, git->remote, git->is_dirty, git->prefix, git->deleted_files,
        git->error, run);
}

void history_add_run_source(Db *db, int64_t run, const char *path, const Digest *digest)
{
    db_execute_statement(db, "INSERT OR REPLACE INTO run_sources VALUES (?, ?, ?)", "isd", run, path, digest);
}

void history_mark_run_dirty(Db *db, int64_t run)
{
    db_execute_statement(db, "UPDATE runs SET git_dirty = 1 WHERE id = ?", "i", run);
}

void history_set_run_params(Db *db, int64_t run, const Digest *params)
{
    db_execute_statement(db, "UPDATE runs SET params = ? WHERE id = ?", "di", params, run);
}

void history_finish_run(Db *db, int64_t run, const char *status, const RunTotals *totals)
{
    db_execute_statement(
        db,
        "UPDATE runs SET status = ?, ended = ?, ran = ?, cached = ?, failed = ?, skipped = ? WHERE id = ?",
        "sfnnnni", status, get_unix_seconds(), totals->ran, totals->cached, totals->failed, totals->skipped,
        run);
}

int64_t history_insert_attempt(Db *db, int64_t run, const AttemptStart *start)
{
    return db_execute_statement(
        db,
        "INSERT INTO attempts (run, task, path, params, number, reason, command, state, started, action_key)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, 'running', ?, ?)",
        "isssnssfd", run, start->task, start->path, start->params, start->number, start->reason,
        start->command, get_unix_seconds(), start->key);
}

void history_finish_attempt(Db *db, int64_t attempt, const char *state, const char *message,
                            const JobResult *job_result)
{
    db_execute_statement(
        db,
        "UPDATE attempts SET state = ?, exit_code = nullif(?, -1), message = ?, executor = ?, host = ?,"
        " slot = ?, started = coalesce(nullif(?, 0), started), seconds = ?, cpu_seconds = ?,"
        " peak_memory = ?, wrote_errors = ?, coarse = ? WHERE id = ?",
        "snsssnfffinni", state, job_result->exit_code, message,
        job_result->executor ? job_result->executor : "local",
        job_result->host ? job_result->host : g_get_host_name(), job_result->slot, job_result->start_time,
        job_result->seconds, job_result->cpu_seconds, (int64_t)job_result->peak_memory,
        job_result->wrote_stderr, job_result->is_untraced, attempt);
    attempt_packages_store(db, attempt, job_result->packages);
}

void history_set_attempt_dependencies(Db *db, int64_t attempt, int64_t project_deps, int64_t system_deps)
{
    db_execute_statement(db, "UPDATE attempts SET project = ?, surroundings = ? WHERE id = ?", "IIi",
                         project_deps, system_deps, attempt);
}

void history_insert_acceptance(Db *db, int64_t result, int64_t run, const char *reason, const char *note)
{
    db_execute_statement(db, "INSERT INTO acceptances VALUES (?, ?, ?, ?, ?)", "iisss", result, run, reason,
                         note, g_get_user_name());
}
