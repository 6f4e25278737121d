#include "support/counting_sort.h"
#include "support/rng.h"
#include "tasks/core/task.h"
#include "tasks/core/text_decoder.h"
#include "tasks/data/ratings_file.h"
#include "tasks/data/splits.h"

#include <math.h>

/* Frees `ratings`, and returns a copy of its rows in the order of `rows`, which it also frees. */
static Ratings *reorder_rows(Ratings *ratings, uint32_t *rows)
{
    Ratings *reordered = ratings_select_rows(ratings, rows, ratings->count);
    ratings_free(ratings);
    g_free(rows);
    return reordered;
}

/* Reads rows in order of user, item and time, so that no split depends on the order of the file. */
static Ratings *read_sorted_ratings(const char *path, const RatingsFormat *format, Ids *users, Ids *items,
                                    GError **err)
{
    Ratings *ratings = ratings_read_with_format(path, format, users, items, NULL, err);
    if (ratings && ratings->time && format->duplicates == DUPLICATES_KEEP) {
        uint32_t *rows = ratings_list_all_rows(ratings);
        ratings_sort_by_value(ratings, rows, ratings->count);
        counting_sort_order_rows(rows, ratings->count, ratings->time);
        ratings = reorder_rows(ratings, rows);
    }
    return ratings ? reorder_rows(ratings, ratings_list_sorted_rows(ratings)) : NULL;
}

/* Moves the rows that the strategy holds out from `ratings` to the result. */
static Ratings *hold_out_rows(Ratings *ratings, const Settings *settings, bool is_validation, bool uses_fold)
{
    const SplitStrategy *strategy = settings_get_variant(settings, "strategy");
    bool has_fold_stream =
        uses_fold && settings_has_value(settings, "fold") && (is_validation || !strategy->has_disjoint_folds);
    uint64_t fold_stream = has_fold_stream ? (uint64_t)settings_get_int(settings, "fold") : 0;
    Rng rng = rng_from_seed((uint64_t)settings_get_int(settings, "seed"), 2 * fold_stream + is_validation);
    g_autofree uint32_t *rows = ratings_list_all_rows(ratings);
    g_autofree bool *flags = g_new0(bool, ratings->count + 1);
    rng_shuffle(&rng, rows, ratings->count);
    strategy->hold_out(&(Split){ratings, settings, is_validation, rows, ratings->count, flags});
    size_t held_out_count = 0;
    for (uint32_t row = 0; row < ratings->count; row++) {
        rows[held_out_count] = row;
        held_out_count += flags[row];
        flags[row] = !flags[row];
    }
    Ratings *held_out = ratings_select_rows(ratings, rows, held_out_count);
    ratings_retain_rows(ratings, flags);
    return held_out;
}

/* Drops the rows of `ratings` whose pair is in `other`, and returns their count. */
static size_t drop_shared_pairs(Ratings *ratings, const Ratings *other)
{
    size_t old_count = ratings->count;
    g_autofree uint32_t *matches = ratings_find_pairs(other, ratings);
    g_autofree bool *is_retained = g_new(bool, old_count + 1);
    for (size_t row = 0; row < old_count; row++)
        is_retained[row] = matches[row] == ID_NONE;
    ratings_retain_rows(ratings, is_retained);
    return old_count - ratings->count;
}

/* A training set and the rows held out from it, with the names of their outputs. */
typedef struct {
    Ratings *training, *held_out;
    const char *training_name, *held_out_name;
} SplitParts;

