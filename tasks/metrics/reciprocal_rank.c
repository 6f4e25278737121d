/* The reciprocal rank of the first relevant item, whose mean over users is MRR. */
#include "tasks/metrics/metric.h"

static double compute_reciprocal_rank(const Evaluator *evaluator G_GNUC_UNUSED,
                                      const MetricSpec *spec G_GNUC_UNUSED, const UserList *list)
{
    for (uint32_t position = 0; position < list->length; position++)
        if (list->is_hit[position])
            return 1.0 / (position + 1);
    return 0;
}

const Metric metric_mrr = {.name = "mrr", .compute_per_user = compute_reciprocal_rank};
