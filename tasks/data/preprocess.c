#include "support/number.h"
#include "tasks/core/task.h"
#include "tasks/data/filters.h"
#include "tasks/data/item_features.h"
#include "tasks/data/relevance.h"
#include "tasks/data/rescale.h"
#include "tasks/data/summary.h"

#include <math.h>
#include <string.h>

static double get_real_or_default(const Settings *settings, const char *name, double default_value)
{
    return settings_has_value(settings, name) ? settings_get_double(settings, name) : default_value;
}

static uint32_t get_core_size(const Settings *settings, const char *name)
{
    return (uint32_t)settings_get_int(settings, settings_has_value(settings, name) ? name : "core");
}

static bool check_not_empty(const Ratings *ratings, const char *path, const char *cause, GError **err)
{
    return ratings->count > 0 || fail(err, "%s: no ratings are left after %s", path, cause);
}

static bool filter_ratings(Ratings *ratings, const Settings *settings, const char *path, GError **err)
{
    if (settings_has_value(settings, "min_rating") || settings_has_value(settings, "max_rating"))
        filter_by_rating(ratings, get_real_or_default(settings, "min_rating", -INFINITY),
                         get_real_or_default(settings, "max_rating", INFINITY));
    return check_not_empty(ratings, path,
                           ratings->is_implicit ? "min_rating and max_rating, as it has no rating column"
                                                : "min_rating and max_rating",
                           err);
}

static bool filter_relevant_rows(Ratings *ratings, const Relevance *relevance, const char *path, GError **err)
{
    if (ratings->count == 0 || !relevance->has_threshold)
        return true;
    if (!relevance_check_threshold_reached(relevance, ratings, path, err))
        return false;
    filter_by_rating(ratings, relevance->threshold, INFINITY);
    return true;
}

static bool filter_rows(Ratings *ratings, const Settings *settings, const char *path, GError **err)
{
    if (settings_get_double(settings, "sample") < 1)
        filter_by_sampling(ratings, settings_get_double(settings, "sample"),
                           settings_get_choice_index(settings, "sample_by"),
                           (uint64_t)settings_get_int(settings, "seed"));
    if (!check_not_empty(ratings, path, "sampling", err))
        return false;
    uint32_t per_user = get_core_size(settings, "user_core"), per_item = get_core_size(settings, "item_core");
    if (per_user > 1 || per_item > 1)
        filter_k_core(ratings, per_user, per_item);
    return check_not_empty(ratings, path, "the k-core filter; lower core, user_core or item_core", err);
}

static bool rescale_ratings(Ratings *ratings, const Settings *settings, bool has_counts, GError **err)
{
    bool binarize = settings_get_bool(settings, "binarize");
    for (size_t row = 0; binarize && row < ratings->count; row++)
        ratings->rating[row] = 1;
    if (!rescale_normalize_ratings(ratings, settings_get_variant(settings, "normalize"), has_counts, err))
        return false;
    if (settings_has_value(settings, "discretize")) {
        bool by_width = g_str_equal(settings_get_string(settings, "bins"), "equal-width");
        (by_width ? rescale_discretize_by_width : rescale_discretize_by_frequency)(
            ratings, (uint32_t)settings_get_int(settings, "discretize"));
    }
    return true;
}

static bool write_item_features(const Task *task, Ids *items, GError **err)
{
    ItemOptions options = item_options_from_settings(task_get_settings(task));
    options.add_items = true;
    const char *path = task_get_input_path(task, "items");
    g_autoptr(ItemFeatures) features = path ? item_features_read(path, items, &options, err) : NULL;
    return (features || !path) &&
           item_features_write(features, items, task_get_output_path(task, "items"), err);
}

/* A test file without ratings copies them from `ratings`. A pair that is absent there gets the maximum
 * rating. */
static void copy_test_ratings(Ratings *test, const Ratings *ratings)
{
    g_autofree uint32_t *matches = ratings_find_pairs(ratings, test);
    double max_rating = ratings_get_range(ratings).max;
    for (size_t row = 0; row < test->count; row++)
        test->rating[row] = matches[row] == ID_NONE ? max_rating : ratings->rating[matches[row]];
    test->is_implicit = ratings->is_implicit;
}

/* Returns no rows if the task has no input `test`. */
static Ratings *read_test(const Task *task, const RatingsFormat *format, const Ratings *ratings, GError **err)
{
    const char *path = task_get_input_path(task, "test");
    if (!path)
        return ratings_select_rows(ratings, NULL, 0);
    g_autoptr(Ratings) test =
        ratings_read_with_format(path, format, ratings->users, ratings->items, NULL, err);
    if (!test || !ratings_check_overlap(ratings, test, path, err))
        return NULL;
    if (test->is_implicit)
        copy_test_ratings(test, ratings);
    return filter_ratings(test, task_get_settings(task), path, err) ? g_steal_pointer(&test) : NULL;
}

