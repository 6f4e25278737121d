/* input_features.h: the input scores and meta-features of a table, each with its scaling to [0, 1]. */
#pragma once

#include "tasks/core/task.h"
#include "tasks/hybrid/pair_index.h"

typedef enum {
    INPUT_FEATURE_SCORE,
    INPUT_FEATURE_USER,
    INPUT_FEATURE_ITEM,
    INPUT_FEATURE_PAIR
} InputFeatureKind;

typedef struct {
    double low, high;
    double fill; /* replaces a missing value */
} FeatureScale;

typedef struct {
    char *name;
    InputFeatureKind kind;
    double *values;      /* NaN where missing */
    const uint32_t *key; /* for each pair, its index in `values`; NULL to use the pair's row */
    FeatureScale scale;
    double *z_scores; /* for each pair; NULL until input_feature_standardize() */
} InputFeature;

GPtrArray *input_features_new(void);
/* With `base_name`, the features are named by position; otherwise by the params or names of `files`. */
bool input_features_read_scores(GPtrArray *features, const GatheredInput *files, const char *base_name,
                                const PairIndex *pairs, GError **err);
/* Adds an InputFeature for each column of a file of meta-features. */
bool input_features_read_meta_features(GPtrArray *features, const char *path, InputFeatureKind kind,
                                       const PairIndex *pairs, GError **err);

/* Fits each scale to the values of the `pair_count` rows. No rating is read. */
void input_features_fit_scales(GPtrArray *features, size_t pair_count);
/* The scales file also contains the scale of the ratings. */
bool input_features_read_scales(GPtrArray *features, FeatureScale *rating, const char *path, GError **err);
bool input_features_write_scales(const GPtrArray *features, FeatureScale rating, const char *path,
                                 GError **err);

static inline double feature_scale_apply(FeatureScale scale, double value)
{
    return scale.high > scale.low ? (value - scale.low) / (scale.high - scale.low) : 0;
}

/* Sets `z_scores`: the scaled values, standardised within each user's pairs. */
void input_feature_standardize(InputFeature *feature, const RatingGroups *pairs_by_user);

double input_feature_get_scaled_value(const InputFeature *feature, size_t pair);
