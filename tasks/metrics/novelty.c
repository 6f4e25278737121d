/* Popularity-based novelty (Vargas and Castells, 2011). */
#include "tasks/metrics/metric.h"

double compute_position_weight(const Evaluator *evaluator, const MetricSpec *spec, uint32_t position)
{
    if (!spec->is_rank_weighted)
        return 1;
    switch (evaluator->options.discount) {
    case DISCOUNT_RECIPROCAL:
        return 1 / (position + 1.0);
    case DISCOUNT_EXPONENTIAL:
        return pow(evaluator->options.discount_base, position);
    default:
        return 1 / log2(position + 2.0);
    }
}

double compute_expected_novelty(const Evaluator *evaluator, const MetricSpec *spec, const UserList *list,
                                ItemNovelty *novelty)
{
    double sum = 0, weight_sum = 0;
    for (uint32_t position = 0; position < list->length; position++) {
        double weight = compute_position_weight(evaluator, spec, position);
        if (!spec->is_relevance_weighted || list->is_hit[position])
            sum += weight * novelty(evaluator, spec, list, position);
        weight_sum += weight;
    }
    return sum / weight_sum;
}

static double compute_popularity_complement(const Evaluator *evaluator, const MetricSpec *spec G_GNUC_UNUSED,
                                            const UserList *list, uint32_t position)
{
    return 1 - (double)evaluator_get_rater_count(evaluator, list->item[position]) /
                   evaluator->training_user_count;
}

static double compute_self_information(const Evaluator *evaluator, const MetricSpec *spec G_GNUC_UNUSED,
                                       const UserList *list, uint32_t position)
{
    uint32_t min_rater_count =
        evaluator->rater_counts[evaluator->by_popularity[evaluator->rated_item_count - 1]];
    uint32_t rater_count = evaluator_get_rater_count(evaluator, list->item[position]);
    return log2((double)evaluator->train->count / MAX(rater_count, min_rater_count));
}

static double compute_epc(const Evaluator *evaluator, const MetricSpec *spec, const UserList *list)
{
    return compute_expected_novelty(evaluator, spec, list, compute_popularity_complement);
}

/* A separate metric, so that it can be reported with the other variants for any value of `discount`. */
static double compute_epc_recsysexp(const Evaluator *evaluator, const MetricSpec *spec G_GNUC_UNUSED,
                                    const UserList *list)
{
    Evaluator reciprocal = *evaluator;
    reciprocal.options.discount = DISCOUNT_RECIPROCAL;
    return compute_epc(&reciprocal, &(MetricSpec){.is_rank_weighted = true, .is_relevance_weighted = true},
                       list);
}

static double compute_efd(const Evaluator *evaluator, const MetricSpec *spec, const UserList *list)
{
    return compute_expected_novelty(evaluator, spec, list, compute_self_information);
}

const Metric metric_epc = {.name = "epc",
                           .needs_train = true,
                           .supports_weighting = true,
                           .composition = COMPOSITION_MEAN,
                           .compute_per_user = compute_epc};
const Metric metric_epc_recsysexp = {
    .name = "epc-recsysexp", .needs_train = true, .compute_per_user = compute_epc_recsysexp};
const Metric metric_efd = {.name = "efd",
                           .needs_train = true,
                           .supports_weighting = true,
                           .composition = COMPOSITION_MEAN,
                           .compute_per_user = compute_efd};
