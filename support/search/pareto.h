/* pareto.h: Pareto dominance, non-dominated sorting and quality indicators. */
#pragma once

#include "support/counting_sort.h"
#include "support/search/population.h"

/* True if `a` is at least as good as `b` in every objective. */
static inline bool pareto_weakly_dominates(const double *a, const double *b, size_t objective_count)
{
    for (size_t k = 0; k < objective_count; k++)
        if (a[k] < b[k])
            return false;
    return true;
}

static inline bool pareto_dominates(const Population *population, size_t a, size_t b)
{
    return pareto_weakly_dominates(population_get_values(population, a), population_get_values(population, b),
                                   population->objective_count) &&
           !pareto_weakly_dominates(population_get_values(population, b),
                                    population_get_values(population, a), population->objective_count);
}

/* Front f is members[start[f]] up to members[start[f + 1]]; front 0 is non-dominated. Among solutions with
 * equal values the highest index dominates, so duplicates do not fill a front and a search can cross a
 * plateau. */
Buckets pareto_sort_fronts(const Population *population, size_t *front_count);
/* Returns the first front, sorted by descending first objective. */
Population *pareto_extract_front(const Population *population);

/* Returns a fitness that orders by ascending `front`, then by descending `score`, which is in [0, infinity].
 */
static inline double compute_ranked_fitness(size_t front, double score)
{
    return -(double)front - 0.5 / (1 + score);
}

/* Sets each solution's ranked `fitness`, with its crowding distance as the score (Deb et al., 2002). */
void pareto_compute_crowded_fitness(const Population *population, double *fitness);

/* The volume that the solutions dominate above `reference`. */
double pareto_compute_hypervolume(const Population *population, const double *reference);
/* Returns the mean IGD+ distance from each of `targets` to `approximation` (Ishibuchi et al., 2015). */
double pareto_compute_igd_plus(const Population *approximation, const Population *targets);

/* Returns the indexes of `values`, which are `stride` apart, in stable descending order of value. */
uint32_t *sort_indexes_descending(const double *values, size_t stride, size_t count);
