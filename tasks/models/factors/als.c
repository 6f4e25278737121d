/* Biased matrix factorisation by alternating least squares, with each penalty weighted by the number of
 * ratings (Zhou et al., 2008). */
#include "tasks/models/factors/least_squares.h"

typedef struct {
    const Sparse *ratings;
    Embedding *vectors;
    double *biases;
} FactorBlock;

/* Solves for the bias of `row`, and writes to `target` the residuals that the factors must fit. */
SIMD_CLONED static void solve_bias(FactorBlock solved, FactorBlock fixed, uint32_t row, double mean,
                                   double l2, float *target)
{
    const Sparse *ratings = solved.ratings;
    double sum = 0;
    for (size_t offset = ratings->start[row]; offset < ratings->start[row + 1]; offset++) {
        uint32_t other = ratings->column[offset];
        target[offset] = (float)(ratings->value[offset] - mean - fixed.biases[other]);
        sum +=
            target[offset] - simd_compute_dot(embedding_get_row(solved.vectors, row),
                                              embedding_get_row(fixed.vectors, other), solved.vectors->width);
    }
    solved.biases[row] = sum / (l2 + sparse_get_row_length(ratings, row));
    for (size_t offset = ratings->start[row]; offset < ratings->start[row + 1]; offset++)
        target[offset] -= (float)solved.biases[row];
}

static void solve_factor_block(FactorBlock solved, FactorBlock fixed, double mean, const Settings *settings,
                               float *target)
{
    double bias_l2 = settings_get_double(settings, "bias_l2");
#pragma omp parallel for schedule(dynamic, 64)
    for (uint32_t row = 0; row < solved.ratings->row_count; row++)
        solve_bias(solved, fixed, row, mean, bias_l2, target);
    least_squares_refine_explicit(solved.ratings, target, settings_get_double(settings, "l2"), fixed.vectors,
                                  solved.vectors);
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    Factors *model = factors_new_random(training, settings, true, err);
    if (!model)
        return NULL;
    FactorBlock users = {training->by_user, &model->user, model->biases.user};
    FactorBlock items = {training->by_item, &model->item, model->biases.item};
    g_autofree float *target = g_new(float, training->by_user->start[training->user_count]);
    for (int64_t remaining_epochs = settings_get_int(settings, "epochs"); remaining_epochs > 0;
         remaining_epochs--) {
        solve_factor_block(items, users, training->mean, settings, target);
        solve_factor_block(users, items, training->mean, settings, target);
    }
    return &model->base;
}

static const ParamSpec params[] = {
    PARAM_FACTORS("32"),
    PARAM_EPOCHS("15"),
    PARAM_AMOUNT("l2", "0.1", "penalty on a vector, for each of its ratings"),
    PARAM_AMOUNT("bias_l2", "5", "penalty on a bias"),
    PARAM_INITIAL_DEVIATION("0.1"),
    {0},
};

const Model model_als = {
    .variant = {.name = "als", .help = "biased matrix factorisation, by least squares", .params = params},
    .space = "factors=8..128:log,l2=0.02..0.5:log",
    .fit = fit_model,
    .load = factors_load,
};
