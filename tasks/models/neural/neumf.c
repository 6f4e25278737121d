/* NeuMF (He et al., 2017): a weighted product of a user's and an item's factors, plus a perceptron on a
 * second vector of each, fitted by logistic loss to the rated pairs and sampled unrated ones. The
 * perceptron's first layer is linear in each vector, so it is applied once for each user and item, not for
 * each pair. */
#include "tasks/models/neural/layer.h"
#include "tasks/models/neural/network.h"
#include "tasks/models/neural/neumf_model.h"
#include "tasks/models/neural/pair_batch.h"

enum { USERS, ITEMS, SIDE_COUNT };
enum { DEFAULT_BATCH_COUNT = 32, CHUNK_LENGTH = 256, LAYER_COUNT = NEUMF_UPPER_LAYER_COUNT };

typedef struct {
    Network base;
    const Settings *settings;
    PairBatch batch;
    Parameter *factors[SIDE_COUNT], *factor_weights, *vectors[SIDE_COUNT];
    Layer first_layers[SIDE_COUNT], layers[LAYER_COUNT];
    Embedding weighted_factors;                                /* of the users */
    Embedding inputs[SIDE_COUNT], input_gradients[SIDE_COUNT]; /* the outputs of `first_layers` */
    Embedding pair_gradients;                                  /* of each pair's sum of `inputs` */
} Neumf;

/* One thread's values for a chunk of pairs: the input of each upper layer, and then the scores. */
typedef struct {
    Embedding units[LAYER_COUNT + 1], gradients[LAYER_COUNT + 1];
} Workspace;

/* A chunk has its own gradients of the upper layers, which are added in chunk order. */
typedef struct {
    Parameter weights[LAYER_COUNT], biases[LAYER_COUNT];
    double loss;
} ChunkResult;

/* result = each row of `matrix` times `weights`, element by element */
SIMD_CLONED static void multiply_rows(Embedding matrix, const SimdVector *weights, Embedding result)
{
    for (uint32_t row = 0; row < matrix.row_count; row++)
        for (size_t k = 0; k < matrix.width; k++)
            embedding_get_row(&result, row)[k] = embedding_get_row(&matrix, row)[k] * weights[k];
}

/* Sets `values` to 0 where `units` is not positive, which is the rectifier and also its derivative. */
SIMD_CLONED static void rectify_values(Embedding values, Embedding units)
{
    for (size_t k = 0; k < units.row_count * units.width; k++)
        values.data[k] = SIMD_KEEP_WHERE_POSITIVE(values.data[k], units.data[k]);
}

SIMD_CLONED static void gather_inputs(const Neumf *network, size_t first, Embedding units)
{
    for (uint32_t n = 0; n < units.row_count; n++) {
        const SimdVector *user = embedding_get_row(&network->inputs[USERS], network->batch.users[first + n]),
                         *item = embedding_get_row(&network->inputs[ITEMS], network->batch.items[first + n]);
        for (size_t k = 0; k < units.width; k++)
            embedding_get_row(&units, n)[k] = user[k] + item[k];
    }
}

static void compute_chunk_gradient(const Neumf *network, size_t first, uint32_t count, Workspace *buffers,
                                   ChunkResult *result)
{
    const PairBatch *batch = &network->batch;
    Embedding *units = buffers->units, *gradients = buffers->gradients;
    units[0].row_count = gradients[LAYER_COUNT].row_count = count;
    gather_inputs(network, first, units[0]);
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        rectify_values(units[layer], units[layer]);
        layer_forward(network->layers[layer], &units[layer], &units[layer + 1]);
    }
    float *margins = batch->score_gradients + first, signs[CHUNK_LENGTH];
    pair_batch_compute_dots(batch, first, count, &network->weighted_factors, &network->factors[ITEMS]->value,
                            margins);
    for (uint32_t n = 0, position = (uint32_t)(first % (batch->negative_count + 1)); n < count; n++) {
        signs[n] = position == 0 ? 1 : -1;
        position = position == batch->negative_count ? 0 : position + 1;
        margins[n] = signs[n] * (margins[n] + units[LAYER_COUNT].data[n][0]);
    }
    result->loss = compute_logistic_loss(margins, count) * batch->loss_scale;
    for (uint32_t n = 0; n < count; n++)
        gradients[LAYER_COUNT].data[n][0] = margins[n] *= signs[n] * batch->loss_scale;
    Embedding pair_gradients = network->pair_gradients;
    pair_gradients.data = embedding_get_row(&pair_gradients, (uint32_t)first);
    for (size_t layer = LAYER_COUNT; layer-- > 0;) {
        Embedding *input_gradient = layer > 0 ? &gradients[layer] : &pair_gradients;
        layer_backward((Layer){&result->weights[layer], &result->biases[layer]}, &units[layer],
                       &gradients[layer + 1], input_gradient);
        rectify_values(*input_gradient, units[layer]);
    }
}

