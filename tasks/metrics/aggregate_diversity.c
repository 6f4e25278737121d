/* The distribution of all recommendations over the catalogue, which is the training items and any other
 * recommended item. */
#include "tasks/metrics/metric.h"
#include "tasks/numeric/sorting.h"

typedef double DistributionMetric(const double *sorted_fractions, uint32_t count);

static double evaluate_distribution(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists,
                                    DistributionMetric *compute_metric)
{
    uint32_t item_count = ids_get_count(evaluator->train->items), catalogue_size = 0;
    g_autofree double *fractions = g_new0(double, item_count);
    double recommendation_count = 0;
    for (uint32_t i = 0; i < evaluator->user_count; i++) {
        uint32_t length = 0;
        const uint32_t *top = rankings_get_top_k(lists, evaluator->users[i], spec->k, &length);
        for (uint32_t position = 0; position < length; position++)
            fractions[top[position]]++;
        recommendation_count += length;
    }
    /* Without recommendations, each metric has its worst value. */
    if (recommendation_count == 0)
        return spec->metric->direction == DIRECTION_MINIMIZE;
    /* Only the listed items are sorted, as they are often few. Negation makes the order descending. */
    uint32_t listed_count = 0;
    for (uint32_t item = 0; item < item_count; item++) {
        double count = fractions[item];
        catalogue_size += count > 0 || evaluator_get_rater_count(evaluator, item);
        fractions[item] = 0;
        fractions[listed_count] = 0 - count;
        listed_count += count > 0;
    }
    sort_doubles(fractions, listed_count);
    for (uint32_t i = 0; i < listed_count; i++)
        fractions[i] /= -recommendation_count;
    return compute_metric(fractions, catalogue_size);
}

static double compute_nonzero_fraction(const double *fractions, uint32_t count)
{
    uint32_t listed_count = 0;
    while (listed_count < count && fractions[listed_count] > 0)
        listed_count++;
    return (double)listed_count / count;
}

static double compute_gini_index(const double *sorted_fractions, uint32_t count)
{
    double sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += (count - 1 - 2.0 * i) * sorted_fractions[i];
    return count > 1 ? MAX(sum, 0) / (count - 1) : 0;
}

static double compute_shannon_entropy(const double *fractions, uint32_t count)
{
    double sum = 0;
    for (uint32_t i = 0; i < count && fractions[i] > 0; i++)
        sum -= fractions[i] * log2(fractions[i]);
    return sum;
}

static double compute_gini_simpson_index(const double *fractions, uint32_t count)
{
    double collision_probability = 0;
    for (uint32_t i = 0; i < count; i++)
        collision_probability += fractions[i] * fractions[i];
    return 1 - collision_probability;
}

static double evaluate_coverage(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists)
{
    return evaluate_distribution(evaluator, spec, lists, compute_nonzero_fraction);
}

static double evaluate_gini(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists)
{
    return evaluate_distribution(evaluator, spec, lists, compute_gini_index);
}

static double evaluate_entropy(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists)
{
    return evaluate_distribution(evaluator, spec, lists, compute_shannon_entropy);
}

static double evaluate_gini_simpson(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists)
{
    return evaluate_distribution(evaluator, spec, lists, compute_gini_simpson_index);
}

const Metric metric_coverage = {
    .name = "coverage", .needs_train = true, .compute_aggregate = evaluate_coverage};
const Metric metric_gini = {
    .name = "gini", .direction = DIRECTION_MINIMIZE, .needs_train = true, .compute_aggregate = evaluate_gini};
const Metric metric_entropy = {.name = "entropy", .needs_train = true, .compute_aggregate = evaluate_entropy};
const Metric metric_gini_simpson = {
    .name = "gini-simpson", .needs_train = true, .compute_aggregate = evaluate_gini_simpson};
