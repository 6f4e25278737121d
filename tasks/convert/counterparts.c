#include "tasks/convert/counterparts.h"

#define STATIC_FIGURE "the figure is not interactive"
#define UNSTRATIFIED "the draws are not stratified"

static const ModuleCounterpart modules[] = {
    {"dataset", "movielens", STAGE_DATASET, "ml-latest-small", NULL, NULL},
    {"dataset", "bookcrossing", STAGE_DATASET, "bookcrossing", NULL, NULL},
    {"dataset", "jester", STAGE_DATASET, "jester", NULL, NULL},
    {"dataset", "steam", STAGE_DATASET, "steam", NULL, NULL},
    {"preprocessing", "split", STAGE_SPLIT, "", "strategy=holdout", NULL},
    {"preprocessing", "folds", STAGE_FOLDS, "", "strategy=k-fold k=5", NULL},
    {"preprocessing", "normalize", STAGE_PREPROCESS, "", "normalize=max",
     "ratings are divided by their maximum"},
    {"preprocessing", "discretize", STAGE_PREPROCESS, "", "discretize=5 bins=equal-frequency", NULL},
    {"preprocessing", "missing", STAGE_PREPROCESS, "", "missing=drop", NULL},
    {"preprocessing", "encoding", STAGE_ITEMS, "", NULL, NULL},
    {"preprocessing", "text", STAGE_ITEMS, "", NULL, NULL},
    {"metafeatures", "gini", STAGE_METAFEATURE, "Gini", NULL, NULL},
    {"metafeatures", "proportion_ratings", STAGE_METAFEATURE, "PR", NULL, NULL},
    {"metafeatures", "cosine", STAGE_METAFEATURE, "Cosine", "needs=items", NULL},
    {"metafeatures", "jaccard", STAGE_METAFEATURE, "Jaccard", "needs=items", NULL},
    {"recommenders", "bias", STAGE_MODEL, "baseline", "predicts=ratings", NULL},
    {"recommenders", "biasedSVD", STAGE_MODEL, "als", "predicts=ratings", NULL},
    {"recommenders", "implicit_mf", STAGE_MODEL, "implicit-als", NULL, NULL},
    {"recommenders", "item_knn", STAGE_MODEL, "item-knn", "predicts=ratings", NULL},
    {"recommenders", "user_knn", STAGE_MODEL, "user-knn", "predicts=ratings", NULL},
    {"recommenders", "slopeone", STAGE_MODEL, "slope-one", "predicts=ratings", NULL},
    {"recommenders", "pop_score", STAGE_MODEL, "popular", NULL, NULL},
    {"recommenders", "random_item", STAGE_MODEL, "random", NULL, NULL},
    {"recommenders", "scikit_svd", STAGE_MODEL, "pure-svd", NULL, "pure-svd does not remove biases first"},
    {"recommenders", "content_based_recommender", STAGE_MODEL, "content", "needs=items", NULL},
    {"recommenders", "moo", STAGE_SEARCH, "", NULL, NULL},
    {"hybrid", "flws", STAGE_HYBRID, "fwls", NULL, NULL},
    {"hybrid", "fwls", STAGE_HYBRID, "fwls", NULL, NULL},
    {"hybrid", "stream", STAGE_HYBRID, "stream", NULL, NULL},
    {"metrics", "rmse", STAGE_RATING_METRIC, "rmse", NULL, NULL},
    {"metrics", "mae", STAGE_RATING_METRIC, "mae", NULL, NULL},
    {"metrics", "recall", STAGE_LIST_METRIC, "recall", NULL, NULL},
    {"metrics", "dcg", STAGE_LIST_METRIC, "dcg", NULL, NULL},
    {"metrics", "ndcg", STAGE_LIST_METRIC, "ndcg", NULL, NULL},
    {"metrics", "epc", STAGE_LIST_METRIC, "epc-recsysexp", NULL, NULL},
    {"metrics", "epd", STAGE_LIST_METRIC, "epd", "needs=items", NULL},
    {"metrics", "eild", STAGE_LIST_METRIC, "eild", "needs=items", NULL},
    {"results", "anova", STAGE_TEST, "anova", NULL, NULL},
    {"results", "confidence_interval", STAGE_INTERVALS, "", NULL, NULL},
    {"visualization", "static_bar", STAGE_PLOT, "bar", NULL, NULL},
    {"visualization", "static_scatter", STAGE_PLOT, "intervals", NULL, NULL},
    {"visualization", "interactive_bar", STAGE_PLOT, "bar", NULL, STATIC_FIGURE},
    {"visualization", "interactive_scatter", STAGE_PLOT, "intervals", NULL, STATIC_FIGURE},
    {"visualization", "html_table", STAGE_PLOT, "", NULL, NULL}, /* included in every report */
    {"visualization", "latex_table", STAGE_PLOT, "table", NULL, NULL},
};

