/* item_features.h: a user's item file as sparse vectors. */
#pragma once

#include "tasks/io/ids.h"
#include "tasks/text/analyzer.h"
#include "tasks/text/vectors.h"

/* WEIGHT_TF_IDF also gives each vector a length of 1. */
typedef enum { WEIGHT_TF_IDF, WEIGHT_COUNTS, WEIGHT_BINARY } Weighting;

/* A zeroed struct reads the terms and categories of all usable columns, with tf-idf weights. The first four
 * fields do not apply to an (item, feature, value) file, whose values are used unchanged. */
typedef struct {
    AnalyzerOptions text;
    Weighting weighting;
    uint32_t min_items;     /* drops features that fewer items have */
    bool prefer_categories; /* ignores text columns if there are categories, as diversity metrics do */
    bool add_items;         /* interns items that are not in the Ids; otherwise they are skipped */
    const char *id_column;
    /* If either is set, only these columns are read. Each ends in NULL. */
    const char *const *text_columns, *const *category_columns;
} ItemOptions;

/* The settings that correspond to ItemOptions, for a task to include. */
extern const ParamSpec item_params[];
ItemOptions item_options_from_settings(const Settings *settings);

typedef struct {
    Sparse *vectors; /* a row for each item index; empty if the item is not in the file */
    bool *is_listed; /* for each row, whether the file has that item */
    Ids *features;   /* the columns' names, such as "title:stori" and "genres=Comedy" */
} ItemFeatures;

/* `options` may be NULL. Fails if `items` has ids and the file has none of them. */
ItemFeatures *item_features_read(const char *path, Ids *items, const ItemOptions *options, GError **err);
void item_features_free(ItemFeatures *features);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ItemFeatures, item_features_free)

/* Writes (item, feature, value) rows. With NULL `features`, only the header. */
bool item_features_write(const ItemFeatures *features, const Ids *items, const char *path, GError **err);
