/* autoencoder.h: networks that map a user's ratings, after dropout, to a softmax over the items. The first
 * layer and the last are shared; each model supplies the hidden layers between them. */
#pragma once

#include "tasks/models/neural/layer.h"
#include "tasks/models/neural/network.h"

typedef struct Autoencoder Autoencoder;

typedef struct {
    /* Sets `code` from `input`, which it may overwrite. `rng` is NULL for prediction. Returns a term of the
     * loss. */
    double (*forward)(Autoencoder *self, Rng *rng);
    /* Sets `input_gradient` from `code_gradient`, which it may overwrite, and adds the layers' gradients. */
    void (*backward)(Autoencoder *self);
    /* The loss covers only the dropped ratings, among the items that the input lacks. Otherwise it covers
     * all. */
    bool predicts_dropped_ratings;
} AutoencoderKind;

struct Autoencoder {
    Network base;
    const AutoencoderKind *kind;
    const Settings *settings;
    const TrainingSet *training;
    uint32_t batch_size;
    uint32_t *users;     /* in the epoch's order */
    bool *is_retained;   /* by dropout, for each rating of the batch's users, at the offsets of `by_user` */
    float *input_scales; /* for each user of the batch */
    Parameter *encoder, *encoder_bias;
    Layer decoder;
    /* These have a row for each user of the batch. */
    Embedding input, input_gradient, code, code_gradient, logits;
    /* For the kind's own use. */
    Layer layers[3];
    Embedding buffers[8];
};

/* Reads AUTOENCODER_PARAMS. `input` and `code` have `unit_count` units. The kind's layers and buffers may
 * have up to `max_unit_count` units. */
Autoencoder *autoencoder_new(const AutoencoderKind *kind, const TrainingSet *training,
                             const Settings *settings, size_t unit_count, size_t max_unit_count,
                             GError **err);

/* Trains a network from `create_network` on the items with at least `min_raters` ratings. */
FittedModel *autoencoder_fit(NetworkConstructor *create_network, const TrainingSet *training,
                             const Settings *settings, GError **err);

#define AUTOENCODER_PARAMS(dropout, min_raters) \
    {.name = "dropout", \
     .type = PARAM_REAL, \
     .default_value = dropout, \
     .min = 0.01, \
     .max = 0.99, \
     .help = "probability that a rating is dropped from the input"}, \
        PARAM_COUNT( \
            "min_raters", min_raters, 1e9, \
            "items with fewer ratings share one vector and stay out of the network, which saves time"), \
        PARAM_COUNT("batch_size", "128", 1e9, "users in each step")
