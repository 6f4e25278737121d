/* search_tasks.h: what a search adds to the tasks of a workflow. */
#pragma once

#include "engine/workflow/workflow.h"

/* The outputs of a summary task, each NAME.csv. It copies them from generated files in ACTION_INPUTS. */
#define SEARCH_TABLE_NAMES "best", "front", "trials"

/* With halving, the input and the output that carry a checkpoint from one rung to the next. */
#define RUNG_CHECKPOINT_NAME "rung-checkpoint"

/* Declares the task that publishes the tables of the search `param`, and returns its index. It has the
 * param's name, and gathers the objectives of all trials so that its lineage includes them. */
uint32_t search_tasks_add_summary(Workflow *workflow, const Param *param);

/* Call it once the params of all tasks are known. Gives each `checkpoint` task that depends on the resource
 * of a halving search an output with its checkpoint, and an input with that of the rung below. */
bool search_tasks_link_checkpoints(Workflow *workflow, GError **err);
