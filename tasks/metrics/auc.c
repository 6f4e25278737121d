/* The area under the ROC curve: the probability that a relevant item is ranked above a candidate that is not
 * relevant. Candidates that are not among the first k all tie, which gives the limited AUC of Schröder et al.
 */
#include "tasks/metrics/metric.h"

static double compute_auc(const Evaluator *evaluator, const MetricSpec *spec G_GNUC_UNUSED,
                          const UserList *list)
{
    uint32_t profile_length = 0;
    evaluator_get_profile(evaluator, list->user, &profile_length);
    double candidate_count = evaluator->options.lists_all_candidates
                                 ? list->full_length
                                 : evaluator->rated_item_count - profile_length,
           unlisted_relevant_count = list->relevant_count - list->hit_count,
           unlisted_other_count = MAX(0, candidate_count - list->length - unlisted_relevant_count),
           other_count = list->length - list->hit_count + unlisted_other_count;
    double ordered_pair_count = unlisted_relevant_count * unlisted_other_count / 2, miss_count = 0;
    for (uint32_t position = 0; position < list->length; position++) {
        ordered_pair_count += list->is_hit[position] * (other_count - miss_count);
        miss_count += !list->is_hit[position];
    }
    return list->relevant_count > 0 && other_count > 0
               ? ordered_pair_count / (list->relevant_count * other_count)
               : NAN;
}

const Metric metric_auc = {
    .name = "auc", .needs_train = true, .has_optional_cutoff = true, .compute_per_user = compute_auc};