#define KNN "item_knn user_knn"
#define FACTORS "biasedSVD implicit_mf scikit_svd"
#define FIGURES "static_bar static_scatter interactive_bar interactive_scatter"
#define METAFEATURES "gini proportion_ratings cosine jaccard"

static const ParameterCounterpart parameters[] = {
    {"movielens", "proportion", NULL, "directory=%", NULL},
    {"split", "train_size", NULL, "train_size=%", NULL},
    {"split", "test_size", NULL, "test_size=%", NULL},
    {"split folds", "random_state", NULL, "seed=%", NULL},
    {"split folds", "shuffle", "true", "", NULL},
    {"split folds", "target", "rating", "", NULL},
    {"folds", "folds", NULL, "k=%", NULL},
    {"folds", "strategy", "kfold", "", NULL},
    {"folds", "strategy", "stratifiedkfolds", "strategy=stratified", NULL},
    {"folds", "strategy", "shufflesplit", "strategy=holdout", NULL},
    {"folds", "strategy", "stratifiedshufflesplit", "strategy=holdout", UNSTRATIFIED},
    {"folds", "strategy", "stratifiedgroupkfolds", "strategy=user-groups", UNSTRATIFIED},
    {"normalize", "norm", "max", "", NULL},
    {"discretize", "n_bins", NULL, "discretize=%", NULL},
    {"discretize", "strategy", "uniform", "bins=equal-width", NULL},
    {"discretize", "strategy", "quantile", "", NULL},
    {"discretize", "encode", "ordinal", "", NULL},
    {"missing", "strategy", "mean", "missing=mean", NULL},
    {"encoding", "encoding_type", "onehot", "", NULL},
    {"text", "apply_on", NULL, "text_columns=%", NULL},
    {"text", "column_to_apply", NULL, "text_columns=%", NULL},
    {"text", "remove_stop_words", "true", "", NULL},
    {"text", "remove_stop_words", "false", "stop_words=none", NULL},
    {"text", "tokenize_words", "true", "", NULL},
    {"text", "tf_idf", "true", "", NULL},
    {"text", "tf_idf", "false", "weighting=counts", NULL},
    {"gini proportion_ratings", "type", "collaborative", "", NULL},
    {"cosine jaccard", "type", "content-based", "", NULL},
    {METAFEATURES, "doUser", "true", "", NULL},
    {METAFEATURES, "doItem", "true", "", NULL},
    {METAFEATURES, "doItemUser", "true", "", NULL},
    {KNN, "maxNumberNeighbors", NULL, "neighbours=%", NULL},
    {KNN, "feedback", "implicit", "predicts=", NULL},
    {KNN, "feedback", "explicit", "", NULL},
    {FACTORS, "features", NULL, "factors=%", NULL},
    {"biasedSVD implicit_mf", "iterations", NULL, "epochs=%", NULL},
    {"biasedSVD", "damping", NULL, "bias_l2=%", NULL},
    {"biasedSVD", "bias", "true", "", NULL},
    {"implicit_mf", "weight", NULL, "alpha=%", NULL},
    {"biasedSVD implicit_mf", "reg", NULL, "l2=%", NULL},
    {"pop_score", "score_method", NULL, "", NULL}, /* all methods produce the same ranking */
    {"moo", "pop_size", NULL, "population=%", NULL},
    {"moo", "n_gen", NULL, "generations=%", NULL},
    {"moo", "seed", NULL, "seed=%", NULL},
    {"recall dcg ndcg epc epd eild", "k", NULL, "cutoff=%", NULL},
    {"mae", "multioutput", "uniform_average", "", NULL},
    {"rmse mae", "missing", "error", "", NULL},
    {"confidence_interval", "alpha", NULL, "level=%", NULL},
    {"confidence_interval", "type", "t", "", NULL},
    {"confidence_interval", "loc", "mean", "", NULL},
    {FIGURES, "ratings_by_user", "true", "dataset=true", NULL},
    {FIGURES, "ratings_by_movie", "true", "dataset=true", NULL},
    {FIGURES, "movie_ratings_distribution", "true", "dataset=true", NULL},
};

const ModuleCounterpart *find_module_counterpart(const char *section, const char *module)
{
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++)
        if (g_str_equal(modules[i].section, section) && g_ascii_strcasecmp(modules[i].module, module) == 0)
            return &modules[i];
    return NULL;
}

const ParameterCounterpart *find_parameter_counterpart(const char *module, const char *parameter,
                                                       const char *value)
{
    for (const ParameterCounterpart *row = parameters; row < parameters + G_N_ELEMENTS(parameters); row++) {
        if (g_ascii_strcasecmp(row->parameter, parameter) != 0 ||
            (row->value && g_ascii_strcasecmp(row->value, value) != 0))
            continue;
        g_auto(GStrv) names = g_strsplit(row->modules, " ", -1);
        if (g_strv_contains((const char *const *)names, module))
            return row;
    }
    return NULL;
}
