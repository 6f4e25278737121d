/* NSGA-III (Deb and Jain, 2014), keeping its extreme points between generations (Blank, Deb and Roy, 2019).
 */
#include "tasks/evolve/algorithm.h"
#include "tasks/evolve/normalization.h"

#include <math.h>
#include <string.h>

typedef struct {
    double *directions; /* one for each survivor */
    double ideal[MAX_OBJECTIVES];
    double extreme_points[MAX_OBJECTIVES * MAX_OBJECTIVES];
} Nsga3State;

static void *create_state(const Settings *settings G_GNUC_UNUSED, size_t size, size_t objective_count)
{
    Nsga3State *state = g_new0(Nsga3State, 1);
    state->directions = generate_reference_directions(size, objective_count);
    return state;
}

static void free_state(void *data)
{
    Nsga3State *state = data;
    g_free(state->directions);
    g_free(state);
}

/* The achievement scalarising function: minimal for the solution on `axis` that is nearest to the ideal
 * point. */
static double compute_achievement(const ObjectiveScale *scale, const double *values, size_t axis)
{
    double point[MAX_OBJECTIVES], max_term = 0;
    objective_scale_normalize_point(scale, values, point);
    for (size_t k = 0; k < scale->objective_count; k++)
        max_term = fmax(max_term, k == axis ? point[k] : point[k] < 1e-3 ? 0 : 1e6 * point[k]);
    return max_term;
}

static ObjectiveScale compute_objective_scale(Nsga3State *state, const SurvivorSelection *selection,
                                              const Buckets *fronts)
{
    const Population *pool = selection->pool;
    size_t dimension_count = pool->objective_count;
    ObjectiveScale scale = objective_scale_from_population(pool, fronts->indexes, fronts->start[1]),
                   pool_scale = objective_scale_from_population(pool, NULL, pool->count);
    for (size_t k = 0; k < dimension_count; k++) {
        double best = selection->parent_count ? fmax(state->ideal[k], scale.ideal[k]) : scale.ideal[k];
        scale.span[k] += best - scale.ideal[k];
        pool_scale.span[k] += best - scale.ideal[k];
        scale.ideal[k] = state->ideal[k] = best;
    }
    for (size_t k = 0; k < dimension_count; k++) {
        double *extreme_point = state->extreme_points + k * dimension_count;
        for (size_t i = 0; i < fronts->start[1]; i++) {
            const double *values = population_get_values(pool, fronts->indexes[i]);
            if ((i == 0 && !selection->parent_count) ||
                compute_achievement(&scale, values, k) < compute_achievement(&scale, extreme_point, k))
                memcpy(extreme_point, values, dimension_count * sizeof *extreme_point);
        }
    }
    objective_scale_fit_hyperplane(&scale, state->extreme_points);
    for (size_t k = 0; k < dimension_count; k++)
        scale.span[k] = fmin(scale.span[k], pool_scale.span[k]);
    return scale;
}

static uint32_t find_nearest_direction(const Nsga3State *state, size_t count, const double *point,
                                       size_t dimension_count, double *distance)
{
    uint32_t nearest = 0;
    *distance = INFINITY;
    for (uint32_t i = 0; i < count; i++) {
        double square =
            compute_squared_line_distance(point, state->directions + i * dimension_count, dimension_count);
        if (square < *distance) {
            *distance = square;
            nearest = i;
        }
    }
    return nearest;
}

/* Niching selects from the last front in rounds, always for the direction with the fewest survivors: the
 * nearest solution if the niche is empty, otherwise a random one. The round of each solution is therefore
 * computed directly, and sorting by fitness completes the selection. */
static void assign_niche_fitness(const SurvivorSelection *selection, const uint32_t *members,
                                 const uint32_t *niche, const double *distance, size_t accepted_count,
                                 size_t count)
{
    g_autofree uint32_t *niche_counts = g_new0(uint32_t, selection->size);
    g_autofree uint32_t *nearest = g_new0(uint32_t, selection->size);
    g_autofree uint32_t *queue = g_new0(uint32_t, count);
    for (size_t i = 0; i < accepted_count; i++)
        niche_counts[niche[i]]++;
    for (size_t i = accepted_count; i < count; i++)
        nearest[niche[i]] = queue[i] = (uint32_t)i;
    for (size_t i = accepted_count; i < count; i++)
        if (distance[i] < distance[nearest[niche[i]]])
            nearest[niche[i]] = (uint32_t)i;
    g_autofree bool *is_niche_first = g_new0(bool, count);
    for (size_t i = accepted_count; i < count; i++) {
        is_niche_first[i] = nearest[niche[i]] == i && niche_counts[niche[i]] == 0;
        niche_counts[niche[i]] += is_niche_first[i];
    }
    rng_shuffle(selection->rng, queue + accepted_count, count - accepted_count);
    for (size_t next = accepted_count; next < count; next++) {
        uint32_t i = queue[next], niche_rank = is_niche_first[i] ? 0 : niche_counts[niche[i]]++;
        selection->fitness[members[i]] = -1.0 - niche_rank - rng_next_uniform(selection->rng);
    }
}

static void select_survivors(void *data, const SurvivorSelection *selection)
{
    const Population *pool = selection->pool;
    size_t front_count = 0, last = 0;
    g_auto(Buckets) fronts = pareto_sort_fronts(pool, &front_count);
    ObjectiveScale scale = compute_objective_scale(data, selection, &fronts);
    while (fronts.start[last + 1] < selection->size)
        last++;
    size_t count = fronts.start[last + 1];
    g_autofree double *points = objective_scale_normalize_points(&scale, pool, fronts.indexes, count);
    g_autofree uint32_t *niche = g_new0(uint32_t, count);
    g_autofree double *distance = g_new0(double, count);
    for (size_t i = 0; i < count; i++)
        niche[i] = find_nearest_direction(data, selection->size, points + i * pool->objective_count,
                                          pool->objective_count, &distance[i]);
    for (size_t i = count; i < pool->count; i++)
        selection->fitness[fronts.indexes[i]] = -INFINITY;
    assign_niche_fitness(selection, fronts.indexes, niche, distance, fronts.start[last], count);
    select_survivors_by_fitness(selection);
    /* NSGA-III selects parents uniformly at random. */
    memset(selection->fitness, 0, pool->count * sizeof *selection->fitness);
}

const Algorithm algorithm_nsga3 = {
    {"nsga3", "NSGA-III: by front, then evenly among fixed directions; for three or more objectives", NULL},
    .crossover_defaults = &(const CrossoverDefaults){.rate = 1, .eta = 30},
    .create_state = create_state,
    .free_state = free_state,
    .select_survivors = select_survivors};
