/* A masked autoencoder: it learns to predict the ratings that dropout removed from those that remain, which
 * is the task of a recommender, and never to copy its input. Its hidden part is one residual block. */
#include "tasks/models/neural/autoencoder.h"

#include <math.h>

enum { INNER_LAYER, OUTER_LAYER };
enum { ACTIVATIONS, DERIVATIVES, INNER_GRADIENT };
enum { EXPANSION_FACTOR = 4, INNER_DROPOUT = 51 /* of 256 */ };

/* Applies x * sigmoid(x), and with `rng` dropout. */
SIMD_CLONED static void apply_activation(Embedding values, Embedding derivatives, Rng *rng)
{
    for (size_t k = 0; k < values.row_count * values.width; k++) {
        SimdVector input = values.data[k], power = -input, scale = (SimdVector){0} + 1;
        if (rng) {
            uint64_t bits = rng_next(rng);
            SimdMask low = (SimdMask){0} + (int32_t)bits, high = (SimdMask){0} + (int32_t)(bits >> 32);
            SimdMask bytes = (SIMD_SHUFFLE(low, high, 0, 1, 2, 3, 8, 9, 10, 11) >>
                              (SimdMask){0, 8, 16, 24, 0, 8, 16, 24}) &
                             255;
            scale = SIMD_SELECT(bytes >= INNER_DROPOUT, scale * 256 / (float)(256 - INNER_DROPOUT),
                                (SimdVector){0});
        }
        simd_exponentiate(&power);
        SimdVector sigmoid = 1 / (1 + power);
        values.data[k] = scale * input * sigmoid;
        derivatives.data[k] = scale * sigmoid * (1 + input * (1 - sigmoid));
    }
}

static double run_forward(Autoencoder *network, Rng *rng)
{
    Embedding *buffers = network->buffers;
    layer_forward(network->layers[INNER_LAYER], &network->input, &buffers[ACTIVATIONS]);
    apply_activation(buffers[ACTIVATIONS], buffers[DERIVATIVES], rng);
    layer_forward(network->layers[OUTER_LAYER], &buffers[ACTIVATIONS], &network->code);
    embedding_add(&network->code, &network->input);
    return 0;
}

static void run_backward(Autoencoder *network)
{
    Embedding *buffers = network->buffers, *gradient = &buffers[INNER_GRADIENT];
    layer_backward(network->layers[OUTER_LAYER], &buffers[ACTIVATIONS], &network->code_gradient, gradient);
    for (size_t k = 0; k < gradient->row_count * gradient->width; k++)
        gradient->data[k] *= buffers[DERIVATIVES].data[k];
    layer_backward(network->layers[INNER_LAYER], &network->input, gradient, &network->input_gradient);
    embedding_add(&network->input_gradient, &network->code_gradient);
}

/* More ratings support more units: 56 for MovieLens 100K, and 136 for the liked items of MovieLens 1M. */
static size_t choose_unit_count(const TrainingSet *training, const Settings *settings)
{
    if (settings_has_value(settings, "hidden"))
        return (size_t)settings_get_int(settings, "hidden");
    size_t count = (size_t)(sqrt((double)training->by_user->start[training->user_count]) / 5);
    return simd_count_vectors(CLAMP(count, 8, 512)) * SIMD_LANE_COUNT;
}

Network *masked_autoencoder_new(const TrainingSet *training, const Settings *settings, GError **err)
{
    static const AutoencoderKind kind = {
        .forward = run_forward, .backward = run_backward, .predicts_dropped_ratings = true};
    size_t unit_count = choose_unit_count(training, settings), inner_count = EXPANSION_FACTOR * unit_count;
    Autoencoder *network = autoencoder_new(&kind, training, settings, unit_count, inner_count, err);
    if (!network)
        return NULL;
    network->layers[INNER_LAYER] = layer_new(&network->base.optimizer, unit_count, inner_count, true);
    network->layers[OUTER_LAYER] = layer_new(&network->base.optimizer, inner_count, unit_count, true);
    for (size_t n = ACTIVATIONS; n <= INNER_GRADIENT; n++)
        network->buffers[n] = embedding_new(network->batch_size, inner_count);
    return &network->base;
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    return autoencoder_fit(masked_autoencoder_new, training, settings, err);
}

static const ParamSpec params[] = {
    {.name = "hidden",
     .type = PARAM_INT,
     .is_optional = true,
     .min = 1,
     .max = MAX_FACTOR_COUNT,
     .help = "units of the residual block's input and output (default: a fifth of the square root of the "
             "rating count)"},
    AUTOENCODER_PARAMS("0.5", "5"),
    NETWORK_PARAMS("100", "0.003", "0.15"),
    {0},
};

const Model model_masked_autoencoder = {
    .variant = {.name = "masked-ae",
                .help = "autoencoder that predicts the ratings dropped from its input",
                .params = params},
    /* No default space: with early stopping, a search gains little for several times the cost. */
    .fit = fit_model,
    .load = factors_load,
};
