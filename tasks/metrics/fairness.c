/* Disparities between user groups and between item groups. Each is NaN with fewer than two groups. */
#include "tasks/metrics/metric.h"

extern const Metric metric_ndcg;

static void add_to_group(const Partition *partition, uint32_t entity, double value, double *sums)
{
    uint32_t group = partition_get_group(partition, entity);
    if (group != ID_NONE)
        sums[group] += value;
}

double group_rate_compute_disparity(const GroupRateMetric *metric, double *numerators,
                                    const double *denominators, uint32_t group_count)
{
    uint32_t count = 0;
    for (uint32_t group = 0; group < group_count; group++)
        if (denominators[group] > 0)
            numerators[count++] = numerators[group] / denominators[group];
    return count < 2 ? NAN : metric->compute_disparity(numerators, count);
}

static void add_user_values(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists,
                            double *numerators)
{
    g_autofree double *values = g_new(double, evaluator->user_count);
    evaluator_evaluate_lists(evaluator,
                             &(MetricSpec){.metric = spec->metric->group_rate->user_metric, .k = spec->k},
                             lists, values);
    for (uint32_t i = 0; i < evaluator->user_count; i++)
        add_to_group(evaluator->options.user_groups, evaluator->users[i], values[i], numerators);
}

static void add_listed_items(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists,
                             double *numerators)
{
    bool counts_only_hits = spec->metric->group_rate->counts_only_hits;
    g_autofree uint32_t *last_relevant_user = g_new0(uint32_t, ids_get_count(evaluator->train->items));
    const RatingGroups *held_out = evaluator->held_out;
    for (uint32_t i = 0; i < evaluator->user_count; i++) {
        uint32_t user = evaluator->users[i], length = 0;
        for (size_t offset = held_out->start[user]; offset < held_out->start[user + 1]; offset++)
            if (evaluator_is_relevant(evaluator, held_out->rating[offset]))
                last_relevant_user[held_out->other[offset]] = i + 1;
        const uint32_t *top = rankings_get_top_k(lists, user, spec->k, &length);
        for (uint32_t position = 0; position < length; position++)
            add_to_group(evaluator->options.item_groups, top[position],
                         !counts_only_hits || last_relevant_user[top[position]] == i + 1, numerators);
    }
}

static double evaluate_group_rates(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists)
{
    const GroupRateMetric *metric = spec->metric->group_rate;
    uint32_t group_count = group_rate_get_partition(metric, evaluator)->group_count;
    g_autofree double *numerators = g_new0(double, group_count);
    g_autofree double *denominators = g_new0(double, group_count);
    (metric->user_metric ? add_user_values : add_listed_items)(evaluator, spec, lists, numerators);
    metric->add_denominators(evaluator, denominators);
    return group_rate_compute_disparity(metric, numerators, denominators, group_count);
}

static double compute_relative_deviation(double *rates, uint32_t count)
{
    double mean = 0, variance = 0;
    for (uint32_t i = 0; i < count; i++)
        mean += rates[i] / count;
    for (uint32_t i = 0; i < count; i++)
        variance += (rates[i] - mean) * (rates[i] - mean) / count;
    return mean > 0 ? sqrt(variance) / mean : 0;
}

static double compute_mean_difference(double *rates, uint32_t count)
{
    /* In descending order, each rate is the larger one in its pair with every later rate. */
    sort_descending(rates, count);
    double difference_sum = 0;
    for (uint32_t i = 0; i < count; i++)
        difference_sum += (count - 1 - 2.0 * i) * rates[i];
    return difference_sum / (count * (count - 1.0) / 2);
}

static void add_users(const Evaluator *evaluator, double *denominators)
{
    for (uint32_t i = 0; i < evaluator->user_count; i++)
        add_to_group(evaluator->options.user_groups, evaluator->users[i], 1, denominators);
}

static void add_candidate_items(const Evaluator *evaluator, double *denominators)
{
    for (uint32_t i = 0; i < evaluator->rated_item_count; i++)
        add_to_group(evaluator->options.item_groups, evaluator->by_popularity[i], evaluator->user_count,
                     denominators);
    for (uint32_t i = 0; i < evaluator->user_count; i++) {
        uint32_t length = 0;
        const uint32_t *profile = evaluator_get_profile(evaluator, evaluator->users[i], &length);
        for (uint32_t j = 0; j < length; j++)
            add_to_group(evaluator->options.item_groups, profile[j], -1, denominators);
    }
}

static void add_relevant_items(const Evaluator *evaluator, double *denominators)
{
    const RatingGroups *held_out = evaluator->held_out;
    for (size_t offset = 0; offset < held_out->start[held_out->group_count]; offset++)
        add_to_group(evaluator->options.item_groups, held_out->other[offset],
                     evaluator_is_relevant(evaluator, held_out->rating[offset]), denominators);
}

#define FAIRNESS_METRIC(name_, ...) \
    { \
        .name = name_, .direction = DIRECTION_MINIMIZE, .needs_train = true, \
        .compute_aggregate = evaluate_group_rates, .group_rate = &(const GroupRateMetric) \
        { \
            __VA_ARGS__ \
        } \
    }

/* The mean absolute difference in NDCG between pairs of groups (Deldjoo et al., 2021). */
const Metric metric_user_mad =
    FAIRNESS_METRIC("user-mad", .user_metric = &metric_ndcg, .add_denominators = add_users,
                    .compute_disparity = compute_mean_difference);
/* Statistical parity: the probability that a candidate item is recommended (Zhu et al., 2020). */
const Metric metric_item_rsp = FAIRNESS_METRIC("item-rsp", .add_denominators = add_candidate_items,
                                               .compute_disparity = compute_relative_deviation);
/* Equal opportunity: the probability that a relevant item is recommended (Zhu et al., 2020). */
const Metric metric_item_reo =
    FAIRNESS_METRIC("item-reo", .counts_only_hits = true, .add_denominators = add_relevant_items,
                    .compute_disparity = compute_relative_deviation);
