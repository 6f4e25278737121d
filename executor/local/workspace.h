/* workspace.h: an attempt's work directory: stages the inputs and collects the outputs. */
#pragma once

#include "executor/cas/file_state.h"
#include "executor/cas/store.h"
#include "executor/job.h"
#include "executor/trace/access_log.h"

typedef struct {
    const Job *job;
    Store *store;
    AccessLog *access_log;
    char *relative_path; /* relative to the project root */
    char *path;
    FileState *inputs; /* of each file's source; the kind is 0 if a private copy is used */
} Workspace;

/* These three report errors in `job_result`. Close the workspace whatever they return. */
bool workspace_open(Workspace *workspace, JobResult *job_result);
/* Sets `modified_input` or `task_modified_input` if an input has changed. */
void workspace_check_inputs(const Workspace *workspace, JobResult *job_result);
bool workspace_collect_outputs(const Workspace *workspace, JobResult *job_result);
/* Transfers the directory to `job_result`, moves it next to the log of a failed attempt, or removes it. */
void workspace_close(Workspace *workspace, JobResult *job_result);
