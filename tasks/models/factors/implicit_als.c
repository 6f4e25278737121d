/* Weighted matrix factorisation for implicit feedback (Hu, Koren and Volinsky, 2008): a rated pair should
 * score 1, with confidence 1 + alpha * rating, and every other pair 0, with confidence 1. */
#include "tasks/models/factors/least_squares.h"

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    if (training->min_rating < 0) {
        error_set(err, ERROR_INPUT,
                  "'implicit-als' uses ratings as confidence, and the lowest, %g, is negative",
                  training->min_rating);
        return NULL;
    }
    Factors *model = factors_new(training, (size_t)settings_get_int(settings, "factors"), false, err);
    if (!model)
        return NULL;
    embedding_fill_random(&model->item, settings, STREAM_ITEMS, rng_next_normal,
                          settings_get_double(settings, "spread"));
    double alpha = settings_get_double(settings, "alpha"), l2 = settings_get_double(settings, "l2");
    for (int64_t remaining_epochs = settings_get_int(settings, "epochs"); remaining_epochs > 0;
         remaining_epochs--) {
        least_squares_refine_implicit(training->by_user, alpha, l2, &model->item, &model->user);
        least_squares_refine_implicit(training->by_item, alpha, l2, &model->user, &model->item);
    }
    return &model->base;
}

static const ParamSpec params[] = {
    PARAM_FACTORS("64"),
    PARAM_EPOCHS("15"),
    PARAM_AMOUNT("alpha", "1", "confidence added by each unit of rating"),
    PARAM_L2("30"),
    PARAM_INITIAL_DEVIATION("0.1"),
    {0},
};

const Model model_implicit_als = {
    .variant = {.name = "implicit-als",
                .help = "weighted factorisation of implicit feedback",
                .params = params},
    .space = "factors=8..256:log,alpha=0.1..20:log,l2=1..200:log",
    .fit = fit_model,
    .load = factors_load,
};
