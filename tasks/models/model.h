/* model.h: what a recommender model provides. A new one is a file with a Model, and a row in models.def. */
#pragma once

#include "tasks/core/settings.h"
#include "tasks/io/binary_file.h"
#include "tasks/models/training_set.h"

/* A request for the scores of one user with several items, or the reverse for an item-based model. */
typedef struct {
    uint32_t subject, count;
    const uint32_t *others;
    double *scores;
} Query;

/* Sets the scores from `all_scores`, which is indexed by the elements of `others`. */
void query_copy_scores(const Query *query, const float *all_scores);

enum { QUERY_BATCH_SIZE = 8 };

typedef struct FittedModel FittedModel;

typedef struct {
    /* Must be thread-safe. A pair's score must not depend on the other pairs in `query`. */
    void (*score)(const FittedModel *self, void *workspace, const Query *query);
    /* Optional: a faster equivalent of `score` for up to QUERY_BATCH_SIZE queries with the same `others`,
     * which are in ascending order. */
    void (*score_batch)(const FittedModel *self, void *workspace, const Query *queries, uint32_t count);
    /* Optional: scores a pair whose user or item is cold (its index is outside the training set). The default
     * is the mean rating for a model that predicts ratings, and otherwise 0. */
    double (*score_cold)(const FittedModel *self, uint32_t user, uint32_t item);
    /* Optional: working memory, one for each thread. */
    void *(*workspace_new)(const FittedModel *self);
    GDestroyNotify workspace_free;
    /* Optional: frees the fields of `self`, but not `self`. */
    void (*clear)(FittedModel *self);
    /* Optional: writes what the Model's `load` reads. */
    void (*save)(const FittedModel *self, BinaryWriter *writer);
} FittedModelOps;

/* The first member of each kind of fitted model, which is allocated with g_new(). */
struct FittedModel {
    const FittedModelOps *ops;
    const TrainingSet *training;        /* borrowed */
    const char *cold_start_description; /* describes the result of `score_cold`; NULL for the default */
    bool predicts_ratings;              /* otherwise the scores only rank items */
    bool by_item;                       /* the subject of its queries is an item */
    bool is_non_personalized;           /* all users get the same item order, with ties broken by id */
};

typedef struct {
    Variant variant;
    bool needs_content; /* its settings then include `item_params` and `new_items` */
    const char *space;  /* what `tune` searches by default, or NULL */
    /* Optional, for lists: NAME=VALUE, which replaces that setting's value `auto`, and the default space. */
    const char *list_default, *list_space;
    /* Besides the variant's own settings there is always `seed`. */
    FittedModel *(*fit)(const TrainingSet *training, const Settings *settings, GError **err);
    /* Reads a model file's parameters. After invalid data, it returns NULL or invalidates `reader`. Without
     * it, `fit` is called again on the file's training set, which suits a model that learns in one pass. */
    FittedModel *(*load)(const TrainingSet *training, const Settings *settings, BinaryReader *reader);
} Model;

/* Ends in NULL. */
extern const Variant *const model_variants[];

void fitted_model_free(FittedModel *fitted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FittedModel, fitted_model_free)
void *fitted_model_workspace_new(const FittedModel *fitted);
void fitted_model_workspace_free(const FittedModel *fitted, void *workspace);

/* Rows for the tables of models' settings. */
#define PARAM_COUNT(name_, fallback_, most, help_) \
    { \
        .name = name_, .type = PARAM_INT, .default_value = fallback_, .min = 1, .max = most, .help = help_ \
    }
#define PARAM_AMOUNT(name_, fallback_, help_) \
    { \
        .name = name_, .type = PARAM_REAL, .default_value = fallback_, .max = 1e12, .help = help_ \
    }
