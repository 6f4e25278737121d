#include "tasks/models/tuning/validation.h"

#include "tasks/metrics/evaluator.h"
#include "tasks/models/model_config.h"
#include "tasks/models/ranking.h"
#include "tasks/models/scoring.h"

#include <math.h>

struct Validation {
    TrainingSet *training;
    Ratings *fit; /* as rows, if the metric needs them */
    Ratings *held_out;
    bool *is_selected; /* the users that have held-out ratings */
    Evaluator *evaluator;
};

static bool check_no_overlap(const Validation *validation, const Task *task, GError **err)
{
    const TrainingSet *training = validation->training;
    const Ratings *held_out = validation->held_out;
    const char *path = task_get_input_path(task, "validation");
    size_t overlap_count = 0;
    for (size_t row = 0; row < held_out->count; row++) {
        uint32_t user = held_out->user[row];
        overlap_count +=
            user < training->user_count && sparse_has_entry(training->by_user, user, held_out->item[row]);
    }
    if (overlap_count > 0)
        return fail(
            err,
            "%zu of the pairs in %s are also in %s; give `tune` the outputs `fit` and `validation` of "
            "`folds`",
            overlap_count, path, task_get_input_path(task, "fit"));
    return true;
}

static bool needs_training_rows(const Settings *settings)
{
    MetricSpec spec;
    return settings_has_value(settings, "metric") &&
           metric_spec_parse(settings_get_string(settings, "metric"), &spec, NULL) &&
           spec.metric->needs_train;
}

Validation *validation_new(const Task *task, const Settings *model, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(Validation) validation = g_new0(Validation, 1);
    const TrainingSet *training = validation->training =
        model_config_read_training_set(task, "fit", model, err);
    if (!training ||
        (needs_training_rows(settings) && !(validation->fit = training_set_read_related_ratings(
                                                training, task_get_input_path(task, "fit"), err))))
        return NULL;
    const Ratings *held_out = validation->held_out =
        training_set_read_related_ratings(training, task_get_input_path(task, "validation"), err);
    if (!held_out || !check_no_overlap(validation, task, err))
        return NULL;
    validation->is_selected = g_new0(bool, held_out->user_count);
    bool popular_fallback = ranking_has_popular_fallback(settings);
    for (size_t row = 0; row < held_out->count; row++)
        validation->is_selected[held_out->user[row]] =
            popular_fallback || held_out->user[row] < training->user_count;
    EvaluatorOptions options = {0};
    if (!evaluator_options_set_relevance(&options, task, held_out, task_get_input_path(task, "validation"),
                                         err))
        return NULL;
    validation->evaluator = evaluator_new(validation->fit, held_out, &options);
    return g_steal_pointer(&validation);
}

void validation_free(Validation *validation)
{
    if (!validation)
        return;
    g_clear_pointer(&validation->evaluator, evaluator_free);
    g_clear_pointer(&validation->fit, ratings_free);
    g_clear_pointer(&validation->held_out, ratings_free);
    g_free(validation->is_selected);
    training_set_free(validation->training);
    g_free(validation);
}

static double evaluate_lists(const Evaluator *evaluator, const MetricSpec *spec, const UserLists *lists)
{
    g_autofree size_t *start = g_new0(size_t, (size_t)lists->user_count + 1);
    g_autofree uint32_t *items = g_new(uint32_t, lists->reserved_count + 1);
    for (uint32_t user = 0; user < lists->user_count; user++) {
        for (uint32_t position = 0; position < lists->by_user[user].count; position++)
            items[start[user] + position] = lists->by_user[user].entries[position].id;
        start[user + 1] = start[user] + lists->by_user[user].count;
    }
    return evaluator_evaluate_lists(evaluator, spec, &(Rankings){lists->user_count, start, items}, NULL);
}

bool validation_evaluate_model(const Validation *validation, const Settings *model, const char **metric,
                               double *value, GError **err)
{
    const Model *chosen = settings_get_variant(model, "model");
    g_autoptr(FittedModel) fitted = chosen->fit(validation->training, model, err);
    if (!fitted || !model_config_check_ratings_vary(fitted, model, err))
        return false;
    if (!*metric)
        *metric = fitted->predicts_ratings ? "rmse" : "ndcg@10";
    MetricSpec spec;
    if (!metric_spec_parse(*metric, &spec, err))
        return false;
    if (metric_spec_needs_predictions(&spec)) {
        if (!fitted->predicts_ratings)
            return fail(
                err, "'%s' ranks items and does not predict ratings, so tune it for a metric such as ndcg@10",
                chosen->variant.name);
        g_autofree double *scores = scoring_score_pairs(fitted, validation->held_out, err);
        if (!scores)
            return false;
        *value = evaluator_evaluate_predictions(validation->evaluator, &spec, scores, NULL);
    } else {
        g_autoptr(UserLists) lists = ranking_build_top_n(fitted, validation->is_selected, spec.k,
                                                         (uint64_t)settings_get_int(model, "seed"), err);
        if (!lists)
            return false;
        *value = evaluate_lists(validation->evaluator, &spec, lists);
    }
    return !isnan(*value) || fail(err, "%s has no value on the validation ratings", *metric);
}
