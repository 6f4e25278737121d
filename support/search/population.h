/* population.h: solutions and their objective values. Every gene is in [0, 1], and every objective is
 * maximised. */
#pragma once

#include "support/error.h"

#include <stdint.h>

enum { MAX_OBJECTIVES = 5 };

typedef struct {
    size_t count, variable_count, objective_count;
    double *genes;  /* `variable_count` per solution */
    double *values; /* `objective_count` per solution */
} Population;

/* Returns an empty population that can store `capacity` solutions. */
Population *population_new(size_t capacity, size_t variable_count, size_t objective_count);
void population_free(Population *population);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Population, population_free)

void population_append(Population *to, const Population *from, size_t member);
/* The others keep their order. */
void population_remove(Population *population, size_t member);

static inline double *population_get_genes(const Population *population, size_t member)
{
    return population->genes + member * population->variable_count;
}

static inline double *population_get_values(const Population *population, size_t member)
{
    return population->values + member * population->objective_count;
}

/* Computes each objective's maximum and minimum over `members`, or over all solutions if `members` is NULL.
 */
void population_compute_range(const Population *population, const uint32_t *members, size_t count,
                              double *best, double *worst);
/* Returns the first of `members` with the maximum value of `objective`. */
size_t population_find_best(const Population *population, const uint32_t *members, size_t count,
                            size_t objective);
