/* Metrics of the number of relevant items in a list, regardless of rank. */
#include "tasks/metrics/metric.h"

static double compute_precision(const Evaluator *evaluator G_GNUC_UNUSED, const MetricSpec *spec,
                                const UserList *list)
{
    return (double)list->hit_count / spec->k;
}

static double compute_recall(const Evaluator *evaluator G_GNUC_UNUSED, const MetricSpec *spec G_GNUC_UNUSED,
                             const UserList *list)
{
    return list->relevant_count ? (double)list->hit_count / list->relevant_count : 0;
}

static double compute_f1(const Evaluator *evaluator G_GNUC_UNUSED, const MetricSpec *spec,
                         const UserList *list)
{
    return 2.0 * list->hit_count / ((double)spec->k + list->relevant_count);
}

static double compute_hit_rate(const Evaluator *evaluator G_GNUC_UNUSED, const MetricSpec *spec G_GNUC_UNUSED,
                               const UserList *list)
{
    return list->hit_count > 0;
}

/* Chen and Karger, 2006. */
static double compute_k_call(const Evaluator *evaluator, const MetricSpec *spec G_GNUC_UNUSED,
                             const UserList *list)
{
    return list->hit_count >= evaluator->options.min_hits;
}

const Metric metric_precision = {
    .name = "precision", .composition = COMPOSITION_SUM, .compute_per_user = compute_precision};
const Metric metric_recall = {
    .name = "recall", .composition = COMPOSITION_SUM, .compute_per_user = compute_recall};
const Metric metric_f1 = {.name = "f1", .composition = COMPOSITION_SUM, .compute_per_user = compute_f1};
const Metric metric_hit_rate = {.name = "hit-rate", .compute_per_user = compute_hit_rate};
const Metric metric_k_call = {.name = "k-call", .compute_per_user = compute_k_call};
