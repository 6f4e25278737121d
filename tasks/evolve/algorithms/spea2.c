/* SPEA2 (Zitzler, Laumanns and Thiele, 2001), with an archive of the population's size. */
#include "tasks/evolve/algorithm.h"
#include "tasks/evolve/normalization.h"

#include <math.h>

/* For each solution, the sum over those that dominate it of the number that they dominate. */
static double *compute_raw_fitness(const Population *pool)
{
    double *raw = g_new0(double, pool->count);
    g_autofree uint32_t *dominated = g_new(uint32_t, pool->count);
    for (size_t a = 0; a < pool->count; a++) {
        size_t strength = 0;
        for (uint32_t b = 0; b < pool->count; b++)
            if (pareto_dominates(pool, a, b))
                dominated[strength++] = b;
        for (size_t i = 0; i < strength; i++)
            raw[dominated[i]] += (double)strength;
    }
    return raw;
}

typedef struct {
    size_t count, dimension_count;
    const double *points;
    bool *is_retained;
} Archive;

/* Computes the squared distances from `member` to its `neighbour_count` nearest retained solutions, in
 * ascending order. */
static void find_nearest_distances(const Archive *archive, size_t member, double *nearest,
                                   size_t neighbour_count)
{
    for (size_t k = 0; k < neighbour_count; k++)
        nearest[k] = INFINITY;
    for (size_t other = 0; other < archive->count; other++) {
        if (other == member || !archive->is_retained[other])
            continue;
        double distance = compute_squared_distance(archive->points + member * archive->dimension_count,
                                                   archive->points + other * archive->dimension_count,
                                                   archive->dimension_count);
        if (distance >= nearest[neighbour_count - 1])
            continue;
        size_t index = neighbour_count - 1;
        for (; index > 0 && nearest[index - 1] > distance; index--)
            nearest[index] = nearest[index - 1];
        nearest[index] = distance;
    }
}

/* Removes the solution with the smallest nearest-neighbour distance, breaking ties by the second nearest,
 * until `size` solutions remain. */
static void truncate_archive(const Archive *archive, size_t remaining_count, size_t size)
{
    g_autofree double *distances = g_new0(double, 2 * archive->count);
    for (size_t i = 0; i < archive->count; i++)
        if (archive->is_retained[i])
            find_nearest_distances(archive, i, distances + 2 * i, 2);
    for (; remaining_count > size; remaining_count--) {
        size_t removed_index = archive->count;
        for (size_t i = 0; i < archive->count; i++)
            if (archive->is_retained[i] &&
                (removed_index == archive->count || distances[2 * i] < distances[2 * removed_index] ||
                 (distances[2 * i] == distances[2 * removed_index] &&
                  distances[2 * i + 1] < distances[2 * removed_index + 1])))
                removed_index = i;
        archive->is_retained[removed_index] = false;
        const double *removed_point = archive->points + removed_index * archive->dimension_count;
        for (size_t i = 0; i < archive->count; i++)
            if (archive->is_retained[i] &&
                compute_squared_distance(archive->points + i * archive->dimension_count, removed_point,
                                         archive->dimension_count) <= distances[2 * i + 1])
                find_nearest_distances(archive, i, distances + 2 * i, 2);
    }
}

static void select_survivors(void *state G_GNUC_UNUSED, const SurvivorSelection *selection)
{
    const Population *pool = selection->pool;
    g_autofree double *raw = compute_raw_fitness(pool);
    g_autofree uint32_t *front = g_new(uint32_t, pool->count);
    g_autofree bool *is_retained = g_new0(bool, pool->count + 1);
    size_t nondominated_count = 0, neighbour = (size_t)sqrt((double)pool->count);
    for (uint32_t i = 0; i < pool->count; i++) {
        is_retained[i] = true;
        if (raw[i] == 0)
            front[nondominated_count++] = i;
    }
    ObjectiveScale scale = objective_scale_from_population(pool, front, nondominated_count);
    g_autofree double *points = objective_scale_normalize_points(&scale, pool, NULL, pool->count);
    g_autofree double *nearest = g_new0(double, neighbour);
    Archive archive = {pool->count, pool->objective_count, points, is_retained};
    for (size_t i = 0; i < pool->count; i++) {
        find_nearest_distances(&archive, i, nearest, neighbour);
        selection->fitness[i] = -raw[i] - 1 / (sqrt(nearest[neighbour - 1]) + 2);
    }
    if (nondominated_count > selection->size) {
        for (size_t i = 0; i < pool->count; i++)
            is_retained[i] = raw[i] == 0;
        truncate_archive(&archive, nondominated_count, selection->size);
        for (size_t i = 0; i < pool->count; i++)
            selection->fitness[i] = is_retained[i] ? selection->fitness[i] : -INFINITY;
    }
    select_survivors_by_fitness(selection);
}

const Algorithm algorithm_spea2 = {
    {"spea2", "SPEA2: by the strength of a solution's dominators, then by density", NULL},
    .select_survivors = select_survivors};
