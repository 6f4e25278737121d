/* optimizer.h: trainable matrices, and Adam with decoupled weight decay (Kingma and Ba, 2015; Loshchilov and
 * Hutter, 2019). */
#pragma once

#include "tasks/models/factors/factors.h"

typedef struct {
    Embedding value, gradient;
    Embedding mean, mean_square; /* moving averages of the gradient */
    bool has_weight_decay;
} Parameter;

enum { MAX_PARAMETER_COUNT = 16 };

/* Starts zeroed, but for `seed`. */
typedef struct {
    Parameter parameters[MAX_PARAMETER_COUNT];
    size_t parameter_count;
    uint64_t seed, step_count;
} Optimizer;

/* Adds a matrix of normal samples. One whose `deviation` is 0 is a bias, which has no weight decay. */
Parameter *optimizer_add_parameter(Optimizer *optimizer, uint32_t row_count, size_t column_count,
                                   double deviation);
/* Applies the gradients, and sets them to 0. */
void optimizer_apply_step(Optimizer *optimizer, double rate, double weight_decay);
void optimizer_clear(Optimizer *optimizer);
/* Fails unless `value_count` trainable values and `activation_count` other floats fit in memory. */
bool optimizer_check_memory(double value_count, double activation_count, GError **err);
