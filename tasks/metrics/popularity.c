/* Popularity bias (Abdollahpouri et al., 2019). */
#include "tasks/metrics/metric.h"

static double get_rater_count(const Evaluator *evaluator, const MetricSpec *spec G_GNUC_UNUSED,
                              const UserList *list, uint32_t position)
{
    return evaluator_get_rater_count(evaluator, list->item[position]);
}

static double is_long_tail_item(const Evaluator *evaluator, const MetricSpec *spec G_GNUC_UNUSED,
                                const UserList *list, uint32_t position)
{
    return partition_get_group(&evaluator->popular_items, list->item[position]) != 0;
}

static double compute_average_popularity(const Evaluator *evaluator, const MetricSpec *spec,
                                         const UserList *list)
{
    return compute_expected_novelty(evaluator, spec, list, get_rater_count);
}

static double compute_long_tail_fraction(const Evaluator *evaluator, const MetricSpec *spec,
                                         const UserList *list)
{
    return compute_expected_novelty(evaluator, spec, list, is_long_tail_item);
}

const Metric metric_average_popularity = {.name = "average-popularity",
                                          .direction = DIRECTION_MINIMIZE,
                                          .needs_train = true,
                                          .composition = COMPOSITION_MEAN,
                                          .compute_per_user = compute_average_popularity};
const Metric metric_long_tail_share = {.name = "long-tail-share",
                                       .needs_train = true,
                                       .composition = COMPOSITION_MEAN,
                                       .compute_per_user = compute_long_tail_fraction};
