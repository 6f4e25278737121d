#include "tasks/models/neural/autoencoder.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* Ratings are strengths relative to their mean, so that their unit does not matter. */
static float get_strength(const TrainingSet *training, size_t offset)
{
    return training->mean > 0 ? (float)(training->by_user->value[offset] / training->mean) : 1;
}

/* The input is the ratings with unit norm. `rng` is NULL for no dropout. */
SIMD_CLONED static void encode_user(const Autoencoder *network, uint32_t user, uint32_t row, Rng *rng,
                                    double dropout)
{
    const TrainingSet *training = network->training;
    const Sparse *ratings = training->by_user;
    SimdVector *input = embedding_get_row(&network->input, row);
    SimdSum sum = {.target = input, .width = network->input.width};
    simd_clear(input, sum.width);
    double square_sum = 0;
    for (size_t offset = ratings->start[user]; offset < ratings->start[user + 1]; offset++) {
        float strength = get_strength(training, offset);
        square_sum += strength * strength;
        if (!(network->is_retained[offset] = !rng || rng_next_uniform(rng) >= dropout))
            continue;
        simd_sum_add_row(&sum, strength,
                         embedding_get_row(&network->encoder->value, ratings->column[offset]));
    }
    simd_sum_flush(&sum);
    double norm = sqrt(square_sum) * (1 - dropout);
    float scale = network->input_scales[row] = norm > 0 ? (float)(1 / norm) : 0;
    for (size_t k = 0; k < sum.width; k++)
        input[k] = scale * input[k] + network->encoder_bias->value.data[k];
}

/* Sets `code` for `count` `users`. `seed` is NULL for prediction. Returns the kind's term of the loss. */
static double compute_codes(Autoencoder *network, const uint32_t *users, uint32_t count, const uint64_t *seed)
{
    double dropout = seed ? settings_get_double(network->settings, "dropout") : 0;
    network->input.row_count = count;
#pragma omp parallel for schedule(dynamic, 8)
    for (uint32_t row = 0; row < count; row++) {
        Rng rng = rng_from_seed(seed ? *seed : 0, row + 1);
        encode_user(network, users[row], row, seed ? &rng : NULL, dropout);
    }
    Rng rng = rng_from_seed(seed ? *seed : 0, 0);
    return network->kind->forward(network, seed ? &rng : NULL);
}

/* Replaces `logits` with exp(logit - the maximum), and returns their sum. */
SIMD_INLINE float exponentiate_logits(SimdVector *logits, size_t width, float *max_logit)
{
    SimdVector maxima = logits[0], sums = {0};
    for (size_t k = 1; k < width; k++)
        maxima = SIMD_SELECT(logits[k] > maxima, logits[k], maxima);
    *max_logit = maxima[0];
    for (size_t lane = 1; lane < SIMD_LANE_COUNT; lane++)
        *max_logit = MAX(*max_logit, maxima[lane]);
    for (size_t k = 0; k < width; k++) {
        logits[k] -= *max_logit;
        simd_exponentiate(&logits[k]);
        sums += logits[k];
    }
    return simd_compute_dot(&sums, &(SimdVector){1, 1, 1, 1, 1, 1, 1, 1}, 1);
}

/* Returns the user's cross-entropy, and replaces the logits with its gradient. */
SIMD_CLONED static double compute_user_loss(const Autoencoder *network, uint32_t user, uint32_t row)
{
    const TrainingSet *training = network->training;
    const Sparse *ratings = training->by_user;
    size_t first = ratings->start[user], end = ratings->start[user + 1], width = network->logits.width;
    SimdVector *vectors = embedding_get_row(&network->logits, row);
    float *logits = (float *)vectors, max_logit = 0;
    bool is_masked = network->kind->predicts_dropped_ratings;
    /* The square root keeps the users with the most ratings from dominating. */
    float weight = (is_masked ? 1 / sqrtf((float)MAX(1, end - first)) : 1) / (float)network->batch_size;
    double target_sum = 0, loss = 0;
    for (size_t offset = first; offset < end; offset++) {
        if (is_masked && network->is_retained[offset]) {
            logits[ratings->column[offset]] = -1e30F;
        } else {
            target_sum += get_strength(training, offset);
            loss -= get_strength(training, offset) * logits[ratings->column[offset]];
        }
    }
    for (size_t item = training->item_count; item < width * SIMD_LANE_COUNT; item++)
        logits[item] = -1e30F;
    float partition = exponentiate_logits(vectors, width, &max_logit),
          scale = weight * (float)target_sum / partition;
    for (size_t k = 0; k < width; k++)
        vectors[k] *= scale;
    for (size_t offset = first; offset < end; offset++)
        if (!is_masked || !network->is_retained[offset])
            logits[ratings->column[offset]] -= weight * get_strength(training, offset);
    return weight * (loss + target_sum * (max_logit + log((double)partition)));
}

SIMD_CLONED static void add_encoder_gradient(const Autoencoder *network, const uint32_t *users,
                                             uint32_t first_item, uint32_t end_item)
{
    const Sparse *ratings = network->training->by_user;
    for (uint32_t row = 0; row < network->input.row_count; row++)
        for (size_t offset = sparse_find_lower_bound(ratings, users[row], first_item);
             offset < ratings->start[users[row] + 1] && ratings->column[offset] < end_item; offset++)
            if (network->is_retained[offset])
                simd_add_scaled(embedding_get_row(&network->encoder->gradient, ratings->column[offset]),
                                network->input_scales[row] * get_strength(network->training, offset),
                                embedding_get_row(&network->input_gradient, row), network->input.width);
}

