/* holdout.h: the part of a training set on which early stopping measures a model. */
#pragma once

#include "tasks/models/model.h"

typedef struct {
    TrainingSet remainder; /* owns only `by_user` and `by_item` */
    Sparse *held_out;      /* by user */
    bool *is_selected;     /* the users with held-out ratings */
    uint32_t user_count;   /* of those */
} Holdout;

enum { HOLDOUT_CUTOFF = 50 };

/* Holds out about `fraction` of the ratings of a sample of the users, but never all of a user's. */
Holdout holdout_new(const TrainingSet *training, double fraction, uint64_t seed);
void holdout_clear(Holdout *holdout);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Holdout, holdout_clear)

/* Measures a model of `remainder` by NDCG with binary gains, at a cut-off long enough to have little noise.
 */
bool holdout_compute_ndcg(const Holdout *holdout, const FittedModel *fitted, double *ndcg, GError **err);