static void *concatenate_arrays(const void *first, size_t first_size, const void *second, size_t second_size)
{
    char *joined = g_malloc(first_size + second_size + 1);
    memcpy(joined, first, first_size);
    memcpy(joined + first_size, second, second_size);
    return joined;
}

/* Rescales both as one data set, so that equal ratings stay equal. */
static bool rescale_with_test(Ratings *ratings, Ratings *test, const Settings *settings, bool has_counts,
                              GError **err)
{
    if (test->count == 0)
        return rescale_ratings(ratings, settings, has_counts, err);
    size_t count = ratings->count, id_size = sizeof(uint32_t), rating_size = sizeof(double);
    g_autoptr(Ratings) all = g_memdup2(test, sizeof *test);
    all->count += count;
    all->time = NULL;
    all->user = concatenate_arrays(ratings->user, count * id_size, test->user, test->count * id_size);
    all->item = concatenate_arrays(ratings->item, count * id_size, test->item, test->count * id_size);
    all->rating =
        concatenate_arrays(ratings->rating, count * rating_size, test->rating, test->count * rating_size);
    if (!rescale_ratings(all, settings, has_counts, err))
        return false;
    memcpy(ratings->rating, all->rating, count * rating_size);
    memcpy(test->rating, all->rating + count, test->count * rating_size);
    return true;
}

static bool check_threshold(const char *text, GError **err)
{
    double threshold;
    return g_strv_contains(CHOICES("auto", "none"), text) ||
           number_parse_double(text, strlen(text), &threshold) ||
           fail(err, "'%s' is not a threshold; expected auto, none or a number", text);
}

static Relevance choose_relevance(const Ratings *ratings, const Settings *settings)
{
    Relevance relevance = relevance_choose(ratings, feedback_detect(ratings));
    const char *text = settings_get_string(settings, "threshold");
    if (!g_str_equal(text, "auto"))
        relevance.has_threshold = number_parse_double(text, strlen(text), &relevance.threshold);
    return relevance;
}

/* Moves the threshold from the scale of `original` to that of `rescaled`. Returns false if no threshold on
 * the new scale selects the same rows. */
static bool rescale_threshold(Relevance *relevance, const double *original, const Ratings *rescaled)
{
    if (!relevance->has_threshold ||
        memcmp(original, rescaled->rating, rescaled->count * sizeof(double)) == 0)
        return true;
    double min_relevant = INFINITY, max_irrelevant = -INFINITY;
    for (size_t row = 0; row < rescaled->count; row++) {
        if (original[row] >= relevance->threshold)
            min_relevant = MIN(min_relevant, rescaled->rating[row]);
        else
            max_irrelevant = MAX(max_irrelevant, rescaled->rating[row]);
    }
    relevance->threshold = min_relevant;
    return max_irrelevant < min_relevant;
}

/* Rescales the ratings, and writes the relevance rule for the new scale. */
static bool rescale_and_write_relevance(const Task *task, Ratings *ratings, Ratings *test,
                                        Relevance relevance, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const char *threshold = settings_get_string(settings, "threshold");
    bool is_auto = g_str_equal(threshold, "auto");
    if (!is_auto &&
        !relevance_check_threshold_reached(&relevance, ratings, task_get_input_path(task, "ratings"), err))
        return false;
    bool has_relevant_row = relevance_includes_rating(&relevance, ratings_get_range(ratings).max);
    g_autofree char *description = relevance_describe(&relevance, ratings);
    g_autofree double *original = g_memdup2(ratings->rating, ratings->count * sizeof(double));
    if (!rescale_with_test(ratings, test, settings, relevance.feedback == FEEDBACK_COUNTS, err))
        return false;
    bool is_preserved = has_relevant_row && rescale_threshold(&relevance, original, ratings);
    if (!is_preserved && !is_auto)
        return fail(
            err,
            "threshold=%s has no equivalent after binarize, normalize or discretize; use min_rating=%s "
            "to drop the lower ratings",
            threshold, threshold);
    if (is_auto && !is_preserved) {
        relevance = relevance_choose(ratings, feedback_detect(ratings));
        g_free(description);
        description = relevance_describe(&relevance, ratings);
    }
    task_log_message("relevance: %s", description);
    return relevance_write(&relevance, description, task_get_output_path(task, "relevance"), err);
}

