#include "support/search/pareto.h"

#include <math.h>
#include <string.h>

typedef struct {
    const double *values;
    size_t stride, key_count;
    int tie_order; /* 1 for ascending index, -1 for descending */
} Ordering;

static int compare_indexes(const void *a, const void *b, void *data)
{
    const Ordering *ordering = data;
    size_t i = *(const uint32_t *)a, j = *(const uint32_t *)b;
    const double *x = ordering->values + i * ordering->stride, *y = ordering->values + j * ordering->stride;
    for (size_t k = 0; k < ordering->key_count; k++)
        if (x[k] != y[k])
            return x[k] > y[k] ? -1 : 1;
    return ordering->tie_order * ((i > j) - (i < j));
}

static uint32_t *sort_indexes(Ordering ordering, size_t count)
{
    uint32_t *order = g_new(uint32_t, count + 1);
    for (size_t i = 0; i < count; i++)
        order[i] = (uint32_t)i;
    qsort_r(order, count, sizeof *order, compare_indexes, &ordering);
    return order;
}

uint32_t *sort_indexes_descending(const double *values, size_t stride, size_t count)
{
    return sort_indexes((Ordering){values, stride, 1, 1}, count);
}

/* In this order a solution can be dominated only by one before it. */
static uint32_t *sort_lexicographically(const Population *population)
{
    size_t objective_count = population->objective_count;
    return sort_indexes((Ordering){population->values, objective_count, objective_count, -1},
                        population->count);
}

#define END_OF_FRONT UINT32_MAX

/* With two objectives, a front's latest member is its best in the second, so only that member is compared. */
static bool is_dominated_by_front(const Population *population, uint32_t latest, const uint32_t *previous,
                                  uint32_t member)
{
    for (uint32_t other = latest; other != END_OF_FRONT; other = previous[other]) {
        if (pareto_weakly_dominates(population_get_values(population, other),
                                    population_get_values(population, member), population->objective_count))
            return true;
        if (population->objective_count <= 2)
            break;
    }
    return false;
}

/* Efficient non-dominated sort with binary search (Zhang et al., 2015). */
static uint32_t *compute_ranks(const Population *population, const uint32_t *order, size_t *front_count)
{
    uint32_t *rank = g_new(uint32_t, population->count);
    g_autofree uint32_t *latest = g_new0(uint32_t, population->count);
    g_autofree uint32_t *previous = g_new0(uint32_t, population->count);
    *front_count = 0;
    for (size_t i = 0; i < population->count; i++) {
        size_t low = 0, high = *front_count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (is_dominated_by_front(population, latest[middle], previous, order[i]))
                low = middle + 1;
            else
                high = middle;
        }
        previous[order[i]] = low < *front_count ? latest[low] : END_OF_FRONT;
        latest[low] = order[i];
        rank[order[i]] = (uint32_t)low;
        *front_count = MAX(*front_count, low + 1);
    }
    return rank;
}

Buckets pareto_sort_fronts(const Population *population, size_t *front_count)
{
    g_autofree uint32_t *order = sort_lexicographically(population);
    g_autofree uint32_t *rank = compute_ranks(population, order, front_count);
    return counting_sort_build_buckets(rank, population->count, (uint32_t)*front_count);
}

Population *pareto_extract_front(const Population *population)
{
    size_t front_count = 0;
    g_autofree uint32_t *order = sort_lexicographically(population);
    g_autofree uint32_t *rank = compute_ranks(population, order, &front_count);
    Population *front =
        population_new(population->count, population->variable_count, population->objective_count);
    for (size_t i = 0; i < population->count; i++)
        if (rank[order[i]] == 0)
            population_append(front, population, order[i]);
    return front;
}

static double *compute_crowding_distances(const Population *pool, const uint32_t *members, size_t count)
{
    double best[MAX_OBJECTIVES], worst[MAX_OBJECTIVES], *crowding = g_new0(double, count);
    population_compute_range(pool, members, count, best, worst);
    g_autofree double *gaps = g_new0(double, count); /* from the best value, on a scale of 0 to 1 */
    for (size_t k = 0; k < pool->objective_count; k++) {
        if (!(best[k] > worst[k]))
            continue;
        for (size_t i = 0; i < count; i++)
            gaps[i] = (best[k] - population_get_values(pool, members[i])[k]) / (best[k] - worst[k]);
        g_autofree uint32_t *order = sort_indexes_descending(gaps, 1, count);
        crowding[order[0]] = crowding[order[count - 1]] = INFINITY;
        for (size_t i = 1; i + 1 < count; i++)
            crowding[order[i]] += gaps[order[i - 1]] - gaps[order[i + 1]];
    }
    return crowding;
}

