/* The basic genetic algorithm, for one objective (Holland, 1975; Goldberg, 1989). */
#include "tasks/evolve/algorithms/genetic.h"

#include <math.h>

typedef struct {
    size_t size, elite_count, tournament_size; /* tournament size 0: roulette selection */
    double *fitness;
    double *cumulative_fitness; /* prefix sums of the selection weights */
} GeneticState;

static const ParamSpec tournament_params[] = {
    {.name = "tournament_size",
     .type = PARAM_INT,
     .default_value = "2",
     .min = 1,
     .max = MAX_POPULATION,
     .help = "number of solutions in a tournament"},
    {0},
};

static const Variant tournament = {"tournament", "the fittest of a few drawn at random", tournament_params};
static const Variant roulette = {
    "roulette", "random, in proportion to fitness; if any is negative, to fitness above the worst", NULL};

const ParamSpec genetic_params[] = {
    {.name = "selection",
     .type = PARAM_CHOICE,
     .default_value = "tournament",
     .variants = (const Variant *const[]){&tournament, &roulette, NULL},
     .help = "how a parent is chosen"},
    {.name = "elite",
     .type = PARAM_INT,
     .default_value = "1",
     .max = MAX_POPULATION,
     .help = "number of best parents that replace the worst children"},
    {0},
};

static void *create_state(const Settings *settings, size_t size, size_t objective_count G_GNUC_UNUSED)
{
    GeneticState *state = g_new(GeneticState, 1);
    *state = (GeneticState){size, (size_t)settings_get_int(settings, "elite"),
                            settings_has_value(settings, "tournament_size")
                                ? (size_t)settings_get_int(settings, "tournament_size")
                                : 0,
                            g_new0(double, size), g_new0(double, size)};
    return state;
}

static void free_state(void *data)
{
    GeneticState *state = data;
    g_free(state->fitness);
    g_free(state->cumulative_fitness);
    g_free(state);
}

static size_t select_by_roulette(const GeneticState *state, Rng *rng)
{
    double threshold = rng_next_uniform(rng) * state->cumulative_fitness[state->size - 1];
    size_t low = 0, high = state->size - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (state->cumulative_fitness[middle] > threshold)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static size_t select_parent(const GeneticState *state, Rng *rng)
{
    if (state->tournament_size == 0 && state->cumulative_fitness[state->size - 1] > 0)
        return select_by_roulette(state, rng);
    size_t best = rng_next_bounded(rng, state->size);
    for (size_t i = 1; i < state->tournament_size; i++) {
        size_t candidate = rng_next_bounded(rng, state->size);
        best = state->fitness[candidate] > state->fitness[best] ? candidate : best;
    }
    return best;
}

static void select_parents(void *data, size_t child G_GNUC_UNUSED, Rng *rng, size_t parents[2])
{
    parents[0] = select_parent(data, rng);
    parents[1] = select_parent(data, rng);
}

static void select_survivors(void *data, const SurvivorSelection *selection)
{
    GeneticState *state = data;
    const double *fitness = selection->pool->values;
    size_t parent_count = selection->parent_count, child_count = selection->pool->count - parent_count;
    /* The last generation of an evaluation budget may have fewer children than the population size. */
    size_t retained_count = parent_count ? MAX(state->elite_count, state->size - child_count) : 0;
    g_autofree uint32_t *best_parents = sort_indexes_descending(fitness, 1, parent_count);
    g_autofree uint32_t *best_children = sort_indexes_descending(fitness + parent_count, 1, child_count);
    double min_fitness = 0, sum = 0;
    for (size_t i = 0; i < state->size; i++) {
        selection->survivors[i] =
            i < retained_count ? best_parents[i] : (uint32_t)parent_count + best_children[i - retained_count];
        state->fitness[i] = fitness[selection->survivors[i]];
        min_fitness = fmin(min_fitness, state->fitness[i]);
    }
    for (size_t i = 0; i < state->size; i++)
        state->cumulative_fitness[i] = sum += state->fitness[i] - min_fitness;
}

const Algorithm algorithm_genetic = {.allows_duplicates = true,
                                     .create_state = create_state,
                                     .free_state = free_state,
                                     .select_parents = select_parents,
                                     .select_survivors = select_survivors};
