#include "tasks/data/splits.h"

#include "support/counting_sort.h"
#include "support/rng.h"
#include "tasks/io/timestamp.h"

#include <math.h>
#include <string.h>

static double get_held_out_fraction(const Split *split)
{
    return settings_get_double(split->settings, split->is_validation ? "validation_share" : "test_share");
}

static void sort_by_time(Split *split)
{
    counting_sort_order_rows(split->rows, split->count, split->ratings->time);
}

/* Stably groups the rows by user. The seed determines the order of the users. */
static void group_by_user(Split *split)
{
    const Ratings *ratings = split->ratings;
    g_autofree uint32_t *user_positions = g_new0(uint32_t, ratings->user_count);
    g_autofree uint32_t *users = ids_sort_indexes(ratings->users), *keys = g_new(uint32_t, split->count + 1);
    Rng rng = rng_from_seed((uint64_t)settings_get_int(split->settings, "seed"), UINT64_MAX);
    rng_shuffle(&rng, users, ids_get_count(ratings->users));
    for (uint32_t i = 0, user_position = 0; i < ids_get_count(ratings->users); i++)
        if (users[i] < ratings->user_count)
            user_positions[users[i]] = user_position++;
    for (size_t i = 0; i < split->count; i++)
        keys[i] = user_positions[ratings->user[split->rows[i]]];
    g_auto(Buckets) buckets = counting_sort_build_buckets(keys, split->count, ratings->user_count);
    for (size_t i = 0; i < split->count; i++)
        keys[i] = split->rows[buckets.indexes[i]];
    memcpy(split->rows, keys, split->count * sizeof *keys);
}

static void hold_out_range(Split *split, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        split->is_held_out[split->rows[i]] = true;
}

/* Holds out evenly spaced rows, which stratifies by whatever the rows are sorted by. */
static void hold_out_evenly(Split *split)
{
    double fraction = get_held_out_fraction(split);
    for (size_t i = 0; i < split->count; i++)
        if (llround((double)(i + 1) * fraction) > llround((double)i * fraction))
            hold_out_range(split, i, i + 1);
}

/* Holds out the last `fixed_count` rows (if 0, the configured fraction) of every `step`th user, starting at
 * `first`. Each user retains at least one training row. */
static void hold_out_last_user_rows(Split *split, size_t fixed_count, size_t first, size_t step)
{
    group_by_user(split);
    const uint32_t *user = split->ratings->user, *rows = split->rows;
    double fraction = fixed_count ? 0 : get_held_out_fraction(split);
    for (size_t start = 0, end = 0, user_position = 0; start < split->count; start = end, user_position++) {
        while (end < split->count && user[rows[end]] == user[rows[start]])
            end++;
        size_t size = end - start, fraction_count = (size_t)MAX(llround(fraction * (double)size), 1);
        size_t held_out_count =
            fixed_count ? (size > fixed_count ? fixed_count : 0) : MIN(fraction_count, size - 1);
        if (user_position % step == first)
            hold_out_range(split, end - held_out_count, end);
    }
}

static void hold_out_fold(Split *split)
{
    if (split->is_validation) {
        hold_out_evenly(split);
        return;
    }
    size_t k = (size_t)settings_get_int(split->settings, "k");
    for (size_t i = (size_t)settings_get_int(split->settings, "fold") - 1; i < split->count; i += k)
        hold_out_range(split, i, i + 1);
}

static void hold_out_fold_by_user(Split *split)
{
    group_by_user(split);
    hold_out_fold(split);
}

static void hold_out_stratified_fold(Split *split)
{
    ratings_sort_by_value(split->ratings, split->rows, split->count);
    hold_out_fold(split);
}

static void hold_out_user_fraction(Split *split)
{
    hold_out_last_user_rows(split, 0, 0, 1);
}

static void hold_out_user_group(Split *split)
{
    if (split->is_validation)
        hold_out_user_fraction(split);
    else
        hold_out_last_user_rows(split, 0, (size_t)settings_get_int(split->settings, "fold") - 1,
                                (size_t)settings_get_int(split->settings, "k"));
}

static void hold_out_one_row(Split *split)
{
    hold_out_last_user_rows(split, 1, 0, 1);
}

static void hold_out_last_n(Split *split)
{
    sort_by_time(split);
    hold_out_last_user_rows(split, (size_t)settings_get_int(split->settings, "n"), 0, 1);
}

static void hold_out_latest_user_rows(Split *split)
{
    sort_by_time(split);
    hold_out_user_fraction(split);
}

static bool parse_cutoff(const char *text, int64_t *seconds, GError **err)
{
    Timestamp time;
    if (!timestamp_parse(text, strlen(text), &time) || !time.is_valid[DAY_FIRST] ||
        !time.is_valid[MONTH_FIRST] || time.seconds[DAY_FIRST] != time.seconds[MONTH_FIRST])
        return fail(err, "'%s' is not a time; write it as 2024-12-31, 2024-12-31T18:00 or seconds since 1970",
                    text);
    *seconds = time.seconds[DAY_FIRST];
    return true;
}

