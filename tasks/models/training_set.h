/* training_set.h: the training data of a model. Users and items are indexed in id order, so no model depends
 * on the row order of the file. */
#pragma once

#include "tasks/data/item_features.h"
#include "tasks/data/ratings.h"
#include "tasks/numeric/sparse.h"

typedef struct {
    uint32_t user_count, item_count;
    Sparse *by_user, *by_item; /* each row sorted by column */
    int64_t *timestamps;       /* one for each entry of `by_user`, or NULL if the file has none */
    double mean, min_rating, max_rating;
    Sparse *content; /* unit vectors, or NULL; `item_count` includes its unrated items */
    /* Later files share these Ids, so an index of at least `user_count` or `item_count` is cold. */
    Ids *users, *items;
    GMappedFile *mapping; /* of the model file that contains the arrays of `by_user` and `by_item`, or NULL */
} TrainingSet;

/* `content_path` may be NULL, and `options` is then not used. */
TrainingSet *training_set_read(const char *path, const char *content_path, const ItemOptions *options,
                               GError **err);
void training_set_free(TrainingSet *training);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrainingSet, training_set_free)

/* Sets `mean`, `min_rating` and `max_rating` from `by_user`. */
void training_set_summarize_ratings(TrainingSet *training);

/* Returns an item-by-user matrix with sorted rows. */
Sparse *training_set_build_item_matrix(const Ratings *ratings, uint32_t item_count);

/* Fails unless `other`, read from `path`, shares a user and an item with the training data. */
bool training_set_check_overlap(const TrainingSet *training, const Ratings *other, const char *path,
                                GError **err);
/* Both read `path` with the Ids of `training`, and call training_set_check_overlap(). */
Ratings *training_set_read_related_ratings(const TrainingSet *training, const char *path, GError **err);
Ratings *training_set_read_related_pairs(const TrainingSet *training, const char *path, GError **err);
