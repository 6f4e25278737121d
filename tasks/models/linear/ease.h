/* ease.h: the closed-form fit that `ease` and `edlae` share. */
#pragma once

#include "tasks/models/model.h"

/* Which Gram matrix is inverted. The scores differ only by rounding. */
typedef enum { GRAM_SMALLER, GRAM_ITEMS, GRAM_USERS } GramChoice;

/* `model_name` is for error messages. */
FittedModel *ease_fit(const TrainingSet *training, double l2, GramChoice gram, const char *model_name,
                      GError **err);
/* A Model's `load`. */
FittedModel *ease_load(const TrainingSet *training, const Settings *settings, BinaryReader *reader);
/* True for the users-by-users form, which alone reads `by_item` when it scores. */
bool ease_is_dual(const FittedModel *fitted);