static bool check_cutoff(const char *text, GError **err)
{
    int64_t seconds;
    return parse_cutoff(text, &seconds, err);
}

/* Rows with equal timestamps are not separated, so that all training rows are strictly earlier. */
static void hold_out_after_cutoff(Split *split)
{
    const int64_t *time = split->ratings->time;
    int64_t cutoff = INT64_MAX;
    size_t held_out_count = (size_t)llround(get_held_out_fraction(split) * (double)split->count);
    if (!split->is_validation && settings_has_value(split->settings, "cutoff")) {
        parse_cutoff(settings_get_string(split->settings, "cutoff"), &cutoff, NULL);
    } else if (held_out_count > 0) {
        sort_by_time(split);
        cutoff = time[split->rows[split->count - held_out_count]];
    }
    for (size_t i = 0; i < split->count; i++)
        if (time[split->rows[i]] >= cutoff)
            hold_out_range(split, i, i + 1);
}

static const ParamSpec validation_fraction_params[] = {
    {.name = "validation_share",
     .type = PARAM_REAL,
     .default_value = "0.2",
     .max = 1,
     .help = "fraction of train that is validation"},
    {0},
};
static const ParamSpec fraction_params[] = {
    {.name = "test_share",
     .type = PARAM_REAL,
     .default_value = "0.2",
     .max = 1,
     .help = "fraction of the ratings that is test"},
    {.include = validation_fraction_params},
    {0},
};
static const ParamSpec fold_params[] = {
    {.name = "k", .type = PARAM_INT, .default_value = "5", .min = 2, .max = 1e6, .help = "number of folds"},
    {.name = "fold",
     .type = PARAM_INT,
     .default_value = "1",
     .min = 1,
     .max = 1e6,
     .help = "which fold is test, from 1 to k"},
    {0},
};
static const ParamSpec repetition_params[] = {
    {.name = "fold",
     .type = PARAM_INT,
     .default_value = "1",
     .min = 1,
     .max = 1e6,
     .help = "each value selects an independent random split"},
    {0},
};
static const ParamSpec k_fold_params[] = {
    {.include = fold_params}, {.include = validation_fraction_params}, {0}};
static const ParamSpec group_params[] = {{.include = fold_params}, {.include = fraction_params}, {0}};
static const ParamSpec holdout_params[] = {{.include = repetition_params}, {.include = fraction_params}, {0}};
static const ParamSpec last_n_params[] = {
    {.name = "n",
     .type = PARAM_INT,
     .default_value = "1",
     .min = 1,
     .max = 1e6,
     .help = "ratings to hold out for each user"},
    {0},
};
static const ParamSpec time_params[] = {
    {.name = "cutoff",
     .is_optional = true,
     .check = check_cutoff,
     .help = "the start time of test, instead of test_share"},
    {.include = fraction_params},
    {0},
};

#define STRATEGY(name, params, help, ...) &(const SplitStrategy){{name, help, params}, __VA_ARGS__}.variant
const Variant *const strategies[] = {
    STRATEGY("k-fold", k_fold_params, "rows are assigned at random to k folds", .has_disjoint_folds = true,
             .hold_out = hold_out_fold),
    STRATEGY("user-k-fold", k_fold_params, "each user's rows are assigned evenly to k folds",
             .has_disjoint_folds = true, .hold_out = hold_out_fold_by_user),
    STRATEGY("stratified", k_fold_params, "k folds, each with the same distribution of rating values",
             .has_disjoint_folds = true, .hold_out = hold_out_stratified_fold),
    STRATEGY("user-groups", group_params,
             "users are assigned to k groups; a fraction of one group's rows is test",
             .has_disjoint_folds = true, .hold_out = hold_out_user_group),
    STRATEGY("holdout", holdout_params, "a random fraction of all rows", .hold_out = hold_out_evenly),
    STRATEGY("user-holdout", holdout_params, "a random fraction of each user's rows",
             .hold_out = hold_out_user_fraction),
    STRATEGY("leave-one-out", repetition_params, "one random row of each user", .hold_out = hold_out_one_row),
    STRATEGY("last-n", last_n_params, "each user's n latest rows", .needs_time = true,
             .hold_out = hold_out_last_n),
    STRATEGY("user-time", fraction_params, "the latest fraction of each user's rows", .needs_time = true,
             .hold_out = hold_out_latest_user_rows),
    STRATEGY("time", time_params, "all rows from a cutoff time on", .needs_time = true,
             .hold_out = hold_out_after_cutoff),
    STRATEGY("given", validation_fraction_params, "`ratings` is train, and the input `test` is test",
             .uses_given_test = true, .hold_out = hold_out_fold_by_user),
    NULL,
};