/* After a time split, duplicates are merged within each part, so that no later row alters an earlier part. */
static bool merge_duplicates(const Task *task, SplitParts parts, DuplicatePolicy rule, GError **err)
{
    for (int i = 0; i < 2; i++) {
        Ratings *part = i ? parts.held_out : parts.training;
        const char *name = i ? parts.held_out_name : parts.training_name;
        RatingsCounts counts = {0};
        if (!ratings_merge_duplicates(part, rule, name, &counts, err))
            return false;
        if (part->count && isinf(ratings_get_range(part).max))
            return fail(err, "%s: the sum of duplicate ratings overflows",
                        task_get_input_path(task, "ratings"));
        ratings_log_duplicates(part, rule, name, counts.duplicate_count);
    }
    size_t shared_count = drop_shared_pairs(parts.held_out, parts.training);
    if (shared_count)
        task_log_message("pairs dropped from %s because %s has an earlier row of them: %zu",
                         parts.held_out_name, parts.training_name, shared_count);
    return true;
}

static void apply_cold_rule(SplitParts parts, bool should_drop)
{
    const Ratings *training = parts.training;
    Ratings *held_out = parts.held_out;
    g_autofree bool *has_user = g_new0(bool, ids_get_count(training->users));
    g_autofree bool *has_item = g_new0(bool, ids_get_count(training->items));
    for (size_t row = 0; row < training->count; row++)
        has_user[training->user[row]] = has_item[training->item[row]] = true;
    g_autofree bool *is_warm = g_new(bool, held_out->count + 1);
    size_t cold_user_rows = 0, cold_item_rows = 0;
    for (size_t row = 0; row < held_out->count; row++) {
        cold_user_rows += !has_user[held_out->user[row]];
        cold_item_rows += !has_item[held_out->item[row]];
        is_warm[row] = has_user[held_out->user[row]] && has_item[held_out->item[row]];
    }
    task_log_message("%s has %zu rows and %s %zu, of which %zu have a user and %zu an item that %s lacks%s",
                     parts.training_name, training->count, parts.held_out_name, held_out->count,
                     cold_user_rows, cold_item_rows, parts.training_name,
                     cold_user_rows + cold_item_rows == 0 ? ""
                     : should_drop                        ? "; cold=drop removes those"
                                                          : "; cold=keep counts those");
    if (should_drop)
        ratings_retain_rows(held_out, is_warm);
}

/* `parts.training` is not modified: its unmerged rows may be split again. */
static bool write_parts(const Task *task, SplitParts parts, DuplicatePolicy pending_rule, GError **err)
{
    g_autoptr(Ratings) merged = NULL;
    if (pending_rule != DUPLICATES_KEEP) {
        g_autofree uint32_t *rows = ratings_list_all_rows(parts.training);
        merged = ratings_select_rows(parts.training, rows, parts.training->count);
        parts.training = merged;
        if (!merge_duplicates(task, parts, pending_rule, err))
            return false;
    }
    apply_cold_rule(parts, g_str_equal(settings_get_string(task_get_settings(task), "cold"), "drop"));
    return ratings_write(parts.training, NULL, parts.training->count,
                         task_get_output_path(task, parts.training_name), err) &&
           ratings_write(parts.held_out, NULL, parts.held_out->count,
                         task_get_output_path(task, parts.held_out_name), err);
}

/* Returns the rows of the input `test` if it has any, and otherwise those that the strategy holds out. */
static Ratings *read_or_split_test_set(const Task *task, Ratings *train, RatingsFormat format, bool *is_given,
                                       GError **err)
{
    const SplitStrategy *strategy = settings_get_variant(task_get_settings(task), "strategy");
    const char *path = task_get_input_path(task, "test");
    format.allow_empty = !strategy->uses_given_test;
    g_autoptr(Ratings) test =
        path ? read_sorted_ratings(path, &format, train->users, train->items, err) : NULL;
    if (path && (!test || !ratings_check_overlap(train, test, path, err)))
        return NULL;
    *is_given = test && test->count > 0;
    if (!*is_given)
        return hold_out_rows(train, task_get_settings(task), false, true);
    if (!strategy->uses_given_test)
        task_log_message("%s is the test set; strategy=%s chooses only the validation set", path,
                         strategy->variant.name);
    size_t shared_count = drop_shared_pairs(train, test);
    if (shared_count)
        task_log_message("pairs that are in both files, and were dropped from train: %zu", shared_count);
    return g_steal_pointer(&test);
}