static size_t begin_epoch(Network *self, const TrainingSet *training, Rng *rng)
{
    Autoencoder *network = (Autoencoder *)self;
    network->training = training;
    for (uint32_t user = 0; user < training->user_count; user++)
        network->users[user] = user;
    rng_shuffle(rng, network->users, training->user_count);
    return (training->user_count + network->batch_size - 1) / network->batch_size;
}

static double compute_gradient(Network *self, size_t batch, uint64_t seed)
{
    Autoencoder *network = (Autoencoder *)self;
    /* Equal batches, as a small last one would make a noisy step of the usual length. */
    size_t user_count = network->training->user_count,
           batch_count = (user_count + network->batch_size - 1) / network->batch_size,
           first = batch * user_count / batch_count;
    uint32_t count = (uint32_t)((batch + 1) * user_count / batch_count - first);
    const uint32_t *users = network->users + first;
    double loss = compute_codes(network, users, count, &seed);
    layer_forward(network->decoder, &network->code, &network->logits);
    g_autofree double *losses = g_new(double, count);
#pragma omp parallel for schedule(dynamic, 8)
    for (uint32_t row = 0; row < count; row++)
        losses[row] = compute_user_loss(network, users[row], row);
    layer_backward(network->decoder, &network->code, &network->logits, &network->code_gradient);
    network->kind->backward(network);
    layer_add_rows(&network->input_gradient, network->encoder_bias->gradient.data);
#pragma omp parallel
    {
        uint32_t item_count = network->training->item_count / (uint32_t)omp_get_num_threads() + 1,
                 first_item = item_count * (uint32_t)omp_get_thread_num();
        add_encoder_gradient(network, users, first_item, first_item + item_count);
    }
    for (uint32_t row = 0; row < count; row++)
        loss += losses[row];
    return loss;
}

/* The logits are the dot products of each user's code with the decoder's rows, so the model is one of
 * factors. */
static FittedModel *create_model(Network *self, const TrainingSet *training, GError **err)
{
    Autoencoder *network = (Autoencoder *)self;
    Factors *model = factors_new(training, network->code.factor_count, false, err);
    if (!model)
        return NULL;
    model->base.cold_start_description = ITEM_BIAS_COLD_START_DESCRIPTION;
    network->training = training;
    for (uint32_t first = 0; first < training->user_count; first += network->batch_size) {
        uint32_t count = MIN(network->batch_size, training->user_count - first);
        for (uint32_t row = 0; row < count; row++)
            network->users[row] = first + row;
        compute_codes(network, network->users, count, NULL);
        memcpy(embedding_get_row(&model->user, first), network->code.data,
               embedding_get_size(&network->code));
    }
    embedding_copy(&model->item, &network->decoder.weights->value);
    for (uint32_t item = 0; item < training->item_count; item++)
        model->biases.item[item] = ((const float *)network->decoder.bias->value.data)[item];
    return &model->base;
}

static void clear_network(Network *self)
{
    Autoencoder *network = (Autoencoder *)self;
    g_free(network->users);
    g_free(network->is_retained);
    g_free(network->input_scales);
    embedding_clear(&network->input);
    embedding_clear(&network->input_gradient);
    embedding_clear(&network->code);
    embedding_clear(&network->code_gradient);
    embedding_clear(&network->logits);
    for (size_t n = 0; n < G_N_ELEMENTS(network->buffers); n++)
        embedding_clear(&network->buffers[n]);
}

Autoencoder *autoencoder_new(const AutoencoderKind *kind, const TrainingSet *training,
                             const Settings *settings, size_t unit_count, size_t max_unit_count, GError **err)
{
    static const NetworkOps ops = {begin_epoch, compute_gradient, create_model, clear_network};
    if (training->min_rating < 0) {
        error_set(err, ERROR_INPUT, "'%s' uses ratings as counts, and the lowest, %g, is negative",
                  settings_get_string(settings, "model"), training->min_rating);
        return NULL;
    }
    uint32_t batch_size = (uint32_t)MIN(settings_get_int(settings, "batch_size"), training->user_count),
             item_count = training->item_count;
    if (!optimizer_check_memory((2.0 * item_count + 3.0 * (double)max_unit_count) * (double)unit_count,
                                batch_size * (item_count + 12.0 * (double)MAX(unit_count, max_unit_count)),
                                err))
        return NULL;
    Autoencoder *network = g_new(Autoencoder, 1);
    *network = (Autoencoder){
        .base = {.ops = &ops, .optimizer = {.seed = (uint64_t)settings_get_int(settings, "seed")}},
        .kind = kind,
        .settings = settings,
        .batch_size = batch_size,
        .users = g_new(uint32_t, training->user_count),
        .is_retained = g_new(bool, training->by_user->start[training->user_count]),
        .input_scales = g_new(float, batch_size),
        .input = embedding_new(batch_size, unit_count),
        .input_gradient = embedding_new(batch_size, unit_count),
        .code = embedding_new(batch_size, unit_count),
        .code_gradient = embedding_new(batch_size, unit_count),
        .logits = embedding_new(batch_size, item_count)};
    Optimizer *optimizer = &network->base.optimizer;
    network->encoder = optimizer_add_parameter(optimizer, item_count, unit_count,
                                               sqrt(2 / (double)(item_count + unit_count)));
    network->encoder_bias = optimizer_add_parameter(optimizer, 1, unit_count, 0);
    network->decoder = layer_new(optimizer, unit_count, item_count, true);
    /* The first prediction is the items' popularity, relative to the mean so that a cold item's 0 is typical.
     */
    double mean_count = (double)training->by_user->start[training->user_count] / item_count;
    for (uint32_t item = 0; item < item_count; item++)
        ((float *)network->decoder.bias->value.data)[item] =
            (float)log((sparse_get_row_length(training->by_item, item) + 1) / (mean_count + 1));
    return network;
}
