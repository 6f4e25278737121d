#include "tasks/evolve/variation.h"

#define CROSSOVERS(X) \
    X(crossover_sbx) \
    X(crossover_differential) X(crossover_one_point) X(crossover_two_point) X(crossover_uniform)
#define MUTATIONS(X) X(mutation_polynomial) X(mutation_gaussian)

#define DECLARE_CROSSOVER(name) extern const Crossover name;
#define DECLARE_MUTATION(name) extern const Mutation name;
#define ADDRESS(name) &name.variant,
CROSSOVERS(DECLARE_CROSSOVER)
MUTATIONS(DECLARE_MUTATION)
const Variant *const crossovers[] = {CROSSOVERS(ADDRESS) NULL};
static const Variant automatic = {
    "auto", "differential for a table's weights; otherwise, or when `crossover_eta` is set, sbx", sbx_params};
const Variant *const crossovers_and_auto[] = {&automatic, CROSSOVERS(ADDRESS) NULL};
static const Variant *const mutations[] = {MUTATIONS(ADDRESS) NULL};

const ParamSpec variation_params[] = {
    {.name = "crossover_rate",
     .type = PARAM_REAL,
     .is_optional = true,
     .max = 1,
     .help =
         "probability that two parents are crossed; by default 0.9, but 1 in nsga3, moead and weighted-sum"},
    {.name = "mutation",
     .type = PARAM_CHOICE,
     .default_value = "polynomial",
     .variants = mutations,
     .help = "the mutation operator for real variables"},
    {.name = "mutation_rate",
     .type = PARAM_REAL,
     .is_optional = true,
     .max = 1,
     .help = "probability that each variable mutates; by default one over their number, and at most a half"},
    {0},
};

static double get_double_or_default(const Settings *settings, const char *name, double default_value)
{
    return settings_has_value(settings, name) ? settings_get_double(settings, name) : default_value;
}

static const Crossover *select_crossover(const Settings *settings, const Problem *problem)
{
    if (settings_get_variant(settings, "crossover") != &automatic)
        return settings_get_variant(settings, "crossover");
    return problem->is_nonseparable && !settings_has_value(settings, "crossover_eta")
               ? &crossover_differential
               : &crossover_sbx;
}

Variation variation_from_settings(const Settings *settings, const Problem *problem,
                                  const CrossoverDefaults *defaults)
{
    CrossoverDefaults resolved = defaults ? *defaults : (CrossoverDefaults){.rate = 0.9, .eta = 15};
    const Mutation *mutation = settings_get_variant(settings, "mutation");
    return (Variation){
        .gene_count = problem->variable_count,
        .is_binary = problem->is_binary,
        .crossover = select_crossover(settings, problem),
        .mutation = mutation,
        .crossover_settings = {get_double_or_default(settings, "crossover_rate", resolved.rate),
                               get_double_or_default(settings, "crossover_eta", resolved.eta)},
        .mutation_rate =
            get_double_or_default(settings, "mutation_rate", MIN(0.5, 1.0 / (double)problem->variable_count)),
        .mutation_spread = settings_get_double(settings, mutation->variant.params->name),
    };
}

void variation_set_parents(Variation *variation, const Population *parents)
{
    variation->parents = *parents;
    for (size_t k = 0; k < parents->objective_count; k++)
        variation->best_indexes[k] = population_find_best(parents, NULL, parents->count, k);
}

static void mutate_genes(const Variation *variation, double *genes, Rng *rng)
{
    for (size_t i = 0; i < variation->gene_count; i++) {
        double gene = CLAMP(genes[i], 0, 1);
        if (rng_next_uniform(rng) < variation->mutation_rate)
            gene = variation->is_binary
                       ? 1 - gene
                       : variation->mutation->mutate_gene(gene, variation->mutation_spread, rng);
        genes[i] = CLAMP(gene, 0, 1);
    }
}

static void cross_parents(const Variation *variation, double *a, double *b, Rng *rng)
{
    const Crossover *crossover = variation->crossover;
    if (crossover->cross_parents) {
        crossover->cross_parents(a, b, variation->gene_count, variation->crossover_settings.eta, rng);
    } else {
        crossover->perturb_genes(variation, a, rng);
        crossover->perturb_genes(variation, b, rng);
    }
}

void variation_apply_operators(const Variation *variation, double *a, double *b, Rng *rng)
{
    if (rng_next_uniform(rng) < variation->crossover_settings.rate)
        cross_parents(variation, a, b, rng);
    mutate_genes(variation, a, rng);
    mutate_genes(variation, b, rng);
}
