/* include_path.h: finds the file that an include names. */
#pragma once

#include "engine/workflow/workflow.h"

/* Sets the scope's `file`, `real_path` and `directory`. */
void include_path_assign(Workflow *workflow, Scope *scope, const char *path);
/* Searches beside the including file, then in the project, then among the installed workflows, and assigns
 * the first match to `scope`. Returns its name for SourceFiles. */
char *include_path_resolve(Workflow *workflow, Scope *scope, const Node *node, GError **err);
