/* front.h: solutions as a file: a column for each objective, all maximised, then w_NAME for each variable. */
#pragma once

#include "tasks/evolve/problem.h"

#define WEIGHT_PREFIX "w_"
/* An objective that is better when lower is negated, and named minus_NAME. */
#define NEGATED_PREFIX "minus_"

typedef struct {
    char **objective_names, **variable_names; /* column names */
    Population *solutions;                    /* with decoded variable values as genes */
    /* For the front of a search, whose variables can be text: each gene is an index into this. Else NULL. */
    GPtrArray *variable_texts;
} Front;

/* If no column name starts with w_, the first `objective_count` columns are objectives, or all columns if it
 * is 0. */
Front *front_read(const char *path, size_t objective_count, GError **err);
void front_free(Front *front);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Front, front_free)

/* Writes the solutions from `first` up to `end`. */
bool front_write(const Front *front, size_t first, size_t end, const char *path, GError **err);
/* Returns the index of the objective `name`, or -1 with an error. */
int front_find_objective(const Front *front, const char *name, GError **err);
