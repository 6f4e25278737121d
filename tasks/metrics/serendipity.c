/* Relevant items that a popularity baseline would not recommend (after Ge et al., 2010). */
#include "tasks/metrics/metric.h"

static void set_flags(bool *flags, const uint32_t *items, uint32_t count, bool value)
{
    for (uint32_t i = 0; i < count; i++)
        flags[items[i]] = value;
}

static double compute_serendipity(const Evaluator *evaluator, const MetricSpec *spec, const UserList *list)
{
    uint32_t count = 0, scanned_count = 0, unexpected_hit_count = 0;
    const uint32_t *profile = evaluator_get_profile(evaluator, list->user, &count);
    bool *expected = list->scratch_flags;
    set_flags(expected, profile, count, true);
    for (uint32_t baseline_length = 0;
         scanned_count < evaluator->rated_item_count && baseline_length < spec->k; scanned_count++)
        baseline_length += !expected[evaluator->by_popularity[scanned_count]];
    set_flags(expected, evaluator->by_popularity, scanned_count, true);
    for (uint32_t position = 0; position < list->length; position++)
        unexpected_hit_count +=
            list->is_hit[position] &&
            !(evaluator_get_rater_count(evaluator, list->item[position]) && expected[list->item[position]]);
    set_flags(expected, evaluator->by_popularity, scanned_count, false);
    set_flags(expected, profile, count, false);
    return (double)unexpected_hit_count / spec->k;
}

const Metric metric_serendipity = {.name = "serendipity",
                                   .needs_train = true,
                                   .composition = COMPOSITION_SUM,
                                   .compute_per_user = compute_serendipity};
