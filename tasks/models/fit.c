/* The task `fit`: fits a model and saves it. */
#include "tasks/models/model_source.h"
#include "tasks/models/scoring.h"

enum { MAX_RATE_HALVINGS = 3 };

/* A diverged model fails here, instead of in each task that reads it. */
static bool check_finite_scores(const FittedModel *fitted, GError **err)
{
    const TrainingSet *training = fitted->training;
    g_autofree double *scores = scoring_score_pairs(fitted,
                                                    &(Ratings){.count = 1,
                                                               .user = &(uint32_t){0},
                                                               .item = training->by_user->column,
                                                               .rating = training->by_user->value,
                                                               .user_count = training->user_count,
                                                               .item_count = training->item_count,
                                                               .users = training->users,
                                                               .items = training->items},
                                                    err);
    return scores != NULL;
}

/* The best rate of `tune` can be near the highest that converges, and so diverge on more ratings. A rate that
 * the user gives is never changed. */
static bool fit_until_finite(const Task *task, ModelBundle *bundle, GError **err)
{
    bool can_halve_rate = task_has_input(task, "settings") && settings_has_value(bundle->settings, "rate");
    for (int halving_count = 0; model_source_ensure_fitted(bundle, err); halving_count++) {
        if (!can_halve_rate || halving_count == MAX_RATE_HALVINGS)
            return check_finite_scores(bundle->fitted, err);
        if (check_finite_scores(bundle->fitted, NULL))
            return true;
        g_autoptr(Settings) diverged_settings = bundle->settings;
        task_log_message("the model diverged with the tuned rate %g, so it is fitted with half that",
                         settings_get_double(diverged_settings, "rate"));
        g_clear_pointer(&bundle->fitted, fitted_model_free);
        bundle->settings = model_config_halve_rate(diverged_settings);
    }
    return false;
}

static bool run_fit(const Task *task, GError **err)
{
    g_auto(ModelBundle) bundle = {.checksums = model_source_compute_checksums(task)};
    return model_source_open(task, MODEL_FOR_SCORES, &bundle, err) && fit_until_finite(task, &bundle, err) &&
           model_file_write(&bundle, task_get_output_path(task, "model"), err);
}

static const InputSpec inputs[] = {INPUT_TRAIN, INPUT_CONTENT, INPUT_SETTINGS, {0}};

static const OutputSpec outputs[] = {
    {.name = "model",
     .file = "model.bin",
     .help = "the input `fitted` of `score`, `recommend` and `propose`"},
    {0},
};

const TaskType task_fit = {
    .name = "fit",
    .help = "Fit a recommender model and save it\n"
            "The file also contains the settings and the training ratings, so it needs no other input to be "
            "used.",
    .inputs = inputs,
    .outputs = outputs,
    .params = model_config_params,
    .check = model_config_check_task,
    .run = run_fit,
};
