#include "tasks/metafeatures/content.h"

#include "support/number.h"
#include "tasks/metafeatures/profiles.h"

#include <string.h>

static double compute_entropy(const double *weights, size_t count)
{
    double total = 0, sum = 0;
    for (size_t i = 0; i < count; i++)
        total += fabs(weights[i]);
    for (size_t i = 0; i < count; i++)
        sum -= fabs(weights[i]) / total * log(fabs(weights[i]) / total);
    return sum;
}

static double count_distinct_terms(const double *weights G_GNUC_UNUSED, size_t count)
{
    return (double)count;
}

#define BY_THRESHOLD(name, similarity) \
    {"Mean_" name "_Abv", NULL, similarity, MEAN_ABOVE}, \
        {"Mean_" name "_Blw", NULL, similarity, MEAN_BELOW}, \
        {"SD_" name "_Abv", NULL, similarity, SD_ABOVE}, \
    { \
        "SD_" name "_Blw", NULL, similarity, SD_BELOW \
    }

const ContentFeature content_features[] = {
    {"Entropy", .compute = compute_entropy},
    {"CountSize", .compute = count_distinct_terms},
    {"Cosine", NULL, SIMILARITY_COSINE, MEAN_OF_ALL},
    {"Dice", NULL, SIMILARITY_DICE, MEAN_OF_ALL},
    {"Jaccard", NULL, SIMILARITY_JACCARD, MEAN_OF_ALL},
    BY_THRESHOLD("Cosine", SIMILARITY_COSINE),
    BY_THRESHOLD("Dice", SIMILARITY_DICE),
    BY_THRESHOLD("Jaccard", SIMILARITY_JACCARD),
    {0},
};

bool rating_threshold_parse(const char *text, RatingThreshold *threshold, GError **err)
{
    *threshold =
        (RatingThreshold){.is_upper_bound = *text == '-', .is_relative = g_str_has_suffix(text, "%")};
    g_autofree char *number = g_strndup(text + threshold->is_upper_bound,
                                        strlen(text) - threshold->is_upper_bound - threshold->is_relative);
    return number_parse_double(number, strlen(number), &threshold->value) ||
           fail(err, "'%s' is not a valid threshold; expected a value such as 4, -2, 50%% or -50%%", text);
}

Sparse *content_build_user_documents(const Ratings *train, const Sparse *items, RatingThreshold threshold)
{
    g_auto(Profiles) users = threshold.is_relative ? profiles_build_users(train, false) : (Profiles){0};
    g_autofree SparseEntry *selected = g_new(SparseEntry, train->count);
    size_t count = 0;
    for (size_t row = 0; row < train->count; row++) {
        double bound = threshold.value, tolerance = 0, rating = train->rating[row];
        if (users.profiles) {
            Moments user_moments = users.profiles[train->user[row]].ratings;
            bound = user_moments.mean + moments_compute_population_sd(user_moments) * threshold.value / 100;
            tolerance = 1e-12 * fabs(bound); /* absorbs rounding error in `bound` */
        }
        if (threshold.is_upper_bound ? rating <= bound + tolerance : rating >= bound - tolerance)
            selected[count++] = (SparseEntry){train->user[row], train->item[row], 1};
    }
    g_autoptr(Sparse) rated =
        vectors_from_entries(selected, count, ids_get_count(train->users), items->row_count);
    return vectors_multiply_matrices(rated, items);
}

/* Fills `column`, whose values are `stride` elements apart, and min-max scales it. */
static void compute_scaled_column(const Sparse *documents, const uint32_t *entities, size_t count,
                                  const ContentFeature *feature, double *column, size_t stride)
{
    double min_value = INFINITY, max_value = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        const size_t *start = documents->start + entities[i];
        double value = column[entities[i] * stride] =
            feature->compute(documents->value + start[0], start[1] - start[0]);
        min_value = MIN(min_value, value);
        max_value = MAX(max_value, value);
    }
    for (size_t i = 0; i < count; i++)
        column[entities[i] * stride] =
            max_value - min_value > 1e-12
                ? (column[entities[i] * stride] - min_value) / (max_value - min_value)
                : 0;
}

double *content_compute_features(const Sparse *documents, const Ids *ids, const bool *is_listed,
                                 const ContentFeature *const *features, size_t count, double threshold)
{
    g_autofree uint32_t *entities = ids_sort_indexes(ids);
    size_t entity_count = 0;
    for (uint32_t i = 0; i < ids_get_count(ids); i++)
        if (is_listed[entities[i]])
            entities[entity_count++] = entities[i];
    double *values = g_new0(double, ids_get_count(ids) * count);
    g_autofree SimilarityStats *stats = NULL;
    for (size_t f = 0; f < count; f++) {
        if (features[f]->compute) {
            compute_scaled_column(documents, entities, entity_count, features[f], values + f, count);
            continue;
        }
        if (!stats)
            stats = similarity_stats_compute(documents, entities, entity_count, threshold);
        for (uint32_t row = 0; row < ids_get_count(ids); row++)
            values[row * count + f] = stats[row].values[features[f]->similarity][features[f]->statistic];
    }
    return values;
}
