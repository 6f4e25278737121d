#include "tasks/evolve/search.h"

#include "tasks/core/task.h"
#include "tasks/evolve/variation.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_GENERATIONS = 100, MAX_DUPLICATE_RETRIES = 20, MAX_GENES = 50 * 1000 * 1000 };

const ParamSpec search_params[] = {
    {.name = "population",
     .type = PARAM_INT,
     .default_value = "100",
     .min = 2,
     .max = MAX_POPULATION,
     .help = "solutions in each generation"},
    {.name = "generations",
     .type = PARAM_INT,
     .is_optional = true,
     .min = 1,
     .max = 1e9,
     .help = "stop after this many, counting the first; 100 if no other termination criterion is set"},
    {.name = "evaluations",
     .type = PARAM_INT,
     .is_optional = true,
     .min = 2,
     .max = 1e15,
     .help = "stop after this many solutions have been evaluated"},
    {.name = "seconds",
     .type = PARAM_REAL,
     .is_optional = true,
     .max = 1e9,
     .help = "stop after this long; the result then depends on the machine's speed"},
    {.name = "patience",
     .type = PARAM_INT,
     .is_optional = true,
     .min = 1,
     .max = 1e9,
     .help = "stop when this many generations in a row have gained no more than `tolerance`"},
    {.name = "tolerance",
     .type = PARAM_REAL,
     .default_value = "1e-5",
     .max = 1,
     .help = "the minimum improvement for `patience`, as a fraction of the best quality"},
    {.include = variation_params},
    PARAM_SEED,
    {0},
};

typedef struct {
    double generations, evaluations, seconds, patience, tolerance;
    gint64 start_time;
    double best; /* the quality at the last improvement above `tolerance` */
    size_t best_generation;
} TerminationCriteria;

static double get_limit(const Settings *settings, const char *name)
{
    return settings_has_value(settings, name) ? settings_get_double(settings, name) : INFINITY;
}

static TerminationCriteria read_termination_criteria(const Settings *settings)
{
    TerminationCriteria criteria = {get_limit(settings, "generations"),
                                    get_limit(settings, "evaluations"),
                                    get_limit(settings, "seconds"),
                                    get_limit(settings, "patience"),
                                    settings_get_double(settings, "tolerance"),
                                    .start_time = g_get_monotonic_time()};
    if (isinf(criteria.generations) && isinf(criteria.evaluations) && isinf(criteria.seconds) &&
        isinf(criteria.patience))
        criteria.generations = DEFAULT_GENERATIONS;
    return criteria;
}

static bool should_stop(TerminationCriteria *criteria, const Generation *current, double quality)
{
    if (current->generation == 1 || quality - criteria->best > criteria->tolerance * fabs(criteria->best)) {
        criteria->best = quality;
        criteria->best_generation = current->generation;
    }
    if ((double)current->generation >= criteria->generations ||
        (double)current->evaluations >= criteria->evaluations)
        return true;
    if ((double)(current->generation - criteria->best_generation) >= criteria->patience) {
        task_log_message("converged after %zu generations", current->generation);
        return true;
    }
    if ((double)(g_get_monotonic_time() - criteria->start_time) < criteria->seconds * G_USEC_PER_SEC)
        return false;
    task_log_message(
        "the time limit 'seconds' was reached; replace it with generations=%zu to reproduce this search",
        current->generation);
    return true;
}

bool search_check_settings(const Settings *settings, GError **err)
{
    if (get_limit(settings, "evaluations") < settings_get_double(settings, "population"))
        return fail(err, "'evaluations' is %s, which is less than one population of %s",
                    settings_get_string(settings, "evaluations"),
                    settings_get_string(settings, "population"));
    return true;
}

typedef struct {
    const Problem *problem;
    const Algorithm *algorithm;
    void *state;
    Variation variation;
    Rng rng;
    size_t size;
    Population *pool, *next_pool;
    double *fitness;            /* of the current generation */
    uint32_t *tournament_order; /* shuffled, so that all solutions enter equally many tournaments */
    size_t tournament_remaining_count;
} Search;

static void initialize_population(Search *search)
{
    const Problem *problem = search->problem;
    size_t seeded_gene_count = MIN(problem->seed_count, search->size) * problem->variable_count;
    for (size_t i = 0; i < search->size * problem->variable_count; i++) {
        double random_value = rng_next_uniform(&search->rng);
        search->pool->genes[i] = i < seeded_gene_count ? problem->seeds[i]
                                 : problem->is_binary  ? random_value < 0.5
                                                       : random_value;
    }
    search->pool->count = search->size;
}

static size_t select_by_tournament(Search *search)
{
    if (search->tournament_remaining_count < 2)
        rng_shuffle(&search->rng, search->tournament_order,
                    search->tournament_remaining_count = search->size);
    search->tournament_remaining_count -= 2;
    const uint32_t *pair = search->tournament_order + search->tournament_remaining_count;
    for (size_t i = 0; i < 2 && search->algorithm->compares_dominance; i++)
        if (pareto_dominates(search->pool, pair[i], pair[1 - i]))
            return pair[i];
    return pair[search->fitness[pair[1]] > search->fitness[pair[0]]];
}

