#include "tasks/data/rescale.h"

#include "tasks/data/moments.h"

typedef struct {
    Moments moments;
    double min, max;
} ValueStats;

typedef enum { SCOPE_GLOBAL, SCOPE_USER, SCOPE_ITEM } Scope;

typedef struct {
    Variant variant;
    Scope scope;
    double (*apply)(double rating, const ValueStats *stats);
} Normalization;

static double scale_min_max(double rating, const ValueStats *stats)
{
    return stats->max > stats->min ? (rating - stats->min) / (stats->max - stats->min) : 1;
}

static double scale_by_max(double rating, const ValueStats *stats)
{
    return rating != 0 ? rating / MAX(fabs(stats->min), fabs(stats->max)) : 0;
}

static double subtract_mean(double rating, const ValueStats *stats)
{
    return rating - stats->moments.mean;
}

static double compute_z_score(double rating, const ValueStats *stats)
{
    return stats->max > stats->min
               ? subtract_mean(rating, stats) / moments_compute_population_sd(stats->moments)
               : 0;
}

static double apply_logarithm(double rating, const ValueStats *stats G_GNUC_UNUSED)
{
    return log1p(rating);
}

#define NORMALIZATION(name, scope, apply, help) \
    &(const Normalization){{name, help, NULL}, scope, apply}.variant
const Variant *const normalizations[] = {
    NORMALIZATION("none", SCOPE_GLOBAL, NULL, "leave the ratings as they are"),
    NORMALIZATION("min-max", SCOPE_GLOBAL, scale_min_max, "the lowest rating becomes 0 and the highest 1"),
    NORMALIZATION("max", SCOPE_GLOBAL, scale_by_max, "divide by the greatest absolute rating"),
    NORMALIZATION("z-score", SCOPE_GLOBAL, compute_z_score,
                  "subtract the mean and divide by the standard deviation"),
    NORMALIZATION("log", SCOPE_GLOBAL, apply_logarithm, "ln(1 + rating), for play counts"),
    NORMALIZATION("user-min-max", SCOPE_USER, scale_min_max, "min-max within each user's ratings"),
    NORMALIZATION("user-mean", SCOPE_USER, subtract_mean, "subtract the user's mean"),
    NORMALIZATION("user-z-score", SCOPE_USER, compute_z_score, "z-score within each user's ratings"),
    NORMALIZATION("item-mean", SCOPE_ITEM, subtract_mean, "subtract the item's mean"),
    NORMALIZATION("auto", SCOPE_GLOBAL, NULL, "log for counts, and none for other data"),
    NULL,
};

static uint32_t get_group(const Ratings *ratings, Scope scope, size_t row)
{
    return scope == SCOPE_USER ? ratings->user[row] : scope == SCOPE_ITEM ? ratings->item[row] : 0;
}

static ValueStats *compute_group_stats(const Ratings *ratings, Scope scope)
{
    ValueStats *group_stats = g_new0(ValueStats, MAX(ratings->user_count, ratings->item_count));
    for (size_t row = 0; row < ratings->count; row++) {
        ValueStats *stats = &group_stats[get_group(ratings, scope, row)];
        double rating = ratings->rating[row];
        stats->min = stats->moments.count > 0 ? MIN(stats->min, rating) : rating;
        stats->max = stats->moments.count > 0 ? MAX(stats->max, rating) : rating;
        moments_add_value(&stats->moments, rating);
    }
    return group_stats;
}

bool rescale_normalize_ratings(Ratings *ratings, const Variant *normalization, bool has_counts, GError **err)
{
    static const Normalization log_counts = {.scope = SCOPE_GLOBAL, .apply = apply_logarithm};
    const Normalization *method = has_counts && g_str_equal(normalization->name, "auto")
                                      ? &log_counts
                                      : (const Normalization *)normalization;
    if (!method->apply)
        return true;
    g_autofree ValueStats *group_stats = compute_group_stats(ratings, method->scope);
    for (size_t row = 0; row < ratings->count; row++) {
        double rating = ratings->rating[row];
        ratings->rating[row] = method->apply(rating, &group_stats[get_group(ratings, method->scope, row)]);
        if (!isfinite(ratings->rating[row]))
            return fail(err, "normalize=%s has no value for the rating %g, from user '%s' for item '%s'",
                        normalization->name, rating, ids_get_name(ratings->users, ratings->user[row]),
                        ids_get_name(ratings->items, ratings->item[row]));
    }
    return true;
}

void rescale_discretize_by_width(Ratings *ratings, uint32_t bin_count)
{
    g_autofree ValueStats *stats = compute_group_stats(ratings, SCOPE_GLOBAL);
    for (size_t row = 0; row < ratings->count; row++) {
        /* The epsilon prevents rounding from moving a rating on a boundary into the lower bin. */
        double bin = 1 + floor(scale_min_max(ratings->rating[row], stats) * bin_count + 1e-9);
        ratings->rating[row] = MIN(bin, bin_count);
    }
}

void rescale_discretize_by_frequency(Ratings *ratings, uint32_t bin_count)
{
    g_autofree uint32_t *rows = ratings_list_all_rows(ratings);
    ratings_sort_by_value(ratings, rows, ratings->count);
    for (size_t first = 0, end = 0; first < ratings->count; first = end) {
        while (end < ratings->count && ratings->rating[rows[end]] == ratings->rating[rows[first]])
            end++;
        size_t bin = 1 + (first + end) * bin_count / (2 * ratings->count);
        for (size_t i = first; i < end; i++)
            ratings->rating[rows[i]] = (double)bin;
    }
}
