/* include_reader.h: reads a workflow's included files, and declares the scopes and tasks of all its files. */
#pragma once

#include "engine/workflow/workflow.h"

/* Sets `workflow->scopes`, and the id, label, node and scope of each task. */
bool include_reader_declare_tasks(Workflow *workflow, const Node *root, GError **err);
/* Checks what the includes pass as params, once those are declared. */
bool include_reader_check_arguments(const Workflow *workflow, GError **err);
/* Adds a line to the error for each include that leads to `scope`. Returns false. */
bool fail_within_scope(GError **err, const Scope *scope);
