#include "support/search/population.h"

#include <math.h>
#include <string.h>

Population *population_new(size_t capacity, size_t variable_count, size_t objective_count)
{
    Population *population = g_new(Population, 1);
    *population =
        (Population){0, variable_count, objective_count, g_new0(double, capacity *variable_count + 1),
                     g_new0(double, capacity *objective_count + 1)};
    return population;
}

void population_free(Population *population)
{
    if (!population)
        return;
    g_free(population->genes);
    g_free(population->values);
    g_free(population);
}

void population_append(Population *to, const Population *from, size_t member)
{
    memcpy(population_get_genes(to, to->count), population_get_genes(from, member),
           to->variable_count * sizeof(double));
    memcpy(population_get_values(to, to->count), population_get_values(from, member),
           to->objective_count * sizeof(double));
    to->count++;
}

void population_remove(Population *population, size_t member)
{
    size_t moved_count = --population->count - member;
    memmove(population_get_genes(population, member), population_get_genes(population, member + 1),
            moved_count * population->variable_count * sizeof(double));
    memmove(population_get_values(population, member), population_get_values(population, member + 1),
            moved_count * population->objective_count * sizeof(double));
}

void population_compute_range(const Population *population, const uint32_t *members, size_t count,
                              double *best, double *worst)
{
    for (size_t k = 0; k < population->objective_count; k++) {
        best[k] = -INFINITY;
        worst[k] = INFINITY;
        for (size_t i = 0; i < count; i++) {
            double value = population_get_values(population, members ? members[i] : i)[k];
            best[k] = MAX(best[k], value);
            worst[k] = MIN(worst[k], value);
        }
    }
}

size_t population_find_best(const Population *population, const uint32_t *members, size_t count,
                            size_t objective)
{
    size_t best_index = members ? members[0] : 0;
    for (size_t i = 1; i < count; i++) {
        size_t member = members ? members[i] : i;
        if (population_get_values(population, member)[objective] >
            population_get_values(population, best_index)[objective])
            best_index = member;
    }
    return best_index;
}
