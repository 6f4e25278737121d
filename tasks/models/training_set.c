#include "tasks/models/training_set.h"

#include <math.h>
#include <string.h>

/* Returns a copy of `ids`, indexed in sorted order. `*ranks` maps the old indexes to the new. */
static Ids *build_sorted_ids(const Ids *ids, uint32_t **ranks)
{
    uint32_t count = ids_get_count(ids);
    *ranks = ids_compute_ranks(ids);
    g_autofree const char **names = g_new(const char *, count);
    for (uint32_t number = 0; number < count; number++)
        names[(*ranks)[number]] = ids_get_name(ids, number);
    Ids *sorted = ids_new();
    for (uint32_t number = 0; number < count; number++)
        ids_intern(sorted, names[number], strlen(names[number]));
    return sorted;
}

Sparse *training_set_build_item_matrix(const Ratings *ratings, uint32_t item_count)
{
    g_autoptr(RatingGroups) grouped = ratings_group_by_user(ratings);
    return sparse_transpose(
        &(Sparse){grouped->group_count, item_count, grouped->start, grouped->other, grouped->rating});
}

static void index_ratings(TrainingSet *training, const Ratings *ratings)
{
    training->by_item = training_set_build_item_matrix(ratings, training->item_count);
    training->by_user = sparse_transpose(training->by_item);
    training->timestamps = ratings->time ? g_new(int64_t, ratings->count) : NULL;
    for (size_t row = 0; ratings->time && row < ratings->count; row++)
        training
            ->timestamps[sparse_find_lower_bound(training->by_user, ratings->user[row], ratings->item[row])] =
            ratings->time[row];
    training_set_summarize_ratings(training);
}

void training_set_summarize_ratings(TrainingSet *training)
{
    size_t rating_count = training->by_user->start[training->user_count];
    double sum = 0;
    training->min_rating = INFINITY;
    training->max_rating = -INFINITY;
    for (size_t offset = 0; offset < rating_count; offset++) {
        double rating = training->by_user->value[offset];
        sum += rating;
        training->min_rating = MIN(training->min_rating, rating);
        training->max_rating = MAX(training->max_rating, rating);
    }
    training->mean = sum / (double)rating_count;
}

static Sparse *renumber_rows(const Sparse *matrix, const uint32_t *ranks)
{
    g_autoptr(Sparse) transposed = sparse_transpose(matrix);
    for (size_t offset = 0; offset < transposed->start[transposed->row_count]; offset++)
        transposed->column[offset] = ranks[transposed->column[offset]];
    return sparse_transpose(transposed);
}

TrainingSet *training_set_read(const char *path, const char *content_path, const ItemOptions *options,
                               GError **err)
{
    g_autoptr(Ids) users = ids_new();
    g_autoptr(Ids) items = ids_new();
    g_autoptr(Ratings) ratings = ratings_read(path, users, items, err);
    if (!ratings)
        return NULL;
    g_autoptr(ItemFeatures) content = NULL;
    if (content_path && !(content = item_features_read(content_path, items, options, err)))
        return NULL;
    g_autofree uint32_t *user_ranks = NULL;
    g_autofree uint32_t *item_ranks = NULL;
    TrainingSet *training = g_new0(TrainingSet, 1);
    training->users = build_sorted_ids(users, &user_ranks);
    training->items = build_sorted_ids(items, &item_ranks);
    training->user_count = ids_get_count(users);
    training->item_count = ids_get_count(items);
    for (size_t row = 0; row < ratings->count; row++) {
        ratings->user[row] = user_ranks[ratings->user[row]];
        ratings->item[row] = item_ranks[ratings->item[row]];
    }
    index_ratings(training, ratings);
    if (content) {
        training->content = renumber_rows(content->vectors, item_ranks);
        vectors_normalize_rows(training->content);
    }
    return training;
}

void training_set_free(TrainingSet *training)
{
    if (!training)
        return;
    if (training->mapping) {
        g_free(training->by_user);
        g_free(training->by_item);
        g_mapped_file_unref(training->mapping);
    } else {
        sparse_free(training->by_user);
        sparse_free(training->by_item);
    }
    sparse_free(training->content);
    g_free(training->timestamps);
    ids_free(training->users);
    ids_free(training->items);
    g_free(training);
}

bool training_set_check_overlap(const TrainingSet *training, const Ratings *other, const char *path,
                                GError **err)
{
    /* The check uses only the sets of users and items, so the two arrays need not be aligned. */
    const Ratings known = {.count = training->by_user->start[training->user_count],
                           .user = training->by_item->column,
                           .item = training->by_user->column,
                           .user_count = training->user_count,
                           .item_count = training->item_count,
                           .users = training->users,
                           .items = training->items};
    return ratings_check_overlap(&known, other, path, err);
}

Ratings *training_set_read_related_ratings(const TrainingSet *training, const char *path, GError **err)
{
    g_autoptr(Ratings) pairs = ratings_read(path, training->users, training->items, err);
    return pairs && training_set_check_overlap(training, pairs, path, err) ? g_steal_pointer(&pairs) : NULL;
}

Ratings *training_set_read_related_pairs(const TrainingSet *training, const char *path, GError **err)
{
    g_autoptr(Ratings) pairs = ratings_read_pairs(path, training->users, training->items, err);
    return pairs && training_set_check_overlap(training, pairs, path, err) ? g_steal_pointer(&pairs) : NULL;
}
