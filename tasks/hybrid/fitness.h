/* fitness.h: evaluates the ranked lists of each weighting in a population. `ndcg` and `epc` are sums of a
 * per-row gain times a per-rank discount, and have a fast path. Any other metric of `evaluate` uses
 * objective_sums.h if it can, and otherwise stored lists. */
#pragma once

#include "tasks/evolve/problem.h"
#include "tasks/hybrid/ranker.h"
#include "tasks/metrics/evaluator.h"

typedef struct {
    MetricSpec metric_spec; /* without a cut-off */
    enum { OBJECTIVE_NDCG, OBJECTIVE_EPC, OBJECTIVE_GENERIC } kind;
} Objective;

/* Here `epc` is the thesis's, which `evaluate` calls epc-recsysexp. */
bool objective_parse(const char *name, Objective *objective, GError **err);

static inline bool objective_is_negated(const Objective *objective)
{
    return objective->metric_spec.metric->direction == DIRECTION_MINIMIZE;
}

typedef struct {
    const Objective *objectives;
    size_t objective_count;
    uint32_t top_n;
    double threshold;
    const Ratings *train;               /* may be NULL unless a metric needs it */
    EvaluatorOptions evaluator_options; /* its threshold is ignored */
    SimdLevel vectors;
    bool threshold_gain;     /* a rating below `threshold` has no gain in NDCG */
    bool signed_weights;     /* a weight may be negative; without `basis`, a gene g is the weight 2g - 1 */
    const Population *basis; /* if not NULL, genes are the coefficients of these weightings */
    bool stores_lists; /* evaluates other metrics as `evaluate` does, which is the reference for tests */
} FitnessOptions;

typedef struct Fitness Fitness;

/* Borrows the table, and all that the options point to. */
Fitness *fitness_new(const FeatureTable *table, const FitnessOptions *options);
void fitness_free(Fitness *fitness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fitness, fitness_free)

/* For Problem.evaluate, with a Fitness as `data`. */
bool fitness_evaluate_batch(void *data, const Population *batch, GError **err);

/* Returns a copy of `solutions` whose genes are the weights of the features. For NamedProblem.expand. */
Population *fitness_decode_weights(const void *data, const Population *solutions);

/* Ratings are stored in single precision, so `threshold` is rounded the same way. */
static inline bool rating_is_relevant(float rating, double threshold)
{
    return rating >= (float)threshold;
}
