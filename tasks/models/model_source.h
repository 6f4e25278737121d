/* model_source.h: a task's model, either fitted to the input `train` or read from the input `fitted`. */
#pragma once

#include "tasks/models/model_config.h"
#include "tasks/models/model_file.h"

#define INPUT_OPTIONAL_TRAIN \
    { \
        .name = "train", .is_optional = true, \
        .help = "the ratings to learn from; with `fitted`, optional, and checked against that model's" \
    }
#define INPUT_FITTED \
    { \
        .name = "fitted", .is_optional = true, .help = "a model file from `fit`, in place of `model`" \
    }

/* A TaskType's `check`. */
bool model_source_check_task(const Task *task, GError **err);
/* Fills the zeroed `bundle`, but does not fit, so that the caller can reject its other inputs first. */
bool model_source_open(const Task *task, ModelPurpose purpose, ModelBundle *bundle, GError **err);
/* Fits the model, unless it was read from a file. */
bool model_source_ensure_fitted(ModelBundle *bundle, GError **err);
InputChecksums model_source_compute_checksums(const Task *task);
