/* pair_batch.h: batches of rated pairs with sampled unrated ones, for networks with user and item vectors. */
#pragma once

#include "tasks/models/neural/optimizer.h"

/* Each rating of a batch has a group of consecutive pairs: the rated one, then `negative_count` unrated ones
 * of the same user. The pairs are in order of user. */
typedef struct {
    uint32_t negative_count;
    size_t pair_count;
    uint32_t *users, *items;
    float *score_gradients; /* for the network to fill */
    float loss_scale;       /* 1 / the mean number of ratings in a batch */

    /* The epoch's division of the ratings. */
    size_t batch_size;
    const Sparse *ratings;
    Sparse *batches; /* a row for each batch, whose columns are users and whose values are items */
} PairBatch;

/* Reads the optional setting `batch_size`. Its default gives `default_batch_count` batches, but none very
 * small. */
PairBatch pair_batch_new(const TrainingSet *training, const Settings *settings, size_t default_batch_count,
                         uint32_t negative_count);
void pair_batch_clear(PairBatch *batch);
/* Assigns each rating to a random batch, and returns the batch count. Omits users who rated every item. */
size_t pair_batch_begin_epoch(PairBatch *batch, const Sparse *ratings, Rng *rng);
/* Sets `pair_count`, `users` and `items`. */
void pair_batch_select(PairBatch *batch, size_t index, uint64_t seed);

/* For each pair n, in order: target[rows[n]] += scales[n] * source[source_rows[n]]. `scales` may be NULL for
 * 1, and `source_rows` for n. */
void pair_batch_scatter(const PairBatch *batch, const uint32_t *rows, const float *scales,
                        const Embedding *source, const uint32_t *source_rows, const Embedding *target);
/* Returns `l2` / 2 times the squared norms of the pairs' `rows` of `vectors`, scaled like the loss, and adds
 * the gradient of that. */
double pair_batch_add_penalty(const PairBatch *batch, const uint32_t *rows, double l2,
                              const Parameter *vectors);
/* Sets `scores` to the dot products of the `count` pairs from `first`. */
void pair_batch_compute_dots(const PairBatch *batch, size_t first, size_t count, const Embedding *users,
                             const Embedding *items, float *scores);
/* Returns the sum of ln(1 + exp(-margin)), and replaces each margin with the derivative of its term. */
double compute_logistic_loss(float *margins, size_t count);

#define PARAM_PAIR_BATCH_SIZE(default_help) \
    { \
        .name = "batch_size", .type = PARAM_INT, .is_optional = true, .min = 1, .max = 1e9, \
        .help = "ratings in each step (default: " default_help ")" \
    }