void pareto_compute_crowded_fitness(const Population *population, double *fitness)
{
    size_t front_count = 0;
    g_auto(Buckets) fronts = pareto_sort_fronts(population, &front_count);
    for (size_t front = 0; front < front_count; front++) {
        const uint32_t *members = fronts.indexes + fronts.start[front];
        size_t size = fronts.start[front + 1] - fronts.start[front];
        g_autofree double *crowding = compute_crowding_distances(population, members, size);
        for (size_t i = 0; i < size; i++)
            fitness[members[i]] = compute_ranked_fitness(front, crowding[i]);
    }
}

typedef struct {
    double coordinates[MAX_OBJECTIVES];
} Corner;

/* Adds `corner` to `set`, which is non-dominated in the first `dimension_count` axes and sorted by descending
 * axis 0. Returns the new count. */
static size_t add_corner(Corner *set, size_t count, const Corner *corner, size_t dimension_count)
{
    size_t retained_count = 0;
    for (size_t i = 0; i < count; i++)
        if (pareto_weakly_dominates(set[i].coordinates, corner->coordinates, dimension_count))
            return count;
    for (size_t i = 0; i < count; i++)
        if (!pareto_weakly_dominates(corner->coordinates, set[i].coordinates, dimension_count))
            set[retained_count++] = set[i];
    size_t index = retained_count;
    for (; index > 0 && set[index - 1].coordinates[0] < corner->coordinates[0]; index--)
        set[index] = set[index - 1];
    set[index] = *corner;
    return retained_count + 1;
}

static int compare_corners(const void *a, const void *b, void *axis)
{
    double x = ((const Corner *)a)->coordinates[*(size_t *)axis],
           y = ((const Corner *)b)->coordinates[*(size_t *)axis];
    return (x < y) - (x > y);
}

/* Returns the volume of the union of boxes from the origin to `corners`, sorted by descending axis 0. Above
 * two dimensions, each box adds its height times the part of its base that no taller box covers (While,
 * Bradstreet and Barone, 2012). */
static double compute_union_volume(Corner *corners, size_t count, size_t dimension_count)
{
    double volume = 0, max_height = 0;
    if (dimension_count <= 2) {
        for (size_t i = 0; i < count; i++) {
            double height = dimension_count == 2 ? corners[i].coordinates[1] : 1;
            volume += corners[i].coordinates[0] * MAX(height - max_height, 0);
            max_height = MAX(max_height, height);
        }
        return volume;
    }
    size_t last = dimension_count - 1;
    qsort_r(corners, count, sizeof *corners, compare_corners, &last);
    g_autofree Corner *covered = g_new(Corner, count);
    for (size_t i = 0; i < count; i++) {
        size_t overlap_count = 0;
        for (size_t taller = 0; taller < i; taller++) {
            Corner shared = {{0}};
            for (size_t k = 0; k < last; k++)
                shared.coordinates[k] = MIN(corners[i].coordinates[k], corners[taller].coordinates[k]);
            overlap_count = add_corner(covered, overlap_count, &shared, last);
        }
        double base = 1;
        for (size_t k = 0; k < last; k++)
            base *= corners[i].coordinates[k];
        volume += corners[i].coordinates[last] * (base - compute_union_volume(covered, overlap_count, last));
    }
    return volume;
}

double pareto_compute_hypervolume(const Population *population, const double *reference)
{
    g_autofree uint32_t *order = sort_lexicographically(population);
    g_autofree Corner *corners = g_new0(Corner, population->count);
    size_t count = 0;
    for (size_t i = 0; i < population->count; i++) {
        const double *values = population_get_values(population, order[i]);
        for (size_t k = 0; k < population->objective_count; k++)
            corners[count].coordinates[k] = values[k] - reference[k];
        count += pareto_weakly_dominates(values, reference, population->objective_count);
    }
    return compute_union_volume(corners, count, population->objective_count);
}

double pareto_compute_igd_plus(const Population *approximation, const Population *targets)
{
    double sum = 0;
    for (size_t target = 0; target < targets->count; target++) {
        double nearest = INFINITY;
        for (size_t i = 0; i < approximation->count; i++) {
            double square = 0;
            for (size_t k = 0; k < approximation->objective_count; k++) {
                double difference = MAX(population_get_values(targets, target)[k] -
                                            population_get_values(approximation, i)[k],
                                        0);
                square += difference * difference;
            }
            nearest = MIN(nearest, square);
        }
        sum += sqrt(nearest);
    }
    return sum / (double)targets->count;
}
