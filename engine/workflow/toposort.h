/* toposort.h: sorts tasks topologically, and computes the params that each one is swept over. */
#pragma once

#include "engine/workflow/workflow.h"

bool toposort_tasks(Workflow *workflow, GError **err);
