/* The task `score`: scores given pairs with a model. */
#include "tasks/models/model_source.h"
#include "tasks/models/scoring.h"

static void log_cold_pairs(const FittedModel *fitted, const Ratings *pairs)
{
    size_t cold_user_count = 0, cold_item_count = 0;
    for (size_t row = 0; row < pairs->count; row++) {
        cold_user_count += pairs->user[row] >= fitted->training->user_count;
        cold_item_count += pairs->item[row] >= fitted->training->item_count;
    }
    const char *default_description = fitted->predicts_ratings ? "the mean rating" : "a score of 0";
    if (cold_user_count + cold_item_count > 0)
        task_log_message(
            "of %zu pairs, %zu have a cold user and %zu a cold item (not in the training data); they get %s",
            pairs->count, cold_user_count, cold_item_count,
            fitted->cold_start_description ? fitted->cold_start_description : default_description);
}

static bool run_score(const Task *task, GError **err)
{
    g_auto(ModelBundle) model = {0};
    if (!model_source_open(task, MODEL_FOR_SCORES, &model, err))
        return false;
    g_autoptr(Ratings) pairs =
        training_set_read_related_pairs(model.training, task_get_input_path(task, "pairs"), err);
    if (!pairs || !model_source_ensure_fitted(&model, err))
        return false;
    g_autofree double *scores = scoring_score_pairs(model.fitted, pairs, err);
    if (!scores)
        return false;
    log_cold_pairs(model.fitted, pairs);
    return scoring_write(pairs, scores, task_get_output_path(task, "scores"), err);
}

static const InputSpec inputs[] = {
    INPUT_OPTIONAL_TRAIN,
    INPUT_FITTED,
    {.name = "pairs", .help = "the (user, item) pairs to score; their ratings, if any, are not used"},
    INPUT_CONTENT,
    INPUT_SETTINGS,
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "scores", .help = "user,item,score, in the order of the pairs"},
    {0},
};

const TaskType task_score = {
    .name = "score",
    .help = "Score given (user, item) pairs with a recommender model\n"
            "Predicted ratings are clipped to the range of the training ratings.",
    .inputs = inputs,
    .outputs = outputs,
    .params = model_config_params,
    .check = model_source_check_task,
    .run = run_score,
};