static bool run_preprocess(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const char *path = task_get_input_path(task, "ratings");
    /* A later row of a pair would hide the first interaction from a time split that follows. */
    RatingsFormat format = ratings_format_from_settings(settings, DUPLICATES_EARLIEST);
    RatingsCounts counts;
    g_autoptr(Ids) users = ids_new(), items = ids_new();
    g_autoptr(Ratings) ratings = ratings_read_with_format(path, &format, users, items, &counts, err);
    g_autoptr(Ratings) test = ratings ? read_test(task, &format, ratings, err) : NULL;
    if (!test)
        return false;
    /* Precedes filtering, which can remove the extremes of the rating scale. */
    Relevance relevance = choose_relevance(ratings, settings);
    relevance.binary_gain |= settings_get_bool(settings, "binarize");
    if (settings_get_bool(settings, "relevant_only") &&
        (!filter_relevant_rows(ratings, &relevance, path, err) ||
         !filter_relevant_rows(test, &relevance, task_get_input_path(task, "test"), err)))
        return false;
    if (!write_item_features(task, items, err) || !filter_ratings(ratings, settings, path, err) ||
        !filter_rows(ratings, settings, path, err) ||
        !rescale_and_write_relevance(task, ratings, test, relevance, err))
        return false;
    if (ratings->count < counts.row_count)
        task_log_message("kept %zu of %zu rows", ratings->count, counts.row_count);
    return ratings_write(ratings, NULL, ratings->count, task_get_output_path(task, "ratings"), err) &&
           ratings_write(test, NULL, test->count, task_get_output_path(task, "test"), err) &&
           summary_write(ratings, &counts, task_get_output_path(task, "summary"), err);
}

static bool check_preprocess(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    if (get_real_or_default(settings, "min_rating", -INFINITY) >
        get_real_or_default(settings, "max_rating", INFINITY))
        return fail(err, "min_rating is above max_rating");
    if (settings_get_bool(settings, "binarize") && settings_has_value(settings, "discretize"))
        return fail(err, "binarize sets every rating to 1, so it cannot be combined with discretize");
    return true;
}

static const InputSpec inputs[] = {
    {.name = "ratings", .help = "any file of users, items and, if it has them, ratings and times"},
    {.name = "items", .is_optional = true, .help = "any file of items' titles, text, tags or categories"},
    {.name = "test",
     .is_optional = true,
     .help = "a given test file, to filter by rating and rescale with `ratings`"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "ratings", .help = "user, item, rating and, if the input has times, timestamp"},
    {.name = "summary", .help = "statistic, value: the size, density and dispersion of the result"},
    {.name = "items", .help = "item, feature, value; no rows without the input `items`"},
    {.name = "relevance", .help = "feedback, threshold, gain, description: for `evaluate` and `tune`"},
    {.name = "test", .help = "the test ratings, for `folds`; no rows without the input `test`"},
    {0},
};

static const ParamSpec params[] = {
    {.include = ratings_format_params},
    {.name = "min_rating", .type = PARAM_REAL, .is_optional = true, .help = "drop lower ratings"},
    {.name = "max_rating", .type = PARAM_REAL, .is_optional = true, .help = "drop higher ratings"},
    {.name = "threshold",
     .default_value = "auto",
     .check = check_threshold,
     .help =
         "minimum relevant rating on the input's scale, for the output `relevance`: a number, auto or none"},
    {.name = "relevant_only",
     .type = PARAM_BOOL,
     .default_value = "false",
     .help = "drop ratings below `threshold`"},
    {.name = "sample",
     .type = PARAM_REAL,
     .default_value = "1",
     .max = 1,
     .help = "fraction to retain, sampled at random"},
    {.name = "sample_by",
     .type = PARAM_CHOICE,
     .choices = CHOICES("rows", "users", "items"),
     .default_value = "rows",
     .help = "what is sampled"},
    {.name = "core",
     .type = PARAM_INT,
     .default_value = "1",
     .max = 1e9,
     .help = "iteratively drop users and items with fewer ratings (k-core)"},
    {.name = "user_core",
     .type = PARAM_INT,
     .is_optional = true,
     .max = 1e9,
     .help = "`core` for users alone"},
    {.name = "item_core",
     .type = PARAM_INT,
     .is_optional = true,
     .max = 1e9,
     .help = "`core` for items alone"},
    {.name = "binarize",
     .type = PARAM_BOOL,
     .default_value = "false",
     .help = "set every remaining rating to 1"},
    {.name = "normalize",
     .type = PARAM_CHOICE,
     .variants = normalizations,
     .default_value = "none",
     .help = "how to rescale ratings"},
    {.name = "discretize",
     .type = PARAM_INT,
     .is_optional = true,
     .min = 2,
     .max = 1e6,
     .help = "replace ratings with the levels 1 to this"},
    {.name = "bins",
     .type = PARAM_CHOICE,
     .choices = CHOICES("equal-width", "equal-frequency"),
     .default_value = "equal-width",
     .help = "how `discretize` divides the ratings"},
    {.include = item_params},
    PARAM_SEED,
    {0},
};

const TaskType task_preprocess = {
    .name = "preprocess",
    .help = "Clean, filter and rescale ratings, and turn item text into features\n"
            "The steps run in the order of the settings below.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_preprocess,
    .run = run_preprocess,
};
