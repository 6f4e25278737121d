/* The biases alone: a factor model with no factors. */
#include "tasks/models/factors/factors.h"

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    Factors *model = factors_new(training, 0, true, err);
    if (!model)
        return NULL;
    biases_clear(&model->biases);
    model->biases = biases_fit(training, settings);
    return &model->base;
}

const Model model_baseline = {
    .variant = {.name = "baseline", .help = "mean rating plus user and item biases", .params = biases_params},
    .space = "user_l2=0.1..100:log,item_l2=0.1..100:log",
    .fit = fit_model,
    .load = factors_load,
};
