/* factors.h: shared code of the factor models. A score is the biases plus the dot product of two vectors. */
#pragma once

#include "support/rng.h"
#include "tasks/models/baselines/biases.h"
#include "tasks/numeric/simd.h"

/* A vector for each user or each item. The padding after `factor_count` floats is always 0. */
typedef struct {
    uint32_t row_count;
    size_t factor_count, width;
    SimdVector *data;
} Embedding;

Embedding embedding_new(uint32_t rows, size_t factors);
void embedding_clear(Embedding *vectors);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Embedding, embedding_clear)

static inline SimdVector *embedding_get_row(const Embedding *vectors, uint32_t row)
{
    return vectors->data + row * vectors->width;
}

static inline float *embedding_get_values(const Embedding *vectors, uint32_t row)
{
    return (float *)embedding_get_row(vectors, row);
}

/* Returns the rows from `first`, with the last row in place of those past the end. */
SIMD_INLINE SimdRows embedding_get_row_group(const Embedding *vectors, uint32_t first)
{
    SimdRows group;
    SIMD_UNROLL
    for (uint32_t n = 0; n < SIMD_LANE_COUNT; n++)
        group.rows[n] = embedding_get_row(vectors, MIN(first + n, vectors->row_count - 1));
    return group;
}

static inline size_t embedding_get_size(const Embedding *vectors)
{
    return vectors->row_count * vectors->width * sizeof(SimdVector);
}

/* Independent random number streams of one seed. */
typedef enum {
    STREAM_USERS,
    STREAM_ITEMS,
    STREAM_FEEDBACK,
    STREAM_SAMPLES,
    STREAM_HOLDOUT,
    STREAM_PARAMETERS /* the first of several */
} RandomStream;

/* Fills `vectors` with `scale` times samples from `draw`, such as rng_next_normal(). */
void embedding_fill_random(Embedding *vectors, const Settings *settings, RandomStream stream,
                           double (*draw)(Rng *), double scale);
void embedding_fill_from_stream(Embedding *vectors, uint64_t seed, uint64_t stream, double (*draw)(Rng *),
                                double scale);
void embedding_set_zero(Embedding *vectors);
/* In both, the two have the same dimensions. */
void embedding_copy(Embedding *target, const Embedding *source);
void embedding_add(Embedding *target, const Embedding *source);

typedef struct {
    FittedModel base;
    Biases biases; /* all 0 but for the mean, which is the mean rating if ratings are predicted */
    Embedding user, item;
} Factors;

/* All vectors 0. Fails if they would not fit in memory. */
Factors *factors_new(const TrainingSet *training, size_t factors, bool predicts_ratings, GError **err);
/* Reads the factor count from `settings`, and samples the vectors from a normal distribution. */
Factors *factors_new_random(const TrainingSet *training, const Settings *settings, bool predicts_ratings,
                            GError **err);

/* A Model's `load`. */
FittedModel *factors_load(const TrainingSet *training, const Settings *settings, BinaryReader *reader);

enum { MAX_FACTOR_COUNT = 4096 };

#define PARAM_FACTORS(fallback) \
    PARAM_COUNT("factors", fallback, MAX_FACTOR_COUNT, "length of each user's and item's vector")
#define PARAM_EPOCHS(fallback) PARAM_COUNT("epochs", fallback, 1e6, "passes over the ratings")
#define PARAM_RATE(fallback) PARAM_AMOUNT("rate", fallback, "learning rate")
#define PARAM_L2(fallback) PARAM_AMOUNT("l2", fallback, "penalty on squared weights")
#define PARAM_INITIAL_DEVIATION(fallback) \
    PARAM_AMOUNT("spread", fallback, "standard deviation of the initial vectors")
