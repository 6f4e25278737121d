#include "tasks/evolve/algorithms/decomposition.h"

#include "tasks/evolve/normalization.h"

#include <math.h>
#include <string.h>

#define LOCAL_MATING_PROBABILITY 0.9

typedef struct {
    size_t size, objective_count, neighbour_count, max_replacements;
    Scalarisation *cost;
    double *directions;
    uint32_t *neighbours; /* `neighbour_count` per subproblem, nearest first */
    double ideal[MAX_OBJECTIVES];
} Decomposition;

const CrossoverDefaults decomposition_crossover_defaults = {.rate = 1, .eta = 20};

const ParamSpec decomposition_params[] = {
    {.name = "neighbours",
     .type = PARAM_INT,
     .default_value = "20",
     .min = 2,
     .max = 1000,
     .help = "how many nearby subproblems share parents and children"},
    {0},
};

void *decomposition_new(const Settings *settings, size_t size, size_t objective_count, Scalarisation *cost,
                        size_t max_replacements)
{
    size_t neighbour_count = MIN(size, (size_t)settings_get_int(settings, "neighbours"));
    Decomposition *state = g_new(Decomposition, 1);
    *state = (Decomposition){size,
                             objective_count,
                             neighbour_count,
                             max_replacements,
                             cost,
                             generate_reference_directions(size, objective_count),
                             g_new(uint32_t, size * neighbour_count),
                             {0}};
    g_autofree double *similarity = g_new(double, size);
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < size; j++)
            similarity[j] =
                -compute_squared_distance(state->directions + i * objective_count,
                                          state->directions + j * objective_count, objective_count);
        g_autofree uint32_t *order = sort_indexes_descending(similarity, 1, size);
        memcpy(state->neighbours + i * neighbour_count, order, neighbour_count * sizeof *order);
    }
    return state;
}

void decomposition_free(void *data)
{
    Decomposition *state = data;
    g_free(state->directions);
    g_free(state->neighbours);
    g_free(state);
}

void decomposition_select_parents(void *data, size_t child, Rng *rng, size_t parents[2])
{
    const Decomposition *state = data;
    bool is_local = rng_next_uniform(rng) < LOCAL_MATING_PROBABILITY;
    parents[0] = child;
    parents[1] = is_local ? state->neighbours[child * state->neighbour_count + 1 +
                                              rng_next_bounded(rng, state->neighbour_count - 1)]
                          : rng_next_bounded(rng, state->size);
}

static double compute_subproblem_cost(const Decomposition *state, size_t subproblem, const double *points,
                                      size_t member)
{
    return state->cost(points + member * state->objective_count,
                       state->directions + subproblem * state->objective_count, state->objective_count);
}

/* Assigns the best unassigned solution to each subproblem, in random order. */
static void assign_initial_solutions(const Decomposition *state, const SurvivorSelection *selection,
                                     const double *points)
{
    g_autofree uint32_t *subproblem_order = g_new(uint32_t, state->size);
    g_autofree uint32_t *unassigned = g_new(uint32_t, state->size);
    for (uint32_t i = 0; i < state->size; i++)
        subproblem_order[i] = unassigned[i] = i;
    rng_shuffle(selection->rng, subproblem_order, state->size);
    for (size_t count = state->size; count > 0; count--) {
        size_t subproblem = subproblem_order[count - 1], best = 0;
        for (size_t i = 1; i < count; i++)
            if (compute_subproblem_cost(state, subproblem, points, unassigned[i]) <
                compute_subproblem_cost(state, subproblem, points, unassigned[best]))
                best = i;
        selection->survivors[subproblem] = unassigned[best];
        unassigned[best] = unassigned[count - 1];
    }
}

/* Returns the subproblem whose cost `child` reduces by the greatest fraction, which may be far from
 * `parent_subproblem`. */
static size_t find_best_subproblem(const Decomposition *state, const double *points,
                                   const double *current_costs, uint32_t child, size_t parent_subproblem)
{
    size_t best_subproblem = parent_subproblem;
    double min_ratio = 1;
    for (size_t i = 0; i < state->size; i++) {
        double cost = compute_subproblem_cost(state, i, points, child);
        if (cost < min_ratio * current_costs[i]) {
            min_ratio = cost / current_costs[i];
            best_subproblem = i;
        }
    }
    return best_subproblem;
}

/* Each child replaces the worse solutions in the neighbourhood of its best subproblem. */
static void replace_neighbours(const Decomposition *state, const SurvivorSelection *selection,
                               const double *points)
{
    g_autofree double *current_costs = g_new(double, state->size);
    for (uint32_t i = 0; i < state->size; i++) {
        selection->survivors[i] = i;
        current_costs[i] = compute_subproblem_cost(state, i, points, i);
    }
    for (uint32_t child = (uint32_t)selection->parent_count; child < selection->pool->count; child++) {
        size_t best_subproblem =
            find_best_subproblem(state, points, current_costs, child, child - selection->parent_count);
        const uint32_t *neighbours = state->neighbours + best_subproblem * state->neighbour_count;
        for (size_t i = 0, replaced_count = 0;
             i < state->neighbour_count && replaced_count < state->max_replacements; i++) {
            double cost = compute_subproblem_cost(state, neighbours[i], points, child);
            if (cost <= current_costs[neighbours[i]]) {
                selection->survivors[neighbours[i]] = child;
                current_costs[neighbours[i]] = cost;
                replaced_count++;
            }
        }
    }
}

void decomposition_select_survivors(void *data, const SurvivorSelection *selection)
{
    Decomposition *state = data;
    const Population *pool = selection->pool;
    double best[MAX_OBJECTIVES], worst[MAX_OBJECTIVES];
    population_compute_range(pool, NULL, pool->count, best, worst);
    ObjectiveScale scale = objective_scale_from_population(pool, NULL, state->size);
    for (size_t k = 0; k < pool->objective_count; k++) {
        state->ideal[k] = selection->parent_count ? fmax(state->ideal[k], best[k]) : best[k];
        scale.span[k] += state->ideal[k] - scale.ideal[k];
        scale.ideal[k] = state->ideal[k];
    }
    g_autofree double *points = objective_scale_normalize_points(&scale, pool, NULL, pool->count);
    if (selection->parent_count)
        replace_neighbours(state, selection, points);
    else
        assign_initial_solutions(state, selection, points);
}
