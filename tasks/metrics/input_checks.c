#include "tasks/metrics/input_checks.h"

#include "tasks/data/moments.h"

/* With fewer ratings, their range and deviation are unreliable estimates of the scale. */
enum { MIN_SCALE_ROWS = 20 };

bool check_no_shared_pairs(const Ratings *train, const Ratings *test, const char *train_path,
                           const char *test_path, GError **err)
{
    g_autofree uint32_t *matches = ratings_find_pairs(train, test);
    size_t shared_count = 0, first_row = 0;
    for (size_t row = test->count; row-- > 0;) {
        if (matches[row] != ID_NONE) {
            shared_count++;
            first_row = row;
        }
    }
    return shared_count == 0 ||
           fail(
               err,
               "%zu of the %zu test pairs in %s are also in train (%s); the first is user '%s', item '%s'. "
               "Remove them with `folds strategy=given`, or set overlap=allow to evaluate repeat consumption",
               shared_count, test->count, test_path, train_path,
               ids_get_name(test->users, test->user[first_row]),
               ids_get_name(test->items, test->item[first_row]));
}

bool check_rating_scale(const double *predicted, const Ratings *train, const Ratings *test, const char *path,
                        GError **err)
{
    static const char remedy[] = "use a list metric such as ndcg@10, or set score_scale=any";
    RatingRange range = ratings_get_range(test);
    if (train && !train->is_implicit) {
        range.min = MIN(range.min, ratings_get_range(train).min);
        range.max = MAX(range.max, ratings_get_range(train).max);
    }
    bool is_range_known = test->count + (train ? train->count : 0) >= MIN_SCALE_ROWS;
    if (test->is_implicit || (is_range_known && range.min == range.max))
        return fail(err, "rmse and mae need ratings that vary, and every test rating is %g; %s",
                    test->rating[0], remedy);
    Moments scores = {0}, ratings = {0};
    RatingRange score_range = {INFINITY, -INFINITY};
    size_t outside_count = 0;
    double margin = 0.1 * (range.max - range.min);
    for (size_t row = 0; row < test->count; row++) {
        moments_add_value(&scores, predicted[row]);
        moments_add_value(&ratings, test->rating[row]);
        score_range =
            (RatingRange){MIN(score_range.min, predicted[row]), MAX(score_range.max, predicted[row])};
        outside_count += predicted[row] < range.min - margin || predicted[row] > range.max + margin;
    }
    if (score_range.min == score_range.max && outside_count == 0)
        return true;
    /* A rating predictor is nearly unbiased, however weak. The second term allows for sampling error. */
    double max_bias = moments_compute_population_sd(ratings) * (0.5 + 3 / sqrt((double)test->count));
    double bias = fabs(scores.mean - ratings.mean);
    bool is_off_scale = test->count >= MIN_SCALE_ROWS ? 4 * outside_count > test->count || bias > max_bias
                                                      : (is_range_known || bias > fabs(ratings.mean) / 2) &&
                                                            2 * outside_count > test->count;
    return !is_off_scale || fail(err,
                                 "rmse and mae need predicted ratings, but the scores in %s only rank items: "
                                 "they run from %.4g to "
                                 "%.4g with mean %.4g, and the ratings from %g to %g with mean %.4g; %s",
                                 path, score_range.min, score_range.max, scores.mean, range.min, range.max,
                                 ratings.mean, remedy);
}
