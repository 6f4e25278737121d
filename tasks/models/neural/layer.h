/* layer.h: fully connected layers. A matrix of activations has a row for each example. */
#pragma once

#include "tasks/models/neural/optimizer.h"

typedef struct {
    Parameter *weights; /* a row for each output */
    Parameter *bias;    /* one row, or NULL */
} Layer;

/* Initialises the weights as Glorot and Bengio (2010) do. */
Layer layer_new(Optimizer *optimizer, size_t input_count, size_t output_count, bool has_bias);
/* Also sets the row count of `output` to that of `input`. */
void layer_forward(Layer layer, const Embedding *input, Embedding *output);
/* Adds to the layer's gradients, and overwrites `input_gradient`. */
void layer_backward(Layer layer, const Embedding *input, const Embedding *output_gradient,
                    Embedding *input_gradient);

/* Adds each row of `matrix` to `sum`. */
void layer_add_rows(const Embedding *matrix, SimdVector *sum);
