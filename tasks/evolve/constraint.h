/* constraint.h: a condition on one objective, as in "ndcg >= 0.8" or "ndcg within 2%" of the front's best. */
#pragma once

#include "tasks/evolve/front.h"

/* For the `check` of a ParamSpec. */
bool constraint_check_syntax(const char *text, GError **err);
/* Clears `is_feasible` for each solution that violates the constraint `text`. */
bool constraint_filter_front(const char *text, const Front *front, bool *is_feasible, GError **err);
