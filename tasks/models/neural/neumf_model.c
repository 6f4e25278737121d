#include "tasks/models/neural/neumf_model.h"

enum { MATRIX_COUNT = 4 + 2 * NEUMF_UPPER_LAYER_COUNT };

static void list_matrices(const NeumfModel *model, const Embedding *matrices[MATRIX_COUNT])
{
    *matrices++ = &model->factors->user;
    *matrices++ = &model->factors->item;
    *matrices++ = &model->user_inputs;
    *matrices++ = &model->item_inputs;
    for (size_t layer = 0; layer < NEUMF_UPPER_LAYER_COUNT; layer++) {
        *matrices++ = &model->weights[layer];
        *matrices++ = &model->biases[layer];
    }
}

/* Each vector is one unit, with an item in each lane. Writes whole groups of SIMD_LANE_COUNT `outputs`. */
SIMD_INLINE void apply_layer(const Embedding *weights, const Embedding *bias, const SimdVector *inputs,
                             SimdVector *outputs)
{
    for (uint32_t first = 0; first < weights->row_count; first += SIMD_LANE_COUNT) {
        SimdRows group = embedding_get_row_group(weights, first);
        SimdVector sums[SIMD_LANE_COUNT];
        SIMD_UNROLL
        for (size_t n = 0; n < SIMD_LANE_COUNT; n++)
            sums[n] = (SimdVector){0} + ((const float *)bias->data)[first + n];
        for (size_t k = 0; k < weights->factor_count; k++) {
            SimdVector activation = SIMD_KEEP_WHERE_POSITIVE(inputs[k], inputs[k]);
            SIMD_UNROLL
            for (size_t n = 0; n < SIMD_LANE_COUNT; n++)
                sums[n] += ((const float *)group.rows[n])[k] * activation;
        }
        SIMD_UNROLL
        for (size_t n = 0; n < SIMD_LANE_COUNT; n++)
            outputs[first + n] = sums[n];
    }
}

static size_t get_padded_unit_count(const NeumfModel *model)
{
    return model->user_inputs.width * SIMD_LANE_COUNT;
}

SIMD_CLONED static void score_batch(const FittedModel *self, void *workspace, const Query *queries,
                                    uint32_t query_count)
{
    const NeumfModel *model = (const NeumfModel *)self;
    model->factors->base.ops->score_batch(&model->factors->base, NULL, queries, query_count);
    size_t unit_count = get_padded_unit_count(model);
    SimdVector *item_units = workspace, *units[2] = {item_units + unit_count, item_units + 2 * unit_count};
    for (uint32_t first = 0; first < queries->count; first += SIMD_LANE_COUNT) {
        uint32_t count = MIN(SIMD_LANE_COUNT, queries->count - first);
        for (uint32_t n = 0; n < count; n++)
            for (size_t k = 0; k < unit_count; k++)
                item_units[k][n] =
                    ((const float *)embedding_get_row(&model->item_inputs, queries->others[first + n]))[k];
        for (const Query *query = queries; query < queries + query_count; query++) {
            const float *user_units = (const float *)embedding_get_row(&model->user_inputs, query->subject);
            for (size_t k = 0; k < unit_count; k++)
                units[0][k] = item_units[k] + user_units[k];
            for (size_t layer = 0; layer < NEUMF_UPPER_LAYER_COUNT; layer++)
                apply_layer(&model->weights[layer], &model->biases[layer], units[layer % 2],
                            units[(layer + 1) % 2]);
            for (uint32_t n = 0; n < count; n++)
                query->scores[first + n] += units[NEUMF_UPPER_LAYER_COUNT % 2][0][n];
        }
    }
}

static void score_query(const FittedModel *self, void *workspace, const Query *query)
{
    score_batch(self, workspace, query, 1);
}

static void *workspace_new(const FittedModel *self)
{
    return simd_array_new(3 * get_padded_unit_count((const NeumfModel *)self));
}

static void clear_model(FittedModel *self)
{
    NeumfModel *model = (NeumfModel *)self;
    const Embedding *matrices[MATRIX_COUNT];
    list_matrices(model, matrices);
    for (size_t n = 0; n < MATRIX_COUNT; n++)
        embedding_clear((Embedding *)matrices[n]);
    fitted_model_free(&model->factors->base);
}

static void save_model(const FittedModel *self, BinaryWriter *writer)
{
    const Embedding *matrices[MATRIX_COUNT];
    list_matrices((const NeumfModel *)self, matrices);
    for (size_t n = 0; n < MATRIX_COUNT; n++)
        binary_write_array(writer, matrices[n]->data, embedding_get_size(matrices[n]));
}

NeumfModel *neumf_model_new(const TrainingSet *training, const Settings *settings, GError **err)
{
    static const FittedModelOps ops = {.score = score_query,
                                       .score_batch = score_batch,
                                       .workspace_new = workspace_new,
                                       .workspace_free = g_aligned_free,
                                       .clear = clear_model,
                                       .save = save_model};
    Factors *factors = factors_new(training, (size_t)settings_get_int(settings, "factors"), false, err);
    if (!factors)
        return NULL;
    NeumfModel *model = g_new(NeumfModel, 1);
    *model =
        (NeumfModel){.base = {.ops = &ops, .training = training},
                     .factors = factors,
                     .user_inputs = embedding_new(training->user_count, neumf_get_layer_size(settings, 0)),
                     .item_inputs = embedding_new(training->item_count, neumf_get_layer_size(settings, 0))};
    for (size_t layer = 0; layer < NEUMF_UPPER_LAYER_COUNT; layer++) {
        size_t output_count = neumf_get_layer_size(settings, layer + 1);
        model->weights[layer] = embedding_new((uint32_t)output_count, neumf_get_layer_size(settings, layer));
        model->biases[layer] = embedding_new(1, output_count);
    }
    return model;
}

FittedModel *neumf_model_load(const TrainingSet *training, const Settings *settings, BinaryReader *reader)
{
    NeumfModel *model = neumf_model_new(training, settings, NULL);
    if (!model)
        return NULL;
    const Embedding *matrices[MATRIX_COUNT];
    list_matrices(model, matrices);
    for (size_t n = 0; n < MATRIX_COUNT; n++)
        binary_read_into(reader, matrices[n]->data, embedding_get_size(matrices[n]));
    return &model->base;
}
