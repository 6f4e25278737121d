/* AGE-MOEA (Panichella, 2019): distances use the p-norm whose unit sphere best fits the front. */
#include "tasks/evolve/algorithm.h"
#include "tasks/evolve/normalization.h"

#include <math.h>
#include <string.h>

typedef struct {
    size_t count, dimension_count;
    double *points;
    bool *is_selected;
    double p;
} FrontGeometry;

static const double origin[MAX_OBJECTIVES];

static double compute_distance(const FrontGeometry *geometry, const double *a, const double *b)
{
    double sum = 0;
    for (size_t k = 0; k < geometry->dimension_count; k++)
        sum += pow(fabs(a[k] - b[k]), geometry->p);
    return pow(sum, 1 / geometry->p);
}

/* Returns the index of the nearest unselected solution, or `count` if all are selected. */
static size_t find_nearest_to_line(const FrontGeometry *geometry, const double *direction)
{
    size_t nearest = geometry->count;
    double min_distance = INFINITY;
    for (size_t i = 0; i < geometry->count; i++) {
        double distance = compute_squared_line_distance(geometry->points + i * geometry->dimension_count,
                                                        direction, geometry->dimension_count);
        if (!geometry->is_selected[i] && distance < min_distance) {
            min_distance = distance;
            nearest = i;
        }
    }
    return nearest;
}

/* Selects the solution nearest to each axis, and fits `scale` and the exponent p. */
static void fit_geometry(FrontGeometry *geometry, ObjectiveScale *scale, const Population *pool,
                         const uint32_t *members)
{
    double extreme_points[MAX_OBJECTIVES * MAX_OBJECTIVES], diagonal[MAX_OBJECTIVES], mean = 0;
    for (size_t k = 0; k < geometry->dimension_count; k++) {
        double axis[MAX_OBJECTIVES] = {0};
        axis[k] = diagonal[k] = 1;
        size_t extreme_index = find_nearest_to_line(geometry, axis);
        if (extreme_index == geometry->count)
            return;
        geometry->is_selected[extreme_index] = true;
        memcpy(extreme_points + k * geometry->dimension_count,
               population_get_values(pool, members[extreme_index]),
               geometry->dimension_count * sizeof(double));
    }
    if (objective_scale_fit_hyperplane(scale, extreme_points))
        for (size_t i = 0; i < geometry->count; i++)
            objective_scale_normalize_point(scale, population_get_values(pool, members[i]),
                                            geometry->points + i * geometry->dimension_count);
    size_t centre = find_nearest_to_line(geometry, diagonal);
    for (size_t k = 0; centre < geometry->count && k < geometry->dimension_count; k++)
        mean += geometry->points[centre * geometry->dimension_count + k] / (double)geometry->dimension_count;
    double p = log((double)geometry->dimension_count) / -log(mean);
    geometry->p = p > 0.1 ? fmin(p, 20) : 1;
}

typedef struct {
    double nearest, second; /* distances to selected solutions */
    double ideal_distance;  /* from the ideal point */
} CrowdingDistances;

static void update_crowding(const FrontGeometry *geometry, size_t selected_index, CrowdingDistances *crowding)
{
    const double *from = geometry->points + selected_index * geometry->dimension_count;
    for (size_t i = 0; i < geometry->count; i++) {
        const double *to = geometry->points + i * geometry->dimension_count;
        /* A p-norm is at least its largest component, which avoids most calls of pow(). */
        bool is_far = geometry->is_selected[i];
        for (size_t k = 0; k < geometry->dimension_count; k++)
            is_far |= fabs(from[k] - to[k]) >= crowding[i].second;
        if (is_far)
            continue;
        double distance = compute_distance(geometry, from, to);
        crowding[i].second = fmin(crowding[i].second, fmax(crowding[i].nearest, distance));
        crowding[i].nearest = fmin(crowding[i].nearest, distance);
    }
}

/* Greedily selects the solution with the greatest ratio of crowding distance to distance from the ideal
 * point. */
static void score_first_front(FrontGeometry *geometry, const uint32_t *members, double *fitness)
{
    g_autofree CrowdingDistances *crowding = g_new0(CrowdingDistances, geometry->count);
    for (size_t i = 0; i < geometry->count; i++)
        crowding[i] = (CrowdingDistances){
            INFINITY, INFINITY,
            fmax(compute_distance(geometry, geometry->points + i * geometry->dimension_count, origin), 1e-8)};
    for (size_t i = 0; i < geometry->count; i++)
        if (geometry->is_selected[i])
            update_crowding(geometry, i, crowding);
    for (;;) {
        size_t best = geometry->count;
        double max_score = -1;
        for (size_t i = 0; i < geometry->count; i++) {
            double score = (crowding[i].nearest + crowding[i].second) / crowding[i].ideal_distance;
            if (!geometry->is_selected[i] && score > max_score) {
                max_score = score;
                best = i;
            }
        }
        if (best == geometry->count)
            return;
        fitness[members[best]] = compute_ranked_fitness(0, max_score);
        geometry->is_selected[best] = true;
        update_crowding(geometry, best, crowding);
    }
}

/* Scores by proximity to the ideal point. Proximity alone converges to one end of a concave front, so the
 * extreme solutions of each front rank first. */
static void score_later_front(const FrontGeometry *geometry, const ObjectiveScale *scale,
                              const Buckets *fronts, size_t front, const SurvivorSelection *selection)
{
    const uint32_t *members = fronts->indexes + fronts->start[front];
    size_t count = fronts->start[front + 1] - fronts->start[front];
    g_autofree double *points = objective_scale_normalize_points(scale, selection->pool, members, count);
    for (size_t i = 0; i < count; i++)
        selection->fitness[members[i]] = compute_ranked_fitness(
            front, 1 / compute_distance(geometry, points + i * geometry->dimension_count, origin));
    for (size_t k = 0; k < geometry->dimension_count; k++)
        selection->fitness[population_find_best(selection->pool, members, count, k)] =
            compute_ranked_fitness(front, INFINITY);
}

static void select_survivors(void *state G_GNUC_UNUSED, const SurvivorSelection *selection)
{
    const Population *pool = selection->pool;
    size_t count = 0;
    g_auto(Buckets) fronts = pareto_sort_fronts(pool, &count);
    ObjectiveScale scale = objective_scale_from_population(pool, fronts.indexes, fronts.start[1]);
    g_autofree double *points =
        objective_scale_normalize_points(&scale, pool, fronts.indexes, fronts.start[1]);
    g_autofree bool *is_selected = g_new0(bool, fronts.start[1]);
    FrontGeometry geometry = {fronts.start[1], pool->objective_count, points, is_selected, 1};
    fit_geometry(&geometry, &scale, pool, fronts.indexes);
    score_first_front(&geometry, fronts.indexes, selection->fitness);
    /* The first front may be nearly degenerate, so later fronts are normalized over the complete pool. */
    scale = objective_scale_from_population(pool, NULL, pool->count);
    for (size_t front = 1; front < count; front++)
        score_later_front(&geometry, &scale, &fronts, front, selection);
    select_survivors_by_fitness(selection);
}

const Algorithm algorithm_age_moea = {
    {"age-moea", "AGE-MOEA: by front, then by crowding in a norm fitted to the front", NULL},
    .select_survivors = select_survivors};
