/* LightGCN (He et al., 2020): a user's or item's vector is the mean of its own and of `layers` successive
 * neighbourhood averages over the graph of ratings. The loss is that of BPR. */
#include "tasks/models/neural/network.h"
#include "tasks/models/neural/pair_batch.h"

#include <math.h>

enum { USERS, ITEMS, SIDE_COUNT };
enum { DEFAULT_BATCH_COUNT = 8, CHUNK_LENGTH = 2048 };

typedef struct {
    Network base;
    const TrainingSet *training;
    int64_t layer_count;
    double l2;
    PairBatch batch;
    Parameter *vectors[SIDE_COUNT];
    Embedding outputs[SIDE_COUNT], output_gradients[SIDE_COUNT], scratch[SIDE_COUNT];
    float *scales[SIDE_COUNT]; /* 1 / the square root of each node's degree */
} LightGcn;

static const Sparse *get_edges(const LightGcn *network, size_t side)
{
    return side == USERS ? network->training->by_user : network->training->by_item;
}

static void set_graph(LightGcn *network, const TrainingSet *training)
{
    network->training = training;
    for (size_t side = 0; side < SIDE_COUNT; side++)
        for (uint32_t node = 0; node < get_edges(network, side)->row_count; node++)
            network->scales[side][node] =
                1 / sqrtf((float)MAX(1, sparse_get_row_length(get_edges(network, side), node)));
}

/* result = (the node's row of `input` + its normalised sum of `neighbours`) * `scale` */
SIMD_CLONED static void aggregate_node(const LightGcn *network, size_t side, uint32_t node,
                                       const Embedding *input, const Embedding *neighbours, float scale,
                                       SimdVector *result)
{
    const Sparse *edges = get_edges(network, side);
    const float *neighbour_scales = network->scales[!side];
    size_t width = input->width;
    simd_clear(result, width);
    for (size_t offset = edges->start[node], end = edges->start[node + 1]; offset < end;
         offset += SIMD_LANE_COUNT) {
        SimdRows group = simd_select_rows(neighbours->data, width, edges->column + offset, end - offset);
        float scales[SIMD_LANE_COUNT];
        SIMD_UNROLL
        for (size_t n = 0; n < SIMD_LANE_COUNT; n++)
            scales[n] = offset + n < end ? neighbour_scales[edges->column[offset + n]] : 0;
        simd_add_scaled_rows(result, scales, &group, width);
    }
    for (size_t k = 0; k < width; k++)
        result[k] = (embedding_get_row(input, node)[k] + network->scales[side][node] * result[k]) * scale;
}

/* outputs = (I + A + ... + A^layers) inputs / (layers + 1), by Horner's rule. The normalised adjacency matrix
 * A is symmetric, so this also propagates gradients. */
static void propagate_vectors(LightGcn *network, const Embedding *inputs, const Embedding *outputs)
{
    const Embedding *previous = inputs;
    for (int64_t remaining_count = network->layer_count; remaining_count > 0; remaining_count--) {
        const Embedding *next = remaining_count % 2 ? outputs : network->scratch;
        float scale = remaining_count == 1 ? 1 / (float)(network->layer_count + 1) : 1;
#pragma omp parallel
        for (size_t side = 0; side < SIDE_COUNT; side++) {
#pragma omp for schedule(dynamic, 64) nowait
            for (uint32_t node = 0; node < inputs[side].row_count; node++)
                aggregate_node(network, side, node, &inputs[side], &previous[!side], scale,
                               embedding_get_row(&next[side], node));
        }
        previous = next;
    }
}

static void compute_outputs(LightGcn *network, const Embedding *outputs)
{
    propagate_vectors(network, (Embedding[]){network->vectors[USERS]->value, network->vectors[ITEMS]->value},
                      outputs);
}

static size_t begin_epoch(Network *self, const TrainingSet *training, Rng *rng)
{
    set_graph((LightGcn *)self, training);
    return pair_batch_begin_epoch(&((LightGcn *)self)->batch, training->by_user, rng);
}

/* Sets the score gradients of the `count` pairs from `first`, and returns their loss. */
static double compute_chunk_loss(const LightGcn *network, size_t first, size_t count)
{
    float *gradients = network->batch.score_gradients + first, margins[CHUNK_LENGTH / 2];
    pair_batch_compute_dots(&network->batch, first, count, &network->outputs[USERS], &network->outputs[ITEMS],
                            gradients);
    for (size_t n = 0; n < count / 2; n++)
        margins[n] = gradients[2 * n] - gradients[2 * n + 1];
    double loss = compute_logistic_loss(margins, count / 2);
    for (size_t n = 0; n < count / 2; n++) {
        gradients[2 * n] = margins[n] * network->batch.loss_scale;
        gradients[2 * n + 1] = -gradients[2 * n];
    }
    return loss * network->batch.loss_scale;
}

