/* decision_rule.h: rules that select one solution from a front. */
#pragma once

#include "tasks/core/settings.h"
#include "tasks/evolve/problem.h"

typedef struct {
    size_t count, objective_count;
    const double *points;  /* normalized objectives: 0 at the front's best value, 1 at its worst */
    const double *weights; /* they sum to 1 */
} DecisionInput;

typedef struct {
    Variant variant;
    /* Computes the cost of each solution; the minimum is selected. */
    void (*compute_costs)(const DecisionInput *input, double *costs);
} DecisionRule;

extern const Variant *const decision_rules[];
