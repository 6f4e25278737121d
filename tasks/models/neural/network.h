/* network.h: what a neural model provides to the training loop that they all share. */
#pragma once

#include "tasks/models/neural/optimizer.h"

typedef struct Network Network;

/* The `training` of each call has the same users and items, but may lack the validation ratings. Between
 * epochs, a network's only state is its optimizer, so that a checkpoint restores all of it. */
typedef struct {
    /* Divides `training`, which stays valid during the epoch, into batches. Returns their count. */
    size_t (*begin_epoch)(Network *self, const TrainingSet *training, Rng *rng);
    /* Returns the batch's loss, and stores its gradient in the parameters, whose gradients must be 0. */
    double (*compute_gradient)(Network *self, size_t batch, uint64_t seed);
    /* Returns a model with a copy of the present parameters. */
    FittedModel *(*create_model)(Network *self, const TrainingSet *training, GError **err);
    /* Frees the fields of `self`, but for the optimizer. */
    void (*clear)(Network *self);
} NetworkOps;

/* The first member of each kind of network, which is allocated with g_new(). */
struct Network {
    const NetworkOps *ops;
    Optimizer optimizer;
};

/* Returns NULL if the network would not fit in memory, or does not accept the ratings. */
typedef Network *NetworkConstructor(const TrainingSet *training, const Settings *settings, GError **err);
NetworkConstructor mult_vae_new, masked_autoencoder_new, lightgcn_new, neumf_new;

void network_free(Network *network);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Network, network_free)

/* Trains and frees `network`, which may be NULL after an error. `settings` has NETWORK_PARAMS. */
FittedModel *network_fit(Network *network, const TrainingSet *training, const Settings *settings,
                         GError **err);

#define NETWORK_PARAMS(epochs, rate, weight_decay) \
    PARAM_COUNT("epochs", epochs, 1e6, "maximum number of passes over the ratings"), PARAM_RATE(rate), \
        PARAM_AMOUNT("weight_decay", weight_decay, "each step shrinks the weights by this times `rate`"), \
        {.name = "holdout", \
         .type = PARAM_REAL, \
         .default_value = "0.1", \
         .max = 0.5, \
         .help = "fraction of the ratings of up to 2,000 users that decides early stopping; 0 runs all " \
                 "`epochs`"}, \
        PARAM_COUNT("stop_after", "5", 1e6, \
                    "number of epochs without improvement that stops the training early")