static double compute_gradient(Network *self, size_t index, uint64_t seed)
{
    LightGcn *network = (LightGcn *)self;
    PairBatch *batch = &network->batch;
    pair_batch_select(batch, index, seed);
    compute_outputs(network, network->outputs);
    size_t chunk_count = (batch->pair_count + CHUNK_LENGTH - 1) / CHUNK_LENGTH;
    g_autofree double *losses = g_new(double, chunk_count + 1);
#pragma omp parallel for schedule(dynamic)
    for (size_t chunk = 0; chunk < chunk_count; chunk++)
        losses[chunk] = compute_chunk_loss(network, chunk * CHUNK_LENGTH,
                                           MIN(CHUNK_LENGTH, batch->pair_count - chunk * CHUNK_LENGTH));
    const uint32_t *rows[SIDE_COUNT] = {batch->users, batch->items};
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        embedding_set_zero(&network->output_gradients[side]);
        pair_batch_scatter(batch, rows[side], batch->score_gradients, &network->outputs[!side], rows[!side],
                           &network->output_gradients[side]);
    }
    propagate_vectors(network, network->output_gradients,
                      (Embedding[]){network->vectors[USERS]->gradient, network->vectors[ITEMS]->gradient});
    /* A user occurs in both pairs of a group. */
    double loss = pair_batch_add_penalty(batch, batch->users, network->l2 / 2, network->vectors[USERS]) +
                  pair_batch_add_penalty(batch, batch->items, network->l2, network->vectors[ITEMS]);
    for (size_t chunk = 0; chunk < chunk_count; chunk++)
        loss += losses[chunk];
    return loss;
}

static FittedModel *create_model(Network *self, const TrainingSet *training, GError **err)
{
    LightGcn *network = (LightGcn *)self;
    Factors *model = factors_new(training, network->outputs[USERS].factor_count, false, err);
    if (!model)
        return NULL;
    set_graph(network, training);
    compute_outputs(network, (Embedding[]){model->user, model->item});
    return &model->base;
}

static void clear_network(Network *self)
{
    LightGcn *network = (LightGcn *)self;
    pair_batch_clear(&network->batch);
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        embedding_clear(&network->outputs[side]);
        embedding_clear(&network->output_gradients[side]);
        embedding_clear(&network->scratch[side]);
        g_free(network->scales[side]);
    }
}

Network *lightgcn_new(const TrainingSet *training, const Settings *settings, GError **err)
{
    static const NetworkOps ops = {begin_epoch, compute_gradient, create_model, clear_network};
    size_t factor_count = (size_t)settings_get_int(settings, "factors");
    double value_count = ((double)training->user_count + training->item_count) * (double)factor_count;
    if (!optimizer_check_memory(value_count, 3 * value_count, err))
        return NULL;
    LightGcn *network = g_new(LightGcn, 1);
    *network =
        (LightGcn){.base = {.ops = &ops, .optimizer = {.seed = (uint64_t)settings_get_int(settings, "seed")}},
                   .layer_count = settings_get_int(settings, "layers"),
                   .l2 = settings_get_double(settings, "l2"),
                   .batch = pair_batch_new(training, settings, DEFAULT_BATCH_COUNT, 1)};
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        uint32_t node_count = side == USERS ? training->user_count : training->item_count;
        network->vectors[side] =
            optimizer_add_parameter(&network->base.optimizer, node_count, factor_count, 0.1);
        network->outputs[side] = embedding_new(node_count, factor_count);
        network->output_gradients[side] = embedding_new(node_count, factor_count);
        network->scratch[side] = embedding_new(node_count, factor_count);
        network->scales[side] = g_new(float, node_count);
    }
    return &network->base;
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    return network_fit(lightgcn_new(training, settings, err), training, settings, err);
}

static const ParamSpec params[] = {
    PARAM_FACTORS("64"),
    PARAM_COUNT("layers", "2", 16, "number of neighbourhood averages"),
    PARAM_L2("0.001"),
    PARAM_PAIR_BATCH_SIZE("an eighth of them"),
    NETWORK_PARAMS("150", "0.05", "0"),
    {0},
};

const Model model_lightgcn = {
    .variant = {.name = "lightgcn", .help = "factors smoothed over the graph of ratings", .params = params},
    .space = "factors=16..128:log,layers=1..4,rate=0.01..0.1:log,l2=0.0001..0.01:log",
    .fit = fit_model,
    .load = factors_load,
};
