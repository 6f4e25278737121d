/* validation.h: evaluates a model's settings on held-out ratings. */
#pragma once

#include "tasks/core/task.h"
#include "tasks/metrics/metric_spec.h"

typedef struct Validation Validation;

/* Reads the task's inputs `fit` and `validation`. Fails if the second is empty or repeats pairs of the first.
 */
Validation *validation_new(const Task *task, const Settings *model, GError **err);
void validation_free(Validation *validation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Validation, validation_free)

/* Fits and evaluates `model`. If `*metric` is NULL, sets it to rmse for a rating predictor, otherwise
 * ndcg@10. */
bool validation_evaluate_model(const Validation *validation, const Settings *model, const char **metric,
                               double *value, GError **err);
