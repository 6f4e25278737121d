#include "tasks/filtering/agents/reproduction.h"

#include "tasks/evolve/variation.h"

#include <math.h>

/* The top fraction of the population that is eligible as parents. */
#define PARENT_FRACTION 0.4
/* The standard deviation of a weight mutation; a typical weight is 0.1. */
#define WEIGHT_MUTATION_SIGMA 0.01
/* The probability that a mutation copies keywords from another cluster instead of a liked document. */
#define CROSS_CLUSTER_RATE 0.1
enum { CROSS_CLUSTER_KEYWORD_COUNT = 3 };

extern const Crossover crossover_two_point;
extern const Mutation mutation_gaussian;

ReproductionRates reproduction_compute_rates(double fitness, double previous_fitness)
{
    double pressure = CLAMP(1 - fitness + 2 * (previous_fitness - fitness), 0, 1);
    return (ReproductionRates){.turnover = 0.15 + 0.15 * pressure,
                               .crossover = 0.3 + 0.5 * pressure,
                               .mutation = 0.7 + 0.3 * pressure};
}

static double *expand_to_dense(const Keywords *keywords, const Keywords *terms)
{
    double *genes = g_new0(double, keywords_get_count(terms) + 1);
    for (uint32_t i = 0; i < keywords_get_count(keywords); i++)
        genes[sparse_find_lower_bound(terms, 0, keywords->column[i])] = keywords->value[i];
    return genes;
}

static void replace_genes(Keywords **keywords, const Keywords *terms, const double *genes)
{
    keywords_free(*keywords);
    *keywords = keywords_new(keywords_get_count(terms));
    for (uint32_t i = 0; i < keywords_get_count(terms); i++)
        keywords_append(*keywords, terms->column[i], genes[i]);
}

void reproduction_cross_keywords(Keywords **a, Keywords **b, Rng *rng)
{
    g_autoptr(Keywords) terms = sparse_copy(*a);
    keywords_add_scaled(&terms, 1, *b, 1);
    g_autofree double *first = expand_to_dense(*a, terms), *second = expand_to_dense(*b, terms);
    crossover_two_point.cross_parents(first, second, keywords_get_count(terms), 0, rng);
    replace_genes(a, terms, first);
    replace_genes(b, terms, second);
}

/* Binary tournament among the first `limit` agents of `ranking`. Returns NULL if `limit` is 0. */
static const Agent *select_by_tournament(const GPtrArray *ranking, guint limit, Rng *rng)
{
    uint64_t first = rng_next_bounded(rng, limit), second = rng_next_bounded(rng, limit);
    return limit ? ranking->pdata[MIN(first, second)] : NULL;
}

/* Selects an agent other than `agent`, from its cluster if `same_cluster` is true, else from another cluster.
 */
static const Agent *select_other_agent(const GPtrArray *ranking, const Agent *agent, bool same_cluster,
                                       Rng *rng)
{
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (guint i = 0; i < ranking->len; i++) {
        Agent *other = ranking->pdata[i];
        if (other != agent && (other->cluster == agent->cluster) == same_cluster)
            g_ptr_array_add(others, other);
    }
    return select_by_tournament(others, others->len, rng);
}

/* Samples a liked document in proportion to its similarity to `genotype`, so that a cluster retains its
 * topic. */
static const Keywords *sample_liked_document(Ecosystem *ecosystem, const Keywords *genotype)
{
    const Keywords *selected = NULL;
    double total = 0;
    for (guint i = 0; i < ecosystem->liked->len; i++) {
        double weight = keywords_compute_dot_product(genotype, ecosystem->liked->pdata[i]);
        total += weight;
        if (rng_next_uniform(&ecosystem->rng) * total < weight)
            selected = ecosystem->liked->pdata[i];
    }
    return selected;
}

static void mutate_genotype(Ecosystem *ecosystem, const GPtrArray *ranking, const Agent *parent,
                            Keywords **genotype)
{
    Rng *rng = &ecosystem->rng;
    vectors_normalize_rows(*genotype);
    for (uint32_t i = 0; i < keywords_get_count(*genotype); i++)
        (*genotype)->value[i] =
            mutation_gaussian.mutate_gene((*genotype)->value[i], WEIGHT_MUTATION_SIGMA, rng);
    const Agent *donor =
        rng_next_uniform(rng) < CROSS_CLUSTER_RATE ? select_other_agent(ranking, parent, false, rng) : NULL;
    const Keywords *liked = donor ? NULL : sample_liked_document(ecosystem, *genotype);
    if (donor) {
        g_autoptr(Keywords) donor_keywords = sparse_copy(donor->keywords);
        keywords_retain_top_k(donor_keywords, CROSS_CLUSTER_KEYWORD_COUNT);
        keywords_add_scaled(genotype, 1, donor_keywords, 1);
    } else if (liked) {
        keywords_add_scaled(genotype, 1, liked, 1);
    }
}

/* Returns the number of children added. */
static uint32_t add_children(Ecosystem *ecosystem, const GPtrArray *ranking, const ReproductionRates *rates)
{
    Rng *rng = &ecosystem->rng;
    const Agent *parent = select_by_tournament(ranking, (guint)ceil(PARENT_FRACTION * ranking->len), rng);
    const Agent *second_parent =
        rng_next_uniform(rng) < rates->crossover ? select_other_agent(ranking, parent, true, rng) : NULL;
    Keywords *children[2] = {sparse_copy(parent->keywords),
                             second_parent ? sparse_copy(second_parent->keywords) : NULL};
    if (second_parent)
        reproduction_cross_keywords(&children[0], &children[1], rng);
    uint32_t count = second_parent ? 2 : 1;
    for (uint32_t i = 0; i < count; i++) {
        bool is_mutated = rng_next_uniform(rng) < rates->mutation;
        if (is_mutated)
            mutate_genotype(ecosystem, ranking, parent, &children[i]);
        /* A child's credit is capped at its parent's, so reproduction cannot restore lost credit. */
        ecosystem_add_agent(ecosystem, children[i], parent->cluster, MIN(parent->credit, INITIAL_CREDIT),
                            second_parent ? AGENT_ORIGIN_CROSSOVER
                            : is_mutated  ? AGENT_ORIGIN_MUTATION
                                          : AGENT_ORIGIN_CLONE);
    }
    return count;
}

void reproduction_add_offspring(Ecosystem *ecosystem, double elapsed)
{
    ReproductionRates rates = reproduction_compute_rates(ecosystem->fitness, ecosystem->previous_fitness);
    g_autoptr(GPtrArray) ranking = ecosystem_rank_agents(ecosystem);
    double target_count = ceil(rates.turnover * elapsed * ecosystem->options.max_agents);
    for (uint32_t child_count = 0; child_count < target_count && child_count < ranking->len;)
        child_count += add_children(ecosystem, ranking, &rates);
}
