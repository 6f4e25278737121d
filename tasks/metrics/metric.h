/* metric.h: the data and helper functions available to metric implementations. */
#pragma once

#include "tasks/metrics/evaluator.h"

#include <math.h>

struct Evaluator {
    EvaluatorOptions options; /* defaults filled in */
    const Ratings *train;
    uint32_t user_count; /* length of `users` */
    uint32_t *users;
    uint32_t test_item_count; /* exceeds the index of every held-out item */
    RatingGroups *held_out;   /* by user */
    double *ideal_gains;      /* descending for each user, at the offsets of `held_out` */

    /* From the training ratings, if there are any. */
    RatingGroups *profiles;  /* by user */
    uint32_t *rater_counts;  /* by item */
    uint32_t *by_popularity; /* the rated items, by descending rater count */
    uint32_t rated_item_count, training_user_count;
    Partition popular_items, active_users; /* the head is group 0 */
};

/* One user's list, truncated at the cut-off. */
struct UserList {
    uint32_t user, length;
    uint32_t full_length; /* without the cut-off */
    const uint32_t *item;
    const double *gain;
    const bool *is_hit;
    uint32_t hit_count;
    uint32_t held_out_count, relevant_count; /* item counts for this user */
    const double *ideal_gains;
    /* Scratch arrays: a flag for each training item, which the metric must reset to false, and a value for
     * each item of the list or of the user's profile. */
    bool *scratch_flags;
    double *scratch_values;
};

/* A disparity between the rates of groups. A numerator is the sum of `user_metric` over a group of users, or
 * without that the number of a group's items in all lists. */
struct GroupRateMetric {
    const Metric *user_metric;
    bool counts_only_hits;
    void (*add_denominators)(const Evaluator *evaluator, double *denominators);
    double (*compute_disparity)(double *rates, uint32_t count);
};

static inline const Partition *group_rate_get_partition(const GroupRateMetric *metric,
                                                        const Evaluator *evaluator)
{
    return metric->user_metric ? evaluator->options.user_groups : evaluator->options.item_groups;
}

/* Omits the groups whose denominator is 0. Overwrites `numerators`. */
double group_rate_compute_disparity(const GroupRateMetric *metric, double *numerators,
                                    const double *denominators, uint32_t group_count);

double evaluator_compute_gain(const Evaluator *evaluator, double rating);

static inline bool evaluator_is_relevant(const Evaluator *evaluator, double rating)
{
    return !evaluator->options.has_threshold || rating >= evaluator->options.threshold;
}

static inline uint32_t evaluator_get_rater_count(const Evaluator *evaluator, uint32_t item)
{
    return item < evaluator->train->item_count ? evaluator->rater_counts[item] : 0;
}

static inline uint32_t partition_get_group(const Partition *partition, uint32_t entity)
{
    return entity < partition->size ? partition->group[entity] : ID_NONE;
}

/* The user's training items. */
const uint32_t *evaluator_get_profile(const Evaluator *evaluator, uint32_t user, uint32_t *count);
/* The first `k` items of the user's list. */
const uint32_t *rankings_get_top_k(const Rankings *lists, uint32_t user, uint32_t k, uint32_t *count);

/* Sorts `gains` in descending order. */
void sort_descending(double *gains, size_t count);

/* Returns the weight of the 0-based `position`: the configured discount for a -rank metric, otherwise 1. */
double compute_position_weight(const Evaluator *evaluator, const MetricSpec *spec, uint32_t position);

typedef double ItemNovelty(const Evaluator *evaluator, const MetricSpec *spec, const UserList *list,
                           uint32_t position);
/* The weighted mean over a list that all of Vargas and Castells's metrics share. */
double compute_expected_novelty(const Evaluator *evaluator, const MetricSpec *spec, const UserList *list,
                                ItemNovelty *novelty);
