/* NSGA-II (Deb et al., 2002) in its steady-state form (Durillo et al., 2009): each result competes for the
 * population as soon as it is reported, so that no trial waits for a whole generation. */
#include "support/search/genetic_operators.h"
#include "support/search/portable_math.h"
#include "support/search/study.h"

#include <string.h>

/* Wider than the usual 15 and 20, as a search has hundreds of evaluations, not tens of thousands. */
enum { CROSSOVER_ETA = 2, MUTATION_ETA = 5 };

static void select_parent(const Study *study, const uint32_t *ranking, size_t count, Rng *rng, double *genes)
{
    size_t first = rng_next_bounded(rng, count), second = rng_next_bounded(rng, count);
    memcpy(genes, population_get_genes(study->pool, ranking[MIN(first, second)]),
           study->pool->variable_count * sizeof *genes);
}

static void propose_point(const Study *study, Rng *rng, double *point)
{
    size_t success_count = 0, gene_count = study->options.dimension_count;
    g_autofree uint32_t *ranking = study_rank_pool(study, &success_count);
    if (!study_needs_results(study) || success_count < 2) {
        study_propose_initial_point(study, rng, point);
        return;
    }
    double mate[MAX_DIMENSIONS];
    select_parent(study, ranking, success_count, rng, point);
    select_parent(study, ranking, success_count, rng, mate);
    for (size_t d = 0; d < gene_count; d++) {
        bool is_categorical = study->options.dimensions[d].values; /* its values have no order */
        if (!is_categorical)
            cross_simulated_binary(point + d, mate + d, 1, CROSSOVER_ETA, rng, portable_pow);
        else if (rng_next_bounded(rng, 2))
            point[d] = mate[d];
        if (rng_next_bounded(rng, MAX(gene_count, 2)) == 0)
            point[d] = is_categorical
                           ? rng_next_uniform(rng)
                           : mutate_polynomially(CLAMP(point[d], 0, 1), MUTATION_ETA, rng, portable_pow);
    }
}

static void trim_pool(Study *study)
{
    if (study->pool->count <= MIN(study->options.warm_up_count, MAX_POOL_SIZE))
        return;
    size_t success_count = 0;
    g_autofree uint32_t *ranking = study_rank_pool(study, &success_count);
    population_remove(study->pool, ranking[study->pool->count - 1]);
}

const Sampler sampler_nsga2 = {
    .name = "nsga2", .propose_point = propose_point, .trim_pool = trim_pool, .default_warm_up_count = 20};
