/* Biased matrix factorisation by stochastic gradient descent (Koren, Bell and Volinsky, 2009). The ratings
 * are partitioned into a fixed grid, and blocks that share no user and no item run in parallel (Gemulla et
 * al., 2011). */
#include "tasks/models/factors/sgd.h"

enum { BLOCK_COUNT = 8 };

/* Writes the `bounds` of row ranges that contain approximately equal numbers of ratings. */
static void partition_rows(const Sparse *ratings, uint32_t bounds[BLOCK_COUNT + 1])
{
    uint32_t row = 0;
    for (size_t block = 0; block < BLOCK_COUNT; block++) {
        while (ratings->start[row] < ratings->start[ratings->row_count] * block / BLOCK_COUNT)
            row++;
        bounds[block] = row;
    }
    bounds[BLOCK_COUNT] = ratings->row_count;
}

SIMD_CLONED static void apply_block_gradients(Factors *model, SgdStep sgd, const uint32_t users[2],
                                              const uint32_t items[2])
{
    const Sparse *ratings = model->base.training->by_user;
    size_t width = model->user.width;
    for (uint32_t user = users[0]; user < users[1]; user++) {
        SimdVector *p = embedding_get_row(&model->user, user);
        size_t end = ratings->start[user + 1];
        for (size_t offset = sparse_find_lower_bound(ratings, user, items[0]);
             offset < end && ratings->column[offset] < items[1]; offset++) {
            uint32_t item = ratings->column[offset];
            SimdVector *q = embedding_get_row(&model->item, item);
            float step = sgd_update_biases(sgd, &model->biases.user[user], &model->biases.item[item],
                                           ratings->value[offset] - model->biases.mean -
                                               simd_compute_dot(p, q, width));
            for (size_t k = 0; k < width; k++) {
                SimdVector previous = p[k];
                p[k] = sgd.decay * previous + step * q[k];
                q[k] = sgd.decay * q[k] + step * previous;
            }
        }
    }
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    Factors *model = factors_new_random(training, settings, true, err);
    if (!model)
        return NULL;
    uint32_t users[BLOCK_COUNT + 1], items[BLOCK_COUNT + 1];
    partition_rows(training->by_user, users);
    partition_rows(training->by_item, items);
    SgdStep sgd = sgd_step_from_settings(settings);
    int64_t round_count = settings_get_int(settings, "epochs") * BLOCK_COUNT;
#pragma omp parallel
    for (int64_t round = 0; round < round_count; round++) {
#pragma omp for schedule(dynamic)
        for (int block = 0; block < BLOCK_COUNT; block++)
            apply_block_gradients(model, sgd, &users[block], &items[(block + round) % BLOCK_COUNT]);
    }
    return &model->base;
}

static const ParamSpec params[] = {
    PARAM_FACTORS("100"),
    PARAM_EPOCHS("20"),
    PARAM_RATE("0.005"),
    PARAM_L2("0.02"),
    PARAM_INITIAL_DEVIATION("0.1"),
    {0},
};

const Model model_svd = {
    .variant = {.name = "svd", .help = "biased matrix factorisation, by gradient descent", .params = params},
    .space = "factors=8..256:log,rate=0.002..0.03:log,l2=0.005..0.2:log",
    .fit = fit_model,
    .load = factors_load,
};
