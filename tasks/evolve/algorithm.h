/* algorithm.h: the parent selection and survivor selection that define an evolutionary algorithm. */
#pragma once

#include "support/search/pareto.h"
#include "tasks/evolve/variation.h"

/* `pool` contains the previous generation, followed by its offspring. In the first generation it has no
 * parents. */
typedef struct {
    const Population *pool;
    size_t parent_count; /* solutions in `pool` from the previous generation */
    size_t size;         /* survivor count */
    Rng *rng;
    uint32_t *survivors; /* out: indexes into `pool`, possibly repeated */
    double *fitness;     /* out, initially zero: per solution; the greater value wins a tournament */
} SurvivorSelection;

typedef struct {
    Variant variant;
    bool allows_duplicates;  /* if false, a child that duplicates a solution is regenerated */
    bool compares_dominance; /* tournaments compare dominance before fitness */
    const CrossoverDefaults *crossover_defaults; /* optional */
    /* Optional: returns the `state` argument of the callbacks below. */
    void *(*create_state)(const Settings *settings, size_t size, size_t objective_count);
    void (*free_state)(void *state);
    /* Optional: selects the parents of the child with index `child`. If NULL, binary tournaments select the
     * parents of each pair of children. */
    void (*select_parents)(void *state, size_t child, Rng *rng, size_t parents[2]);
    void (*select_survivors)(void *state, const SurvivorSelection *selection);
} Algorithm;

/* The multi-objective algorithms. */
extern const Variant *const algorithms[];

void select_survivors_by_fitness(const SurvivorSelection *selection);
