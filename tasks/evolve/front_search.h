/* front_search.h: a multi-objective search, from a task's settings to its outputs `front` and `history`. */
#pragma once

#include "tasks/core/task.h"
#include "tasks/evolve/named_problem.h"

bool front_search_run(const Task *task, const NamedProblem *named, GError **err);

/* Reads the setting `reference`, if it is set. */
bool reference_point_read_setting(const Settings *settings, size_t objective_count, double *reference,
                                  GError **err);
/* Sets `reference` to the origin, except in objectives with negative values: there, to the worst value of
 * `solutions` minus a tenth of the range. */
void reference_point_compute_default(const Population *solutions, double *reference);