static bool insert_unique_genome(GHashTable *genomes, const Population *pool, size_t member)
{
    return g_hash_table_add(
        genomes, g_bytes_new(population_get_genes(pool, member), pool->variable_count * sizeof(double)));
}

/* Appends `count` children to the pool, which must have capacity for one more. */
static void generate_offspring(Search *search, size_t count)
{
    const Algorithm *algorithm = search->algorithm;
    Population *pool = search->pool;
    g_autoptr(GHashTable) genomes =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (size_t member = 0; member < pool->count && !algorithm->allows_duplicates; member++)
        insert_unique_genome(genomes, pool, member);
    variation_set_parents(&search->variation, pool);
    for (size_t end = pool->count + count, retry_count = 0; pool->count < end;) {
        size_t parents[2], first = pool->count;
        if (algorithm->select_parents)
            algorithm->select_parents(search->state, first - search->size, &search->rng, parents);
        for (size_t i = 0; i < 2; i++)
            population_append(pool, pool,
                              algorithm->select_parents ? parents[i] : select_by_tournament(search));
        variation_apply_operators(&search->variation, population_get_genes(pool, first),
                                  population_get_genes(pool, first + 1), &search->rng);
        pool->count = first;
        for (size_t child = first; child < first + (algorithm->select_parents ? 1 : 2) && pool->count < end;
             child++) {
            if (!algorithm->allows_duplicates && !insert_unique_genome(genomes, pool, child) &&
                retry_count++ < MAX_DUPLICATE_RETRIES)
                continue;
            memmove(population_get_genes(pool, pool->count++), population_get_genes(pool, child),
                    pool->variable_count * sizeof(double));
            retry_count = 0;
        }
    }
}

/* Evaluates the pool from index `parent_count` on, and replaces the pool with the survivors. */
static bool advance_generation(Search *search, size_t parent_count, GError **err)
{
    Population *pool = search->pool, *next = search->next_pool;
    Population batch = {pool->count - parent_count, pool->variable_count, pool->objective_count,
                        population_get_genes(pool, parent_count), population_get_values(pool, parent_count)};
    if (!search->problem->evaluate_batch(search->problem->data, &batch, err))
        return false;
    g_autofree uint32_t *survivors = g_new0(uint32_t, search->size);
    g_autofree double *fitness = g_new0(double, pool->count);
    search->algorithm->select_survivors(
        search->state,
        &(SurvivorSelection){pool, parent_count, search->size, &search->rng, survivors, fitness});
    next->count = 0;
    for (size_t i = 0; i < search->size; i++) {
        population_append(next, pool, survivors[i]);
        search->fitness[i] = fitness[survivors[i]];
    }
    search->pool = next;
    search->next_pool = pool;
    return true;
}

static bool run_generations(Search *search, TerminationCriteria criteria, GenerationCallback *on_generation,
                            void *data, GError **err)
{
    Generation current = {0};
    initialize_population(search);
    for (size_t parent_count = 0;; parent_count = search->size) {
        current.generation++;
        current.evaluations += search->pool->count - parent_count;
        if (!advance_generation(search, parent_count, err))
            return fail_with_context(err, "in generation %zu", current.generation);
        current.population = search->pool;
        if (should_stop(&criteria, &current, on_generation(&current, data)))
            return true;
        generate_offspring(
            search, (size_t)fmin((double)search->size, criteria.evaluations - (double)current.evaluations));
    }
}

Population *search_run(const Problem *problem, const Algorithm *algorithm, const Settings *settings,
                       GenerationCallback *on_generation, void *data, GError **err)
{
    size_t size = (size_t)settings_get_int(settings, "population");
    if (size * problem->variable_count > MAX_GENES) {
        error_set(err, ERROR_INPUT,
                  "%zu solutions of %zu variables exceed the limit of %d numbers in a population", size,
                  problem->variable_count, MAX_GENES);
        return NULL;
    }
    g_autofree double *fitness = g_new0(double, size);
    g_autofree uint32_t *tournament_order = g_new(uint32_t, size);
    for (uint32_t i = 0; i < size; i++)
        tournament_order[i] = i;
    Search search = {
        .problem = problem,
        .algorithm = algorithm,
        .state = algorithm->create_state ? algorithm->create_state(settings, size, problem->objective_count)
                                         : NULL,
        .variation = variation_from_settings(settings, problem, algorithm->crossover_defaults),
        .rng = rng_from_seed((uint64_t)settings_get_int(settings, "seed"), 0),
        .size = size,
        .pool = population_new(2 * size + 1, problem->variable_count, problem->objective_count),
        .next_pool = population_new(2 * size + 1, problem->variable_count, problem->objective_count),
        .fitness = fitness,
        .tournament_order = tournament_order,
    };
    if (!run_generations(&search, read_termination_criteria(settings), on_generation, data, err))
        g_clear_pointer(&search.pool, population_free);
    if (algorithm->free_state)
        algorithm->free_state(search.state);
    population_free(search.next_pool);
    return search.pool;
}
