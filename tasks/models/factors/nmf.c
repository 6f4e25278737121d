/* Non-negative matrix factorisation by regularised multiplicative updates (Luo et al., 2014). The users are
 * updated and then the items, which cannot oscillate as updating both at once does. */
#include "tasks/models/factors/factors.h"

#include <math.h>

/* `scratch` has two rows. */
SIMD_CLONED static void update_row(const Sparse *ratings, uint32_t row, SimdVector *factors,
                                   const Embedding *fixed, float l2, Embedding *scratch)
{
    size_t width = fixed->width;
    SimdVector *numerator = embedding_get_row(scratch, 0), *denominator = embedding_get_row(scratch, 1);
    simd_clear(numerator, 2 * width);
    for (size_t offset = ratings->start[row]; offset < ratings->start[row + 1]; offset++) {
        const SimdVector *other = embedding_get_row(fixed, ratings->column[offset]);
        float rating = (float)ratings->value[offset], estimate = simd_compute_dot(factors, other, width);
        for (size_t k = 0; k < width; k++) {
            numerator[k] += rating * other[k];
            denominator[k] += estimate * other[k];
        }
    }
    /* `epsilon` prevents 0/0 and slow subnormal numbers. */
    const float epsilon = 1e-12F;
    float penalty = l2 * (float)sparse_get_row_length(ratings, row), *values = (float *)factors;
    for (size_t k = 0; k < fixed->factor_count; k++) {
        float ratio =
            ((float *)numerator)[k] / MAX(((float *)denominator)[k] + penalty * values[k], epsilon * epsilon);
        values[k] = MAX(values[k] * ratio, epsilon);
    }
}

static void update_factor_block(const Sparse *ratings, Embedding *solved, const Embedding *fixed, float l2)
{
#pragma omp parallel
    {
        Embedding scratch = embedding_new(2, fixed->factor_count);
#pragma omp for schedule(dynamic, 64)
        for (uint32_t row = 0; row < ratings->row_count; row++)
            update_row(ratings, row, embedding_get_row(solved, row), fixed, l2, &scratch);
        embedding_clear(&scratch);
    }
}

static double sample_near_one(Rng *rng)
{
    return 0.5 + rng_next_uniform(rng);
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    if (training->min_rating < 0) {
        error_set(err, ERROR_INPUT, "'nmf' cannot fit negative ratings, and the lowest is %g",
                  training->min_rating);
        return NULL;
    }
    Factors *model = factors_new(training, (size_t)settings_get_int(settings, "factors"), true, err);
    if (!model)
        return NULL;
    model->biases.mean = 0;
    model->base.cold_start_description = NULL;
    /* Every prediction starts near the mean, whatever the ratings' scale and the number of factors. */
    double scale = sqrt(training->mean / (double)model->user.factor_count);
    embedding_fill_random(&model->user, settings, STREAM_USERS, sample_near_one, scale);
    embedding_fill_random(&model->item, settings, STREAM_ITEMS, sample_near_one, scale);
    float l2 = (float)settings_get_double(settings, "l2");
    for (int64_t remaining_epochs = settings_get_int(settings, "epochs"); remaining_epochs > 0;
         remaining_epochs--) {
        update_factor_block(training->by_user, &model->user, &model->item, l2);
        update_factor_block(training->by_item, &model->item, &model->user, l2);
    }
    return &model->base;
}

static const ParamSpec params[] = {PARAM_FACTORS("15"), PARAM_EPOCHS("50"), PARAM_L2("0.06"), {0}};

const Model model_nmf = {
    .variant = {.name = "nmf", .help = "non-negative matrix factorisation", .params = params},
    .space = "factors=4..128:log,l2=0.01..0.5:log",
    .fit = fit_model,
    .load = factors_load,
};
