/* model_config.h: resolves a task's model and its settings, from the task's settings or from the output of
 * `tune`.
 */
#pragma once

#include "tasks/core/task.h"
#include "tasks/models/model.h"

/* `model`, with each model's own settings, and `seed`. */
extern const ParamSpec model_config_params[];

#define INPUT_TRAIN \
    { \
        .name = "train", .help = "the ratings to learn from" \
    }
#define INPUT_CONTENT \
    { \
        .name = "items", .is_optional = true, .help = "item descriptions, for the model `content`" \
    }
#define INPUT_SETTINGS \
    { \
        .name = "settings", .is_optional = true, \
        .help = "a model and its settings, from `tune`, in place of `model`" \
    }

/* A TaskType's `check`. */
bool model_config_check_task(const Task *task, GError **err);

/* Returns the selected model and its settings, without the other settings of `task`. */
Settings *model_config_resolve_settings(const Task *task, GError **err);
/* Returns `settings` as a name-to-string table, which may be modified and passed to settings_new() with
 * `model_config_params`. */
GHashTable *model_config_build_string_table(const Settings *settings);
/* Returns the settings for making lists, in which the model's `list_default` replaces `auto`. */
Settings *model_config_resolve_list_defaults(const Settings *settings);
/* Returns `settings`, which must have a `rate`, with half that rate. */
Settings *model_config_halve_rate(const Settings *settings);
bool model_config_uses_list_default(const Settings *settings);
/* Writes setting,value: the model and its own settings. */
bool model_config_write(const Settings *settings, const char *path, GError **err);

/* Reads the ratings in the input `name`, and the item descriptions if the model needs them. */
TrainingSet *model_config_read_training_set(const Task *task, const char *name, const Settings *settings,
                                            GError **err);
/* Fails for a model that predicts ratings when they are all equal. */
bool model_config_check_ratings_vary(const FittedModel *fitted, const Settings *settings, GError **err);
/* Fits the model. Logs a warning if model_config_check_ratings_vary() fails. */
FittedModel *model_config_fit_model(const TrainingSet *training, const Settings *settings, GError **err);
