#include "tasks/metafeatures/collaborative.h"

FeatureInput feature_input_from_entity(const Profiles *profiles, uint32_t entity)
{
    return (FeatureInput){.profile = profiles->profiles[entity], .scale = profiles->scale};
}

FeatureInput feature_input_from_pair(const Profiles *users, uint32_t user, const Profiles *items,
                                     uint32_t item)
{
    const Profile *a = &users->profiles[user], *b = &items->profiles[item];
    const ProfileScale *x = &users->scale, *y = &items->scale;
    return (FeatureInput){
        .profile = {moments_merge(a->ratings, b->ratings), moments_merge(a->times, b->times),
                    a->cube_sum + b->cube_sum, (a->mean + b->mean) / 2,
                    a->neighbour_count + b->neighbour_count, a->day_count + b->day_count, a->runs,
                    a->run_count},
        .item_runs = b->runs,
        .item_run_count = b->run_count,
        .scale = {x->entity_count + y->entity_count, x->opposite_count + y->opposite_count,
                  x->max_rating_count + y->max_rating_count, x->max_neighbour_count + y->max_neighbour_count,
                  x->max_day_count + y->max_day_count},
    };
}

static double divide_or_zero(double numerator, double denominator)
{
    return denominator != 0 ? numerator / denominator : 0;
}

/* Returns 0 if the mean is zero up to rounding error, as for centred ratings, where the ratio is undefined.
 */
static double divide_by_mean(double value, Moments ratings)
{
    return fabs(ratings.mean) > 1e-9 * moments_compute_population_sd(ratings) ? value / ratings.mean : 0;
}

/* Half the mean absolute difference, divided by the mean. Each interval between adjacent values counts once
 * for every pair of ratings that spans it. */
static double compute_gini(const FeatureInput *input)
{
    const Profile *profile = &input->profile;
    double n = profile->ratings.count, lower_count = 0, previous = 0, differences = 0;
    for (size_t i = 0, j = 0; i < profile->run_count || j < input->item_run_count;) {
        bool is_from_profile =
            j == input->item_run_count ||
            (i < profile->run_count && profile->runs[i].value <= input->item_runs[j].value);
        ValueRun run = is_from_profile ? profile->runs[i++] : input->item_runs[j++];
        differences += (run.value - previous) * lower_count * (n - lower_count);
        previous = run.value;
        lower_count += run.count;
    }
    return divide_by_mean(divide_or_zero(differences, n * n), profile->ratings);
}

static double compute_standard_deviation(const FeatureInput *input)
{
    return moments_compute_sample_sd(input->profile.ratings);
}

static double compute_variation_coefficient(const FeatureInput *input)
{
    return divide_by_mean(compute_standard_deviation(input), input->profile.ratings);
}

static double compute_pq_mean(const FeatureInput *input)
{
    const Profile *profile = &input->profile;
    bool has_variance = profile->ratings.squared_deviation_sum > 0 && profile->cube_sum != 0;
    return has_variance ? profile->ratings.mean / cbrt(profile->cube_sum / profile->ratings.count) : 1;
}

static double get_mean(const FeatureInput *input)
{
    return input->profile.mean;
}

static double compute_log_rating_count(const FeatureInput *input)
{
    return log2(MAX(input->profile.ratings.count, 1));
}

static double compute_unrated_fraction(const FeatureInput *input)
{
    return 1 - input->profile.ratings.count / input->scale.opposite_count;
}

static double compute_normalized_unrated_fraction(const FeatureInput *input)
{
    return 1 - input->profile.ratings.count / input->scale.max_rating_count;
}

static double compute_neighbour_fraction(const FeatureInput *input)
{
    return input->profile.neighbour_count / input->scale.entity_count;
}

static double compute_normalized_neighbour_count(const FeatureInput *input)
{
    return divide_or_zero(input->profile.neighbour_count, input->scale.max_neighbour_count);
}

static double compute_log_day_count(const FeatureInput *input)
{
    return log2(MAX(input->profile.day_count, 1));
}

static double compute_normalized_day_count(const FeatureInput *input)
{
    return input->profile.day_count / input->scale.max_day_count;
}

static double compute_log_time_deviation(const FeatureInput *input)
{
    double deviation = moments_compute_population_sd(input->profile.times);
    return deviation > 0 ? log10(deviation) : 0;
}

const CollaborativeFeature collaborative_features[] = {
    {"Gini", .compute = compute_gini},
    {"Pearson", .compute = compute_variation_coefficient},
    {"PqMean", .compute = compute_pq_mean},
    {"SD", .compute = compute_standard_deviation},
    {"Mean", .compute = get_mean},
    {"LogOfAmountRatings", .compute = compute_log_rating_count},
    {"PR", .compute = compute_unrated_fraction},
    {"NPR", .compute = compute_normalized_unrated_fraction},
    {"PCR", compute_neighbour_fraction, .needs_neighbours = true},
    {"NPCR", compute_normalized_neighbour_count, .needs_neighbours = true},
    {"LogOfDateRatings", compute_log_day_count, .needs_time = true},
    {"PRDateRatings", compute_normalized_day_count, .needs_time = true},
    {"LogSdevDate", compute_log_time_deviation, .needs_time = true},
    {0},
};
