/* SVD++ (Koren, 2008): a user's vector is p plus z, the sum of a vector y for each rated item divided by the
 * square root of their count. Every step applies the same update to all of the user's y, so only z is updated
 * per rating and the y are updated once per user. This equals the original algorithm, in time linear in the
 * number of ratings. */
#include "tasks/models/factors/sgd.h"

#include <math.h>

SIMD_INLINE void add_feedback(SimdVector *target, const Sparse *ratings, uint32_t user,
                              const Embedding *feedback)
{
    float scale = 1 / sqrtf((float)sparse_get_row_length(ratings, user));
    for (size_t offset = ratings->start[user]; offset < ratings->start[user + 1]; offset++)
        simd_add_scaled(target, scale, embedding_get_row(feedback, ratings->column[offset]), feedback->width);
}

/* `scratch` has two rows. */
SIMD_CLONED static void apply_user_gradients(Factors *model, Embedding *feedback, SgdStep sgd, uint32_t user,
                                             Embedding *scratch)
{
    const Sparse *ratings = model->base.training->by_user;
    size_t width = feedback->width;
    SimdVector *p = embedding_get_row(&model->user, user), *sum = embedding_get_row(scratch, 0),
               *total_delta = embedding_get_row(scratch, 1);
    for (size_t k = 0; k < width; k++) {
        sum[k] = p[k];
        total_delta[k] = (SimdVector){0};
    }
    add_feedback(sum, ratings, user, feedback);
    float total_decay = 1;
    for (size_t offset = ratings->start[user]; offset < ratings->start[user + 1]; offset++) {
        uint32_t item = ratings->column[offset];
        SimdVector *q = embedding_get_row(&model->item, item);
        float step =
            sgd_update_biases(sgd, &model->biases.user[user], &model->biases.item[item],
                              ratings->value[offset] - model->biases.mean - simd_compute_dot(sum, q, width));
        for (size_t k = 0; k < width; k++) {
            SimdVector delta = step * q[k];
            q[k] = sgd.decay * q[k] + step * sum[k];
            sum[k] = sgd.decay * sum[k] + 2 * delta; /* p and z both change by `delta` */
            total_delta[k] = sgd.decay * total_delta[k] + delta;
        }
        total_decay *= sgd.decay;
    }
    for (size_t k = 0; k < width; k++)
        p[k] = total_decay * p[k] + total_delta[k];
    float scale = 1 / sqrtf((float)sparse_get_row_length(ratings, user));
    for (size_t offset = ratings->start[user]; offset < ratings->start[user + 1]; offset++) {
        SimdVector *y = embedding_get_row(feedback, ratings->column[offset]);
        for (size_t k = 0; k < width; k++)
            y[k] = total_decay * y[k] + scale * total_delta[k];
    }
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    Factors *model = factors_new_random(training, settings, true, err);
    if (!model)
        return NULL;
    g_auto(Embedding) feedback = embedding_new(training->item_count, model->item.factor_count);
    g_auto(Embedding) scratch = embedding_new(2, model->item.factor_count);
    embedding_fill_random(&feedback, settings, STREAM_FEEDBACK, rng_next_normal,
                          settings_get_double(settings, "spread"));
    SgdStep sgd = sgd_step_from_settings(settings);
    for (int64_t remaining_epochs = settings_get_int(settings, "epochs"); remaining_epochs > 0;
         remaining_epochs--)
        for (uint32_t user = 0; user < training->user_count; user++)
            apply_user_gradients(model, &feedback, sgd, user, &scratch);
    for (uint32_t user = 0; user < training->user_count; user++)
        add_feedback(embedding_get_row(&model->user, user), training->by_user, user, &feedback);
    return &model->base;
}

static const ParamSpec params[] = {
    PARAM_FACTORS("20"),
    PARAM_EPOCHS("20"),
    PARAM_RATE("0.007"),
    PARAM_L2("0.02"),
    PARAM_INITIAL_DEVIATION("0.1"),
    {0},
};

const Model model_svdpp = {
    .variant = {.name = "svd++",
                .help = "svd that also learns from which items were rated",
                .params = params},
    .space = "factors=8..128:log,rate=0.002..0.03:log,l2=0.005..0.2:log",
    .fit = fit_model,
    .load = factors_load,
};
