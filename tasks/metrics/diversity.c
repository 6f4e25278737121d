/* Distance-based novelty: from the user's profile (EPD) and within the list (EILD); Vargas and Castells,
 * 2011. */
#include "tasks/metrics/metric.h"

static double compute_profile_distance(const Evaluator *evaluator, const MetricSpec *spec G_GNUC_UNUSED,
                                       const UserList *list, uint32_t position)
{
    uint32_t count = 0, distance_count = 0;
    const uint32_t *profile = evaluator_get_profile(evaluator, list->user, &count);
    evaluator->options.distances(evaluator->options.distances_data, list->item[position], profile, count,
                                 list->scratch_values);
    double sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!isnan(list->scratch_values[i])) {
            sum += list->scratch_values[i];
            distance_count++;
        }
    }
    return distance_count ? sum / distance_count : 0;
}

static double compute_list_distance(const Evaluator *evaluator, const MetricSpec *spec, const UserList *list,
                                    uint32_t position)
{
    evaluator->options.distances(evaluator->options.distances_data, list->item[position], list->item,
                                 list->length, list->scratch_values);
    double sum = 0, weight_sum = 0;
    for (uint32_t other = 0; other < list->length; other++) {
        if (other == position || isnan(list->scratch_values[other]) ||
            (spec->is_relevance_weighted && !list->is_hit[other]))
            continue;
        double weight = compute_position_weight(evaluator, spec, other > position ? other - position - 1 : 0);
        sum += weight * list->scratch_values[other];
        weight_sum += weight;
    }
    return weight_sum > 0 ? sum / weight_sum : 0;
}

static double compute_epd(const Evaluator *evaluator, const MetricSpec *spec, const UserList *list)
{
    return compute_expected_novelty(evaluator, spec, list, compute_profile_distance);
}

static double compute_eild(const Evaluator *evaluator, const MetricSpec *spec, const UserList *list)
{
    return compute_expected_novelty(evaluator, spec, list, compute_list_distance);
}

const Metric metric_epd = {.name = "epd",
                           .needs_train = true,
                           .needs_distance = true,
                           .supports_weighting = true,
                           .composition = COMPOSITION_MEAN,
                           .compute_per_user = compute_epd};
const Metric metric_eild = {.name = "eild",
                            .needs_distance = true,
                            .supports_weighting = true,
                            .composition = COMPOSITION_PAIRWISE,
                            .compute_per_user = compute_eild};