static Parameter create_chunk_parameter(const Parameter *shared)
{
    return (Parameter){.value = shared->value,
                       .gradient = embedding_new(shared->value.row_count, shared->value.factor_count)};
}

static void merge_chunk_parameter(const Parameter *shared, Parameter *chunk)
{
    simd_add_scaled(shared->gradient.data, 1, chunk->gradient.data,
                    chunk->gradient.row_count * chunk->gradient.width);
    embedding_clear(&chunk->gradient);
}

/* Sets the gradients of the upper layers and of each pair, and returns the loss. */
static double compute_pair_gradients(Neumf *network)
{
    size_t pair_count = network->batch.pair_count,
           chunk_count = (pair_count + CHUNK_LENGTH - 1) / CHUNK_LENGTH;
    if (pair_count > network->pair_gradients.row_count) {
        embedding_clear(&network->pair_gradients);
        network->pair_gradients =
            embedding_new((uint32_t)(pair_count + pair_count / 16), network->inputs[USERS].factor_count);
    }
    g_autofree ChunkResult *results = g_new(ChunkResult, chunk_count + 1);
#pragma omp parallel
    {
        Workspace buffers;
        for (size_t layer = 0; layer <= LAYER_COUNT; layer++) {
            buffers.units[layer] =
                embedding_new(CHUNK_LENGTH, neumf_get_layer_size(network->settings, layer));
            buffers.gradients[layer] = embedding_new(CHUNK_LENGTH, buffers.units[layer].factor_count);
        }
#pragma omp for schedule(dynamic, 4)
        for (size_t chunk = 0; chunk < chunk_count; chunk++) {
            for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
                results[chunk].weights[layer] = create_chunk_parameter(network->layers[layer].weights);
                results[chunk].biases[layer] = create_chunk_parameter(network->layers[layer].bias);
            }
            size_t first = chunk * CHUNK_LENGTH;
            compute_chunk_gradient(network, first, (uint32_t)MIN(CHUNK_LENGTH, pair_count - first), &buffers,
                                   &results[chunk]);
        }
        for (size_t layer = 0; layer <= LAYER_COUNT; layer++) {
            embedding_clear(&buffers.units[layer]);
            embedding_clear(&buffers.gradients[layer]);
        }
    }
    double loss = 0;
    for (ChunkResult *result = results; result < results + chunk_count; result++) {
        loss += result->loss;
        for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
            merge_chunk_parameter(network->layers[layer].weights, &result->weights[layer]);
            merge_chunk_parameter(network->layers[layer].bias, &result->biases[layer]);
        }
    }
    return loss;
}

/* Converts the gradient of `weighted_factors`, which is in that of the users' factors, to those of its two
 * terms. */
SIMD_CLONED static void split_factor_gradient(const Parameter *factors, const Parameter *weights)
{
    for (uint32_t user = 0; user < factors->value.row_count; user++) {
        SimdVector *gradient = embedding_get_row(&factors->gradient, user);
        for (size_t k = 0; k < factors->value.width; k++) {
            weights->gradient.data[k] += gradient[k] * embedding_get_row(&factors->value, user)[k];
            gradient[k] *= weights->value.data[k];
        }
    }
}

static void compute_row_terms(const Neumf *network, Embedding weighted_factors, Embedding *user_inputs,
                              Embedding *item_inputs)
{
    multiply_rows(network->factors[USERS]->value, network->factor_weights->value.data, weighted_factors);
    layer_forward(network->first_layers[USERS], &network->vectors[USERS]->value, user_inputs);
    layer_forward(network->first_layers[ITEMS], &network->vectors[ITEMS]->value, item_inputs);
}

static size_t begin_epoch(Network *self, const TrainingSet *training, Rng *rng)
{
    return pair_batch_begin_epoch(&((Neumf *)self)->batch, training->by_user, rng);
}

static double compute_gradient(Network *self, size_t index, uint64_t seed)
{
    Neumf *network = (Neumf *)self;
    PairBatch *batch = &network->batch;
    pair_batch_select(batch, index, seed);
    compute_row_terms(network, network->weighted_factors, &network->inputs[USERS], &network->inputs[ITEMS]);
    double loss = compute_pair_gradients(network), l2 = settings_get_double(network->settings, "l2");
    const uint32_t *rows[SIDE_COUNT] = {batch->users, batch->items};
    const Embedding *factors[SIDE_COUNT] = {&network->weighted_factors, &network->factors[ITEMS]->value};
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        pair_batch_scatter(batch, rows[side], batch->score_gradients, factors[!side], rows[!side],
                           &network->factors[side]->gradient);
        if (side == USERS)
            split_factor_gradient(network->factors[USERS], network->factor_weights);
        embedding_set_zero(&network->input_gradients[side]);
        pair_batch_scatter(batch, rows[side], NULL, &network->pair_gradients, NULL,
                           &network->input_gradients[side]);
        layer_backward(network->first_layers[side], &network->vectors[side]->value,
                       &network->input_gradients[side], &network->vectors[side]->gradient);
        loss += pair_batch_add_penalty(batch, rows[side], l2, network->factors[side]);
        loss += pair_batch_add_penalty(batch, rows[side], l2, network->vectors[side]);
    }
    return loss;
}

