/* neumf_model.h: a fitted NeuMF, with everything that depends on only the user or the item computed in
 * advance. */
#pragma once

#include "tasks/models/factors/factors.h"

/* The perceptron's layers after the first; the last has one output and no activation. */
enum { NEUMF_UPPER_LAYER_COUNT = 3 };

typedef struct {
    FittedModel base;
    Factors *factors;                   /* the weighted product of the user's and item's factors */
    Embedding user_inputs, item_inputs; /* their sum is the first layer's value before its activation */
    Embedding weights[NEUMF_UPPER_LAYER_COUNT], biases[NEUMF_UPPER_LAYER_COUNT];
} NeumfModel;

/* Returns the number of inputs of an upper `layer`, or 1 for NEUMF_UPPER_LAYER_COUNT. */
static inline size_t neumf_get_layer_size(const Settings *settings, size_t layer)
{
    return layer < NEUMF_UPPER_LAYER_COUNT ? MAX(1, (size_t)settings_get_int(settings, "hidden") >> layer)
                                           : 1;
}

/* All values are 0. */
NeumfModel *neumf_model_new(const TrainingSet *training, const Settings *settings, GError **err);
/* A Model's `load`. */
FittedModel *neumf_model_load(const TrainingSet *training, const Settings *settings, BinaryReader *reader);
