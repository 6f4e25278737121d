/* table_problem.h: the search for a feature table's weights, set up from the inputs of `optimize`. */
#pragma once

#include "tasks/core/task.h"
#include "tasks/evolve/named_problem.h"
#include "tasks/hybrid/feature_table.h"

extern const ParamSpec table_problem_params[];

typedef struct TableProblem TableProblem;

bool table_problem_check_inputs(const Task *task, GError **err);
TableProblem *table_problem_open(const Task *task, GError **err);
void table_problem_close(TableProblem *problem);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableProblem, table_problem_close)

const NamedProblem *table_problem_get_named_problem(const TableProblem *problem);
