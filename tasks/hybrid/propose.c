/* The task `propose`. */
#include "tasks/models/model_source.h"
#include "tasks/models/ranking.h"
#include "tasks/models/scoring.h"

static const InputSpec inputs[] = {
    INPUT_OPTIONAL_TRAIN,
    INPUT_FITTED,
    {.name = "held_out", .help = "the validation or test pairs; their ratings are not read"},
    INPUT_CONTENT,
    INPUT_SETTINGS,
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "lists", .help = "user, item and score, for `candidates` and `evaluate`"},
    {0},
};

static const ParamSpec params[] = {
    {.include = model_config_params},
    {.name = "protocol",
     .type = PARAM_CHOICE,
     .choices = CHOICES("full", "test-items"),
     .default_value = "full",
     .help = "rank every item that the user has not rated in `train`, or only the user's held-out items"},
    PARAM_TOP_N,
    {.name = "extra",
     .type = PARAM_INT,
     .default_value = "0",
     .max = 1e9,
     .help = "items to list beyond `top_n` under the protocol full, for a hybrid to choose from"},
    {0},
};

static bool write_catalogue_lists(const Task *task, const ModelBundle *model, const Ratings *pairs,
                                  GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autofree bool *selected_users = g_new0(bool, pairs->user_count);
    for (size_t row = 0; row < pairs->count; row++)
        selected_users[pairs->user[row]] = pairs->user[row] < model->training->user_count;
    uint32_t length = (uint32_t)(settings_get_int(settings, "top_n") + settings_get_int(settings, "extra"));
    g_autoptr(UserLists) lists = ranking_build_top_n(
        model->fitted, selected_users, length, (uint64_t)settings_get_int(model->settings, "seed"), err);
    return lists && user_lists_write(lists, task_get_output_path(task, "lists"), err);
}

static bool write_held_out_scores(const Task *task, const FittedModel *fitted, const Ratings *pairs,
                                  GError **err)
{
    g_autofree double *scores = scoring_score_pairs(fitted, pairs, err);
    return scores && scoring_write(pairs, scores, task_get_output_path(task, "lists"), err);
}

static bool run_propose(const Task *task, GError **err)
{
    bool is_full = g_str_equal(settings_get_string(task_get_settings(task), "protocol"), "full");
    g_auto(ModelBundle) model = {0};
    if (!model_source_open(task, is_full ? MODEL_FOR_LISTS : MODEL_FOR_SCORES, &model, err))
        return false;
    g_autoptr(Ratings) pairs =
        training_set_read_related_pairs(model.training, task_get_input_path(task, "held_out"), err);
    return pairs && model_source_ensure_fitted(&model, err) &&
           (is_full ? write_catalogue_lists(task, &model, pairs, err)
                    : write_held_out_scores(task, model.fitted, pairs, err));
}

const TaskType task_propose = {
    .name = "propose",
    .help = "Rank the items that an evaluation protocol allows, with a recommender model\n"
            "This is `recommend` under the protocol full and `score` under test-items, so that one workflow "
            "serves both.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = model_source_check_task,
    .run = run_propose,
};