static FittedModel *create_model(Network *self, const TrainingSet *training, GError **err)
{
    const Neumf *network = (const Neumf *)self;
    NeumfModel *model = neumf_model_new(training, network->settings, err);
    if (!model)
        return NULL;
    compute_row_terms(network, model->factors->user, &model->user_inputs, &model->item_inputs);
    embedding_copy(&model->factors->item, &network->factors[ITEMS]->value);
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        embedding_copy(&model->weights[layer], &network->layers[layer].weights->value);
        embedding_copy(&model->biases[layer], &network->layers[layer].bias->value);
    }
    return &model->base;
}

static void clear_network(Network *self)
{
    Neumf *network = (Neumf *)self;
    pair_batch_clear(&network->batch);
    embedding_clear(&network->weighted_factors);
    embedding_clear(&network->pair_gradients);
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        embedding_clear(&network->inputs[side]);
        embedding_clear(&network->input_gradients[side]);
    }
}

Network *neumf_new(const TrainingSet *training, const Settings *settings, GError **err)
{
    static const NetworkOps ops = {begin_epoch, compute_gradient, create_model, clear_network};
    size_t factor_count = (size_t)settings_get_int(settings, "factors"),
           unit_count = neumf_get_layer_size(settings, 0);
    PairBatch batch = pair_batch_new(training, settings, DEFAULT_BATCH_COUNT,
                                     (uint32_t)settings_get_int(settings, "negatives"));
    double value_count =
               ((double)training->user_count + training->item_count) * (double)(factor_count + unit_count),
           pair_count = (double)MIN(batch.batch_size, training->by_user->start[training->user_count]) *
                        (batch.negative_count + 1);
    if (!optimizer_check_memory(
            value_count,
            2 * value_count + pair_count * (double)unit_count * (2 + (double)unit_count / CHUNK_LENGTH), err))
        return NULL;
    Neumf *network = g_new(Neumf, 1);
    *network =
        (Neumf){.base = {.ops = &ops, .optimizer = {.seed = (uint64_t)settings_get_int(settings, "seed")}},
                .settings = settings,
                .batch = batch,
                .weighted_factors = embedding_new(training->user_count, factor_count)};
    Optimizer *optimizer = &network->base.optimizer;
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        uint32_t row_count = side == USERS ? training->user_count : training->item_count;
        network->factors[side] = optimizer_add_parameter(optimizer, row_count, factor_count, 0.01);
        network->vectors[side] = optimizer_add_parameter(optimizer, row_count, unit_count, 0.01);
        network->first_layers[side] = layer_new(optimizer, unit_count, unit_count, side == USERS);
        network->inputs[side] = embedding_new(row_count, unit_count);
        network->input_gradients[side] = embedding_new(row_count, unit_count);
    }
    network->factor_weights = optimizer_add_parameter(optimizer, 1, factor_count, 0);
    network->factor_weights->has_weight_decay = true;
    for (size_t k = 0; k < factor_count; k++)
        ((float *)network->factor_weights->value.data)[k] = 1;
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        network->layers[layer] = layer_new(optimizer, neumf_get_layer_size(settings, layer),
                                           neumf_get_layer_size(settings, layer + 1), true);
    return &network->base;
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    return network_fit(neumf_new(training, settings, err), training, settings, err);
}

static const ParamSpec params[] = {
    PARAM_FACTORS("32"),
    PARAM_COUNT("hidden", "32", 1024,
                "length of the perceptron's vectors and first layer; each of two more has half"),
    PARAM_COUNT("negatives", "4", 100, "unrated items sampled for each rating"),
    PARAM_L2("0.005"),
    PARAM_PAIR_BATCH_SIZE("one in 32 of them"),
    NETWORK_PARAMS("60", "0.01", "0.1"),
    {0},
};

const Model model_neumf = {
    .variant = {.name = "neumf", .help = "factors plus a multilayer perceptron", .params = params},
    .space = "factors=8..128:log,rate=0.002..0.03:log,l2=0.0005..0.03:log",
    .fit = fit_model,
    .load = neumf_model_load,
};
