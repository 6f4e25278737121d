#include "tasks/models/model_source.h"

#include <inttypes.h>
#include <string.h>

enum { DEFAULT_SEED = 1 };

bool model_source_check_task(const Task *task, GError **err)
{
    if (!task_has_input(task, "fitted"))
        return task_has_input(task, "train")
                   ? model_config_check_task(task, err)
                   : fail(err, "the input 'train' is required, or else 'fitted', a model file from `fit`");
    bool has_model = settings_has_value(task_get_settings(task), "model");
    return !(has_model || task_has_input(task, "settings")) ||
           fail(err, "the input 'fitted' contains the model and all its settings, so omit '%s'",
                has_model ? "model" : "settings");
}

static uint64_t compute_file_checksum(const char *path)
{
    g_autoptr(GMappedFile) file =
        path && g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    return file ? binary_compute_checksum(g_mapped_file_get_contents(file), g_mapped_file_get_length(file))
                : 0;
}

InputChecksums model_source_compute_checksums(const Task *task)
{
    return (InputChecksums){compute_file_checksum(task_get_input_path(task, "train")),
                            compute_file_checksum(task_get_input_path(task, "items"))};
}

/* Returns the first of `ratings` that `training` lacks or rates differently, or ratings->count. */
static size_t find_different_row(const TrainingSet *training, const Ratings *ratings)
{
    const Sparse *matrix = training->by_user;
    size_t row = 0;
    while (row < ratings->count && ratings->user[row] < training->user_count &&
           sparse_has_entry(matrix, ratings->user[row], ratings->item[row]) &&
           matrix->value[sparse_find_lower_bound(matrix, ratings->user[row], ratings->item[row])] ==
               ratings->rating[row])
        row++;
    return row;
}

/* The same ratings in another row order or file format are accepted. */
static bool check_same_ratings(const TrainingSet *training, const char *model_path, const char *path,
                               GError **err)
{
    g_autoptr(Ratings) ratings = ratings_read(path, training->users, training->items, err);
    if (!ratings)
        return false;
    size_t expected_count = training->by_user->start[training->user_count];
    if (ratings->count != expected_count)
        return fail(err, "%s was fitted to other data: %zu ratings, and %s has %zu", model_path,
                    expected_count, path, ratings->count);
    size_t row = find_different_row(training, ratings);
    return row == ratings->count ||
           fail(err, "%s was fitted to other data, without the rating %g of user '%s' and item '%s' in %s",
                model_path, ratings->rating[row], ids_get_name(ratings->users, ratings->user[row]),
                ids_get_name(ratings->items, ratings->item[row]), path);
}

static bool read_fitted_model(const Task *task, ModelPurpose purpose, ModelBundle *bundle, GError **err)
{
    const char *path = task_get_input_path(task, "fitted"), *train_path = task_get_input_path(task, "train");
    if (!model_file_read(path, purpose, bundle, err))
        return false;
    int64_t seed = settings_get_int(task_get_settings(task), "seed"),
            fitted_seed = settings_get_int(bundle->settings, "seed");
    if (seed != DEFAULT_SEED && seed != fitted_seed)
        return fail(err, "%s was fitted with seed %" PRId64 ", not %" PRId64 "; give `seed` to `fit`", path,
                    fitted_seed, seed);
    InputChecksums checksums = model_source_compute_checksums(task);
    if (bundle->training->content && checksums.items && bundle->checksums.items &&
        checksums.items != bundle->checksums.items)
        return fail(err, "%s was fitted to other item descriptions than %s", path,
                    task_get_input_path(task, "items"));
    return !train_path || (checksums.train && checksums.train == bundle->checksums.train) ||
           check_same_ratings(bundle->training, path, train_path, err);
}

bool model_source_open(const Task *task, ModelPurpose purpose, ModelBundle *bundle, GError **err)
{
    if (task_has_input(task, "fitted"))
        return read_fitted_model(task, purpose, bundle, err);
    g_autoptr(Settings) settings = model_config_resolve_settings(task, err);
    if (!settings)
        return false;
    bundle->settings = purpose == MODEL_FOR_LISTS ? model_config_resolve_list_defaults(settings)
                                                  : g_steal_pointer(&settings);
    bundle->training = model_config_read_training_set(task, "train", bundle->settings, err);
    return bundle->training != NULL;
}

bool model_source_ensure_fitted(ModelBundle *bundle, GError **err)
{
    if (!bundle->fitted)
        bundle->fitted = model_config_fit_model(bundle->training, bundle->settings, err);
    return bundle->fitted != NULL;
}
