/* product.h: models whose scores are the product of two sparse matrices, such as ratings times item weights.
 */
#pragma once

#include "tasks/models/model.h"

/* The user-by-item scores are left * right. One of them is NULL, which denotes the rating matrix. Takes
 * ownership of the other. */
FittedModel *product_new(const TrainingSet *training, Sparse *left, Sparse *right);

/* The scores are the ratings times item weights. Takes ownership of `weights_by_target`, which has a row for
 * each target item. */
FittedModel *product_new_from_item_weights(const TrainingSet *training, Sparse *weights_by_target);

/* A Model's `load`. */
FittedModel *product_load(const TrainingSet *training, const Settings *settings, BinaryReader *reader);
