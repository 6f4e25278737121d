/* project_loader.h: loads the workflow that a command line names, and opens its project. */
#pragma once

#include "engine/cache/project.h"
#include "engine/cli/command.h"
#include "engine/cli/signals.h"
#include "engine/cli/user_paths.h"
#include "engine/history/sql_json.h"
#include "engine/provenance/run_recorder.h"

/* --set, --params and --recipe. */
extern const Option sweep_options[];

/* From the operands FILE [TASK...] and `sweep_options`. */
typedef struct {
    RunRequest request;
    GStrv overrides; /* owns `request.sets` */
    Workflow *workflow;
    Graph *graph;
} LoadedWorkflow;

bool loaded_workflow_read(LoadedWorkflow *loaded, const Arguments *arguments, GError **err);
void loaded_workflow_clear(LoadedWorkflow *loaded);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LoadedWorkflow, loaded_workflow_clear)

const char *resolve_workflow_name(const Project *project, const char *file);

/* Returns the path of `file`, or of `file` with ".yaml". If neither exists, returns the installed workflow
 * for "NAME", "NAME.yaml" or "workflows/NAME.yaml", and reports that on standard error. */
char *locate_workflow(const char *file, GError **err);

void print_lock_wait_message(const char *lock_owner);
/* Opens the project, and prints a message before blocking on the lock. */
Project *open_project(ProjectAccess access, GError **err);
/* The same, and sets the workflow's name for that project. */
Project *open_workflow_project(LoadedWorkflow *loaded, ProjectAccess access, GError **err);
