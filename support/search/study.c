#include "support/search/study.h"

#include "support/search/pareto.h"
#include "support/suggest.h"

#include <math.h>

enum { SAMPLER_ATTEMPT_COUNT = 8, MAX_ATTEMPT_COUNT = 1000 };
enum { REVISED_BEST_COUNT = 64, REVISED_RECENT_COUNT = 448 };

static const Sampler *const samplers[] = {
#define SAMPLER(name) &(name),
#include "support/search/samplers.def"
#undef SAMPLER
};

const Sampler *sampler_find(const char *name, GError **err)
{
    const char *names[G_N_ELEMENTS(samplers)];
    for (size_t i = 0; i < G_N_ELEMENTS(samplers); i++)
        if (g_str_equal(names[i] = samplers[i]->name, name))
            return samplers[i];
    g_autofree char *suggestion = suggest_name(name, names, G_N_ELEMENTS(names));
    error_set(err, ERROR_INPUT, "there is no sampler '%s'%s", name, suggestion);
    return NULL;
}

Study *study_new(const StudyOptions *options)
{
    Study *study = g_new(Study, 1);
    *study = (Study){
        .options = *options,
        .points = g_array_sized_new(FALSE, FALSE, sizeof(double), 1),
        .point_set = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .pool = population_new(MAX_POOL_SIZE + 1, options->dimension_count, options->objective_count)};
    if (options->warm_up_count == 0)
        study->options.warm_up_count = options->sampler->default_warm_up_count;
    return study;
}

void study_free(Study *study)
{
    if (!study)
        return;
    g_array_unref(study->points);
    g_hash_table_unref(study->point_set);
    population_free(study->pool);
    g_free(study);
}

bool study_round_point(const Study *study, double *point)
{
    size_t dimension_count = study->options.dimension_count;
    for (size_t d = 0; d < dimension_count; d++)
        point[d] = dimension_round_coordinate(&study->options.dimensions[d], CLAMP(point[d], 0, 1));
    g_autoptr(GBytes) key = g_bytes_new_static(point, dimension_count * sizeof *point);
    return g_hash_table_contains(study->point_set, key);
}

/* Moves `point` to the values that the trial will be given, which have fewer digits. */
static bool round_to_formatted_values(const Study *study, double *point)
{
    for (size_t d = 0; d < study->options.dimension_count; d++) {
        const Dimension *dimension = &study->options.dimensions[d];
        if (isfinite(dimension_count_values(dimension)))
            continue;
        g_autofree char *text = dimension_format_value(dimension, point[d]);
        point[d] = dimension_find_coordinate(dimension, text);
    }
    return study_round_point(study, point);
}

void study_add_trial(Study *study, const double *point)
{
    size_t dimension_count = study->options.dimension_count;
    g_array_append_vals(study->points, point, (guint)dimension_count);
    g_hash_table_add(study->point_set, g_bytes_new(point, dimension_count * sizeof *point));
    study->trial_count++;
}

double study_options_count_points(const StudyOptions *options)
{
    if (options->sampler->count_points)
        return options->sampler->count_points(options);
    double point_count = 1;
    for (size_t d = 0; d < options->dimension_count; d++)
        point_count *= dimension_count_values(&options->dimensions[d]);
    return point_count;
}

const double *study_propose_trial(Study *study)
{
    const Sampler *sampler = study->options.sampler;
    /* The highest stream numbers, because the models that `tune` fits use the lowest. */
    Rng rng = rng_from_seed(study->options.seed, UINT64_MAX - study->trial_count);
    double point[MAX_DIMENSIONS] = {0};
    bool has_untried_points =
        study_options_count_points(&study->options) > g_hash_table_size(study->point_set);
    int attempt_count = !sampler->count_points && has_untried_points ? MAX_ATTEMPT_COUNT : 1;
    for (int attempt = 0; attempt < attempt_count; attempt++) {
        (attempt < SAMPLER_ATTEMPT_COUNT ? sampler : &sampler_random)->propose_point(study, &rng, point);
        if (!round_to_formatted_values(study, point))
            break;
    }
    study_add_trial(study, point);
    return study_get_point(study, study->trial_count - 1);
}

void study_report_trial(Study *study, const double *values)
{
    const double *point = study_get_point(study, study->reported_count++);
    if (!study->options.sampler->trim_pool)
        return;
    Population *pool = study->pool;
    bool has_failed = false;
    for (size_t k = 0; k < pool->objective_count; k++)
        has_failed |= !isfinite(values[k]);
    for (size_t k = 0; k < pool->objective_count; k++)
        population_get_values(pool, pool->count)[k] = has_failed ? -INFINITY : values[k];
    for (size_t d = 0; d < pool->variable_count; d++)
        population_get_genes(pool, pool->count)[d] = point[d];
    pool->count++;
    study->options.sampler->trim_pool(study);
}

static uint32_t *rank_trials(const Population *trials)
{
    if (trials->objective_count == 1)
        return sort_indexes_descending(trials->values, 1, trials->count);
    g_autofree double *fitness = g_new0(double, trials->count + 1);
    pareto_compute_crowded_fitness(trials, fitness);
    return sort_indexes_descending(fitness, 1, trials->count);
}

/* Only the best and the most recent trials are reported again, as no sampler retains the others. */
void study_revise_results(Study *study, const Population *results)
{
    g_autofree uint32_t *ranking = rank_trials(results);
    g_autofree bool *is_among_best = g_new0(bool, results->count);
    for (size_t rank = 0; rank < MIN(results->count, REVISED_BEST_COUNT); rank++)
        is_among_best[ranking[rank]] = true;
    study->pool->count = 0;
    for (size_t trial = 0; trial < results->count; trial++) {
        study->reported_count = trial;
        if (is_among_best[trial] || trial + REVISED_RECENT_COUNT >= results->count)
            study_report_trial(study, population_get_values(results, trial));
    }
}

bool study_needs_results(const Study *study)
{
    return study->options.sampler->trim_pool && study->trial_count >= study->options.warm_up_count;
}

uint32_t *study_rank_pool(const Study *study, size_t *success_count)
{
    const Population *pool = study->pool;
    *success_count = 0;
    for (size_t i = 0; i < pool->count; i++)
        *success_count += isfinite(*population_get_values(pool, i)) != 0;
    return rank_trials(pool);
}

void study_propose_initial_point(const Study *study, Rng *rng, double *point)
{
    sampler_random.propose_point(study, rng, point);
    size_t stratum_count = MIN(study->options.warm_up_count, MAX_POOL_SIZE);
    if (study->trial_count >= stratum_count)
        return;
    uint32_t strata[MAX_POOL_SIZE];
    for (uint32_t i = 0; i < stratum_count; i++)
        strata[i] = i;
    Rng shared_rng = rng_from_seed(study->options.seed, UINT64_MAX / 2);
    for (size_t d = 0; d < study->options.dimension_count; d++) {
        rng_shuffle(&shared_rng, strata, stratum_count);
        point[d] = (strata[study->trial_count] + point[d]) / (double)stratum_count;
    }
}
