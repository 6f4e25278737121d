/* variation.h: crossover and mutation operators, which create two children from two parents. */
#pragma once

#include "support/search/genetic_operators.h"
#include "tasks/core/settings.h"
#include "tasks/evolve/problem.h"

typedef struct Variation Variation;

typedef struct {
    Variant variant;
    bool is_real_valued; /* interpolates gene values, so is invalid for binary genomes */
    /* Exactly one is set: the first recombines two parents, the second perturbs one parent using the parent
     * population. */
    void (*cross_parents)(double *a, double *b, size_t genes, double eta, Rng *rng);
    void (*perturb_genes)(const Variation *variation, double *genes, Rng *rng);
} Crossover;

/* Each mutation has one setting, whose value is passed as `spread`. */
typedef struct {
    Variant variant;
    double (*mutate_gene)(double gene, double spread, Rng *rng);
} Mutation;

extern const Variant *const crossovers[];
/* The crossovers and `auto`, which selects one according to the problem. */
extern const Variant *const crossovers_and_auto[];
/* The variation settings except `crossover`, whose default depends on the task. */
extern const ParamSpec variation_params[];
extern const ParamSpec sbx_params[];

/* The values from an algorithm's publication; user settings override them. */
typedef struct {
    double rate, eta;
} CrossoverDefaults;

struct Variation {
    size_t gene_count;
    bool is_binary; /* if true, mutation flips bits */
    const Crossover *crossover;
    const Mutation *mutation;
    CrossoverDefaults crossover_settings;
    double mutation_rate, mutation_spread;
    Population parents;
    size_t best_indexes[MAX_OBJECTIVES]; /* the best parent in each objective */
};

/* `defaults` may be NULL. */
Variation variation_from_settings(const Settings *settings, const Problem *problem,
                                  const CrossoverDefaults *defaults);
/* Call before creating each generation's offspring. Borrows the current members of `parents`. */
void variation_set_parents(Variation *variation, const Population *parents);
/* `a` and `b` are copies of the parents. */
void variation_apply_operators(const Variation *variation, double *a, double *b, Rng *rng);
