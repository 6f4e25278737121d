/* model_file.h: the output of `fit`: a model's settings, training set and learned parameters. */
#pragma once

#include "tasks/models/model.h"

/* With `list_default`, a model's settings for lists may differ from those for scores. */
typedef enum { MODEL_FOR_SCORES, MODEL_FOR_LISTS } ModelPurpose;

/* Checksums of the bytes of the inputs `train` and `items`; 0 for one that is absent or not a regular file.
 */
typedef struct {
    uint64_t train, items;
} InputChecksums;

/* Owns its fields. */
typedef struct {
    Settings *settings;
    TrainingSet *training;
    FittedModel *fitted;
    InputChecksums checksums;
} ModelBundle;

void model_bundle_clear(ModelBundle *bundle);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ModelBundle, model_bundle_clear)

/* `bundle` is fitted for scores. If the settings for lists differ, fits and writes that model too. */
bool model_file_write(const ModelBundle *bundle, const char *path, GError **err);
/* Fills `bundle`, which must be zeroed, and must be cleared after a failure too. */
bool model_file_read(const char *path, ModelPurpose purpose, ModelBundle *bundle, GError **err);
