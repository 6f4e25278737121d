/* checkpoint.h: the state of a network's training between epochs, and its file in $XPFLOW_CHECKPOINT_DIR. */
#pragma once

#include "tasks/models/neural/optimizer.h"

typedef struct {
    uint64_t epoch_count; /* completed so far */
    uint64_t best_epoch;
    double best_ndcg;
    uint64_t final_start, final_end; /* the range of the final epochs; both 0 until it is known */
} TrainingProgress;

typedef struct {
    TrainingProgress progress;
    Optimizer *optimizer;                       /* borrowed */
    Embedding best_values[MAX_PARAMETER_COUNT]; /* the parameters after `best_epoch` */
} TrainingState;

/* Returns NULL if the task has no checkpoint directory. The name depends on the ratings and the settings, so
 * each trial of `tune` has its own file. */
char *checkpoint_build_path(const TrainingSet *training, const Settings *settings);
/* Replaces the file atomically. */
bool checkpoint_write(const TrainingState *state, const char *path, GError **err);
/* Leaves `state` unchanged on failure. */
bool checkpoint_read(TrainingState *state, const char *path, GError **err);
