/* content.h: RecMetrics' meta-features of an item's text, and of the text of the items that a user rated. */
#pragma once

#include "tasks/data/item_features.h"
#include "tasks/data/ratings.h"
#include "tasks/metafeatures/similarity_stats.h"

typedef struct {
    const char *name;
    /* Either a measure of the document alone, which is then scaled to [0, 1]... */
    double (*compute)(const double *weights, size_t count);
    /* ...or a statistic of its similarities to the others. */
    Similarity similarity;
    Statistic statistic;
} ContentFeature;

/* Terminated by a zeroed element. */
extern const ContentFeature content_features[];

/* Selects the rated items whose text forms a user's document. */
typedef struct {
    double value;
    bool is_upper_bound; /* otherwise `value` is a lower bound */
    bool is_relative;    /* `value` is the percentage of the user's standard deviation above their mean */
} RatingThreshold;

/* Parses "4", "-2" (at most 2), "50%" or "-50%". */
bool rating_threshold_parse(const char *text, RatingThreshold *threshold, GError **err);

/* Returns a matrix with a row for each index in train->users. */
Sparse *content_build_user_documents(const Ratings *train, const Sparse *items, RatingThreshold threshold);

/* Returns `count` values for each index in `ids`, in row-major order. Entities for which `is_listed` is false
 * get zeros, and do not affect the other values. */
double *content_compute_features(const Sparse *documents, const Ids *ids, const bool *is_listed,
                                 const ContentFeature *const *features, size_t count, double threshold);
