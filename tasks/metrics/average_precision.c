/* Average precision, whose mean over users is MAP. Libraries differ in the divisor. */
#include "tasks/metrics/metric.h"

static double sum_precisions(const UserList *list)
{
    double sum = 0, hit_count = 0;
    for (uint32_t position = 0; position < list->length; position++)
        if (list->is_hit[position])
            sum += ++hit_count / (position + 1);
    return sum;
}

static double compute_truncated_average_precision(const Evaluator *evaluator G_GNUC_UNUSED,
                                                  const MetricSpec *spec, const UserList *list)
{
    return list->hit_count ? sum_precisions(list) / MIN(spec->k, list->relevant_count) : 0;
}

static double compute_average_precision(const Evaluator *evaluator G_GNUC_UNUSED,
                                        const MetricSpec *spec G_GNUC_UNUSED, const UserList *list)
{
    return list->hit_count ? sum_precisions(list) / list->relevant_count : 0;
}

const Metric metric_map = {.name = "map", .compute_per_user = compute_truncated_average_precision};
const Metric metric_map_all = {.name = "map-all", .compute_per_user = compute_average_precision};
