/* Mult-VAE (Liang et al., 2018): a variational autoencoder with a multinomial likelihood. The weight of the
 * Kullback-Leibler term rises to `beta` over the first steps. */
#include "tasks/models/neural/autoencoder.h"

#include <math.h>

enum { MEAN_LAYER, VARIANCE_LAYER, DECODER_LAYER };
enum { MEAN, LOG_VARIANCE, NOISE, SAMPLE, SAMPLE_GRADIENT, INPUT_GRADIENT_PART };

SIMD_CLONED static void apply_tanh(Embedding values)
{
    for (size_t k = 0; k < values.row_count * values.width; k++) {
        SimdVector power = 2 * values.data[k];
        simd_exponentiate(&power);
        values.data[k] = 1 - 2 / (power + 1);
    }
}

SIMD_CLONED static void apply_tanh_derivative(Embedding gradient, Embedding outputs)
{
    for (size_t k = 0; k < outputs.row_count * outputs.width; k++)
        gradient.data[k] *= 1 - outputs.data[k] * outputs.data[k];
}

static float get_divergence_weight(const Autoencoder *network)
{
    double progress = (double)(network->base.optimizer.step_count + 1) /
                      (double)settings_get_int(network->settings, "anneal_steps");
    return (float)(settings_get_double(network->settings, "beta") * MIN(progress, 1) / network->batch_size);
}

/* Sets SAMPLE to MEAN plus NOISE, and returns the divergence from the standard normal distribution. */
static double sample_latent_vectors(Embedding *buffers, Rng *rng)
{
    double divergence = 0;
    for (uint32_t row = 0; row < buffers[MEAN].row_count; row++) {
        const float *means = embedding_get_values(&buffers[MEAN], row),
                    *log_variances = embedding_get_values(&buffers[LOG_VARIANCE], row);
        float *noise = embedding_get_values(&buffers[NOISE], row),
              *samples = embedding_get_values(&buffers[SAMPLE], row);
        for (size_t k = 0; k < buffers[MEAN].factor_count; k++) {
            float deviation = expf(log_variances[k] / 2);
            noise[k] = deviation * (float)rng_next_normal(rng);
            samples[k] = means[k] + noise[k];
            divergence += (means[k] * means[k] + deviation * deviation - log_variances[k] - 1) / 2;
        }
    }
    buffers[SAMPLE].row_count = buffers[MEAN].row_count;
    return divergence;
}

static double run_forward(Autoencoder *network, Rng *rng)
{
    Embedding *buffers = network->buffers;
    double loss = 0;
    apply_tanh(network->input);
    layer_forward(network->layers[MEAN_LAYER], &network->input, &buffers[MEAN]);
    if (rng) {
        layer_forward(network->layers[VARIANCE_LAYER], &network->input, &buffers[LOG_VARIANCE]);
        loss = get_divergence_weight(network) * sample_latent_vectors(buffers, rng);
    }
    layer_forward(network->layers[DECODER_LAYER], &buffers[rng ? SAMPLE : MEAN], &network->code);
    apply_tanh(network->code);
    return loss;
}

static void run_backward(Autoencoder *network)
{
    Embedding *buffers = network->buffers;
    apply_tanh_derivative(network->code_gradient, network->code);
    layer_backward(network->layers[DECODER_LAYER], &buffers[SAMPLE], &network->code_gradient,
                   &buffers[SAMPLE_GRADIENT]);
    /* MEAN and LOG_VARIANCE are replaced with their gradients. */
    float weight = get_divergence_weight(network);
    for (uint32_t row = 0; row < buffers[MEAN].row_count; row++) {
        float *means = embedding_get_values(&buffers[MEAN], row),
              *log_variances = embedding_get_values(&buffers[LOG_VARIANCE], row);
        const float *noise = embedding_get_values(&buffers[NOISE], row),
                    *gradients = embedding_get_values(&buffers[SAMPLE_GRADIENT], row);
        for (size_t k = 0; k < buffers[MEAN].factor_count; k++) {
            means[k] = gradients[k] + weight * means[k];
            log_variances[k] = (gradients[k] * noise[k] + weight * (expf(log_variances[k]) - 1)) / 2;
        }
    }
    layer_backward(network->layers[MEAN_LAYER], &network->input, &buffers[MEAN], &network->input_gradient);
    layer_backward(network->layers[VARIANCE_LAYER], &network->input, &buffers[LOG_VARIANCE],
                   &buffers[INPUT_GRADIENT_PART]);
    embedding_add(&network->input_gradient, &buffers[INPUT_GRADIENT_PART]);
    apply_tanh_derivative(network->input_gradient, network->input);
}

Network *mult_vae_new(const TrainingSet *training, const Settings *settings, GError **err)
{
    static const AutoencoderKind kind = {.forward = run_forward, .backward = run_backward};
    size_t latent_count = (size_t)settings_get_int(settings, "factors"),
           unit_count = (size_t)settings_get_int(settings, "hidden");
    Autoencoder *network = autoencoder_new(&kind, training, settings, unit_count, latent_count, err);
    if (!network)
        return NULL;
    network->layers[MEAN_LAYER] = layer_new(&network->base.optimizer, unit_count, latent_count, true);
    network->layers[VARIANCE_LAYER] = layer_new(&network->base.optimizer, unit_count, latent_count, true);
    network->layers[DECODER_LAYER] = layer_new(&network->base.optimizer, latent_count, unit_count, true);
    for (size_t n = MEAN; n <= INPUT_GRADIENT_PART; n++)
        network->buffers[n] =
            embedding_new(network->batch_size, n == INPUT_GRADIENT_PART ? unit_count : latent_count);
    return &network->base;
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    return autoencoder_fit(mult_vae_new, training, settings, err);
}

static const ParamSpec params[] = {
    PARAM_COUNT("factors", "64", MAX_FACTOR_COUNT, "length of the latent vector"),
    PARAM_COUNT("hidden", "256", MAX_FACTOR_COUNT, "units of the first and the last hidden layer"),
    AUTOENCODER_PARAMS("0.5", "1"),
    PARAM_AMOUNT("beta", "0.2", "weight of the Kullback-Leibler term"),
    PARAM_COUNT("anneal_steps", "200", 1e9, "number of steps over which that weight rises from 0"),
    NETWORK_PARAMS("150", "0.002", "0.05"),
    {0},
};

const Model model_mult_vae = {
    .variant = {.name = "mult-vae",
                .help = "variational autoencoder with a multinomial likelihood",
                .params = params},
    .space = "factors=16..256:log,dropout=0.3..0.8,beta=0.02..1:log,rate=0.0005..0.005:log",
    .fit = fit_model,
    .load = factors_load,
};
