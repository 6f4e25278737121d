/* scoring.h: a fitted model's scores for given pairs. */
#pragma once

#include "tasks/models/model.h"

/* One score for each pair, in their order. Predicted ratings are clipped to the range of the training
 * ratings. Fails if a score is not finite. */
double *scoring_score_pairs(const FittedModel *fitted, const Ratings *pairs, GError **err);

/* Sets the error for a model that produced a non-finite score. Returns false. */
bool scoring_fail_diverged(GError **err);

/* Writes user,item,score. */
bool scoring_write(const Ratings *pairs, const double *scores, const char *path, GError **err);
