/* late_param.h: params whose values come from the results of tasks, and so are known only during a run. */
#pragma once

#include "engine/workflow/workflow.h"

/* One kind of late param, such as {from: TASK.OUTPUT}. Each has a row in late_params.def. */
struct LateParamSyntax {
    const char *key;
    /* The values are trials of the param's task, which has the param itself. An instance with such a param
     * may fail without failing the run, and gathers over the param leave it out. Otherwise the task comes
     * before all that use the param, and its params are the parents. */
    bool is_trial;
    /* Reads `param->late->node` into the rest of `param->late`, and sets `param->fields` if they are known.
     * All params have their values and all tasks their ids, but no task has been read. */
    bool (*read)(Workflow *workflow, Param *param, GError **err);
};

/* NULL unless `node` is a map whose one key names a kind of late param. */
LateParam *late_param_new(Arena *arena, const Node *node);
/* Calls `read` for each late param. */
bool late_params_read(Workflow *workflow, GError **err);
