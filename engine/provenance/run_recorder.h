/* run_recorder.h: writes the history of a run: its request, git state and attempts. */
#pragma once

#include "engine/cache/results.h"
#include "engine/history/history_writer.h"
#include "engine/workflow/graph.h"

typedef struct RunRecorder RunRecorder;

/* The overrides, recipes and targets of a run. Each list is NULL-terminated, or NULL. */
typedef struct {
    const char *const *sets, *const *recipes, *const *targets;
    const char *const
        *scope; /* of a retry: the targets that were given, within which it chose its own; else NULL */
} RunRequest;

/* Starts reading the git status in a background thread. */
RunRecorder *run_recorder_start(Project *project, const Workflow *workflow, const RunRequest *request,
                                GError **err);
int64_t run_recorder_get_run_id(const RunRecorder *recorder);
/* Joins that thread. Call it before the first task starts, since tasks may modify the work tree. */
void run_recorder_wait_for_git(RunRecorder *recorder);
/* After run_recorder_wait_for_git(): a message if the git repository could not be read, or NULL. */
char *run_recorder_format_git_warning(const RunRecorder *recorder);
/* The secrets of all the workflow's tasks, for Job.workflow_secrets. */
KeyValueList run_recorder_get_secrets(const RunRecorder *recorder);
/* The JSON of `action` for the index, with secrets masked. */
char *run_recorder_format_action(const RunRecorder *recorder, const Action *action);
/* Frees `recorder`. */
/* Adds the values that late params got to the run's params. */
void run_recorder_add_late_values(const RunRecorder *recorder, const Graph *graph);
void run_recorder_finish(RunRecorder *recorder, const char *status, const RunTotals *totals);

/* The remaining functions are thread-safe. */
int64_t run_recorder_start_attempt(RunRecorder *recorder, const AttemptStart *start);
void run_recorder_finish_attempt(RunRecorder *recorder, int64_t attempt, const char *state,
                                 const JobResult *job_result);
/* Records the files of `environment` as sources of the run, for reproduce and export. */
void run_recorder_add_environment(RunRecorder *recorder, const Environment *environment);
/* Archives the sources of a newly produced result. */
void run_recorder_add_result(RunRecorder *recorder, const Job *job, const JobResult *job_result,
                             const Result *result);
