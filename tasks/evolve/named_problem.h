/* named_problem.h: a Problem, with the names and decoders needed to write its solutions. */
#pragma once

#include "tasks/evolve/front.h"

typedef struct {
    Problem problem;
    const char *objective_names[MAX_OBJECTIVES];
    bool is_negated[MAX_OBJECTIVES]; /* the problem returns the negated objective, so that it is maximised */
    const char *const *variable_names; /* NULL for x1, x2 and so on */
    /* Optional: returns the variable value that `gene` encodes. `data` is `problem.data`. */
    double (*decode_gene)(const void *data, size_t variable, double gene);
    /* Optional: returns a copy of `solutions` with decoded variables, which may outnumber the genes. */
    Population *(*expand_solutions)(const void *data, const Population *solutions);
} NamedProblem;

/* Takes ownership of `solutions`, and decodes their genes. Variable names start with `prefix`. */
Front *named_problem_build_front(const NamedProblem *named, Population *solutions, const char *prefix);