static bool run_folds(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const SplitStrategy *strategy = settings_get_variant(settings, "strategy");
    const char *path = task_get_input_path(task, "ratings");
    RatingsFormat format = ratings_format_from_settings(settings, DUPLICATES_LATEST);
    DuplicatePolicy pending_rule = DUPLICATES_KEEP;
    if (strategy->needs_time && format.duplicates != DUPLICATES_ERROR) {
        pending_rule = format.duplicates;
        format.duplicates = DUPLICATES_KEEP;
    }
    g_autoptr(Ids) users = ids_new(), items = ids_new();
    g_autoptr(Ratings) train = read_sorted_ratings(path, &format, users, items, err);
    if (!train)
        return false;
    if (strategy->needs_time && !train->time)
        return fail(err, "%s has no timestamps (or only zeros), and the strategy '%s' needs them", path,
                    strategy->variant.name);
    size_t row_count = train->count;
    bool is_given = false;
    g_autoptr(Ratings) test = read_or_split_test_set(task, train, format, &is_given, err);
    if (!test || !write_parts(task, (SplitParts){train, test, "train", "test"}, pending_rule, err))
        return false;
    if (train->count == 0 || test->count == 0)
        return fail(err, "%s: this split of its %zu ratings leaves none for %s", path, row_count,
                    train->count ? "test" : "train");
    g_autoptr(Ratings) validation = hold_out_rows(train, settings, true, !is_given);
    if (!write_parts(task, (SplitParts){train, validation, "fit", "validation"}, pending_rule, err))
        return false;
    if (train->count == 0 || validation->count == 0)
        task_log_message("train is too small to give %s any rows", train->count ? "validation" : "fit");
    return true;
}

static bool check_folds(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const SplitStrategy *strategy = settings_get_variant(settings, "strategy");
    if (strategy->uses_given_test && !task_has_input(task, "test"))
        return fail(err, "the strategy 'given' needs the input 'test'");
    if (strategy->has_disjoint_folds && settings_get_int(settings, "fold") > settings_get_int(settings, "k"))
        return fail(err, "'fold' is %s, and must be from 1 to k, which is %s",
                    settings_get_string(settings, "fold"), settings_get_string(settings, "k"));
    for (const char *const *name = CHOICES("test_share", "validation_share"); *name; name++)
        if (settings_has_value(settings, *name) &&
            (settings_get_double(settings, *name) <= 0 || settings_get_double(settings, *name) >= 1))
            return fail(err, "'%s' must be above 0 and below 1", *name);
    return true;
}

static const InputSpec inputs[] = {
    {.name = "ratings", .help = "any ratings file"},
    {.name = "test",
     .is_optional = true,
     .help = "a given test set, which replaces the strategy's unless it has no rows"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "train", .help = "the ratings that are not test"},
    {.name = "test", .help = "the ratings that are held out for the final evaluation"},
    {.name = "fit", .help = "train without validation"},
    {.name = "validation", .help = "the part of train that is held out for tuning and for learning weights"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "strategy",
     .type = PARAM_CHOICE,
     .variants = strategies,
     .default_value = "k-fold",
     .help = "how test is chosen"},
    {.name = "cold",
     .type = PARAM_CHOICE,
     .choices = CHOICES("keep", "drop"),
     .default_value = "keep",
     .help = "policy for held-out rows whose user or item is not in the training part"},
    PARAM_SEED,
    {.include = ratings_format_params},
    PARAM_ENCODING,
    {0},
};

const TaskType task_folds = {
    .name = "folds",
    .help = "Split ratings into train and test, and train into fit and validation\n"
            "The split does not depend on the order of the rows, nor on the ratings unless it is stratified.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_folds,
    .run = run_folds,
};
