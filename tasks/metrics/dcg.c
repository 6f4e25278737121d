/* Discounted cumulative gain (Järvelin and Kekäläinen, 2002). */
#include "tasks/metrics/metric.h"

#include <string.h>

static double sum_discounted_gains(const double *gains, uint32_t count)
{
    double sum = 0;
    for (uint32_t position = 0; position < count; position++)
        if (gains[position] > 0)
            sum += gains[position] / log2(position + 2.0);
    return sum;
}

static double normalize_by_ideal(const UserList *list, const double *ideal_gains, uint32_t count)
{
    double ideal = sum_discounted_gains(ideal_gains, count);
    return ideal > 0 ? sum_discounted_gains(list->gain, list->length) / ideal : 0;
}

static double compute_dcg(const Evaluator *evaluator G_GNUC_UNUSED, const MetricSpec *spec G_GNUC_UNUSED,
                          const UserList *list)
{
    return sum_discounted_gains(list->gain, list->length);
}

static double compute_ndcg(const Evaluator *evaluator G_GNUC_UNUSED, const MetricSpec *spec,
                           const UserList *list)
{
    return normalize_by_ideal(list, list->ideal_gains, MIN(spec->k, list->held_out_count));
}

/* RecSysExp's variant: the ideal list is the same items sorted by gain. */
static double compute_ndcg_within_list(const Evaluator *evaluator G_GNUC_UNUSED,
                                       const MetricSpec *spec G_GNUC_UNUSED, const UserList *list)
{
    memcpy(list->scratch_values, list->gain, list->length * sizeof(double));
    sort_descending(list->scratch_values, list->length);
    return normalize_by_ideal(list, list->scratch_values, list->length);
}

const Metric metric_dcg = {
    .name = "dcg", .composition = COMPOSITION_DISCOUNTED_SUM, .compute_per_user = compute_dcg};
const Metric metric_ndcg = {
    .name = "ndcg", .composition = COMPOSITION_DISCOUNTED_SUM, .compute_per_user = compute_ndcg};
const Metric metric_ndcg_within_list = {.name = "ndcg-within-list",
                                        .compute_per_user = compute_ndcg_within_list};
