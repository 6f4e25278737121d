/* Slope One: unweighted, weighted and bipolar (Lemire and Maclachlan, 2005). An item's deviations from all
 * other items are computed per query, so no item-by-item matrix is stored. */
#include "tasks/models/model.h"

/* A sum and its weight. */
typedef double WeightedSum __attribute__((vector_size(2 * sizeof(double))));
enum { SUM, WEIGHT };

/* The ratings from which deviations are computed: all, only the liked, or only the disliked. */
typedef struct {
    Sparse *by_user, *by_item;
} RatingSubset;

typedef struct {
    FittedModel base;
    bool is_weighted;
    double *user_means;
    size_t subset_count;
    RatingSubset subsets[2];
} SlopeOne;

typedef struct {
    WeightedSum *deviations; /* for each item; all 0 between queries */
    WeightedSum *totals;     /* for each user of the query */
    uint32_t *nonzero_columns;
} Workspace;

static void sum_deviations(RatingSubset subset, uint32_t item, WeightedSum *deviations)
{
    const uint32_t *items = subset.by_user->column;
    const double *ratings = subset.by_user->value;
    for (size_t offset = subset.by_item->start[item]; offset < subset.by_item->start[item + 1]; offset++) {
        uint32_t user = subset.by_item->column[offset];
        WeightedSum item_rating = {subset.by_item->value[offset], 1};
        for (size_t other_offset = subset.by_user->start[user], end = subset.by_user->start[user + 1];
             other_offset < end; other_offset++)
            deviations[items[other_offset]] += item_rating - (WeightedSum){ratings[other_offset], 0};
    }
}

static WeightedSum sum_user_deviations(const Sparse *ratings, uint32_t user, const WeightedSum *deviations,
                                       bool is_weighted)
{
    WeightedSum total = {0};
    double rating_sum = 0;
    size_t first = ratings->start[user], end = ratings->start[user + 1];
    if (is_weighted) {
        for (size_t offset = first; offset < end; offset++) {
            total += deviations[ratings->column[offset]];
            rating_sum += deviations[ratings->column[offset]][WEIGHT] * ratings->value[offset];
        }
    } else {
        for (size_t offset = first; offset < end; offset++)
            total += deviations[ratings->column[offset]];
    }
    return total + (WeightedSum){rating_sum, 0};
}

static void add_subset_deviations(const SlopeOne *model, RatingSubset subset, const Workspace *buffers,
                                  const Query *query)
{
    sum_deviations(subset, query->subject, buffers->deviations);
    uint32_t nonzero_count =
        sparse_list_product_columns(subset.by_item, query->subject, subset.by_user, buffers->nonzero_columns);
    for (uint32_t n = 0; !model->is_weighted && n < nonzero_count; n++) {
        WeightedSum *deviation = &buffers->deviations[buffers->nonzero_columns[n]];
        *deviation /= MAX((*deviation)[WEIGHT], 1);
    }
    for (uint32_t n = 0; n < query->count; n++)
        buffers->totals[n] +=
            sum_user_deviations(subset.by_user, query->others[n], buffers->deviations, model->is_weighted);
    for (uint32_t n = 0; n < nonzero_count; n++)
        buffers->deviations[buffers->nonzero_columns[n]] = (WeightedSum){0};
}

static void score_query(const FittedModel *self, void *workspace, const Query *query)
{
    const SlopeOne *model = (const SlopeOne *)self;
    const Workspace *buffers = workspace;
    for (uint32_t n = 0; n < query->count; n++)
        buffers->totals[n] = (WeightedSum){0};
    for (size_t subset = 0; subset < model->subset_count; subset++)
        add_subset_deviations(model, model->subsets[subset], buffers, query);
    for (uint32_t n = 0; n < query->count; n++) {
        double mean = model->user_means[query->others[n]];
        WeightedSum total = buffers->totals[n];
        query->scores[n] =
            total[WEIGHT] > 0 ? (model->is_weighted ? 0 : mean) + total[SUM] / total[WEIGHT] : mean;
    }
}

static void *workspace_new(const FittedModel *self)
{
    Workspace *buffers = g_new(Workspace, 1);
    *buffers = (Workspace){.deviations = g_new0(WeightedSum, self->training->item_count),
                           .totals = g_new(WeightedSum, self->training->user_count),
                           .nonzero_columns = g_new(uint32_t, self->training->item_count)};
    return buffers;
}

static void workspace_free(void *workspace)
{
    Workspace *buffers = workspace;
    g_free(buffers->deviations);
    g_free(buffers->totals);
    g_free(buffers->nonzero_columns);
    g_free(buffers);
}

static void clear_model(FittedModel *self)
{
    SlopeOne *model = (SlopeOne *)self;
    g_free(model->user_means);
    for (size_t subset = 0; model->subset_count > 1 && subset < model->subset_count; subset++) {
        sparse_free(model->subsets[subset].by_user);
        sparse_free(model->subsets[subset].by_item);
    }
}

static SlopeOne *slope_one_new(const TrainingSet *training, bool is_weighted)
{
    static const FittedModelOps ops = {.score = score_query,
                                       .workspace_new = workspace_new,
                                       .workspace_free = workspace_free,
                                       .clear = clear_model};
    SlopeOne *model = g_new(SlopeOne, 1);
    *model =
        (SlopeOne){.base = {.ops = &ops, .training = training, .predicts_ratings = true, .by_item = true},
                   .is_weighted = is_weighted,
                   .user_means = sparse_compute_row_means(training->by_user),
                   .subset_count = 1,
                   .subsets = {{training->by_user, training->by_item}}};
    return model;
}

/* The ratings above their user's mean for a `sign` of 1, and those below it for -1. */
static RatingSubset rating_subset_new(const Sparse *ratings, const double *means, double sign)
{
    Sparse *filtered =
        sparse_new(ratings->row_count, ratings->column_count, ratings->start[ratings->row_count]);
    size_t count = 0;
    for (uint32_t user = 0; user < ratings->row_count; user++) {
        for (size_t offset = ratings->start[user]; offset < ratings->start[user + 1]; offset++) {
            filtered->column[count] = ratings->column[offset];
            filtered->value[count] = ratings->value[offset];
            count += sign * (ratings->value[offset] - means[user]) > 0;
        }
        filtered->start[user + 1] = count;
    }
    return (RatingSubset){filtered, sparse_transpose(filtered)};
}

static FittedModel *fit_unweighted_model(const TrainingSet *training, const Settings *settings G_GNUC_UNUSED,
                                         GError **err G_GNUC_UNUSED)
{
    return &slope_one_new(training, false)->base;
}

static FittedModel *fit_weighted_model(const TrainingSet *training, const Settings *settings G_GNUC_UNUSED,
                                       GError **err G_GNUC_UNUSED)
{
    return &slope_one_new(training, true)->base;
}

static FittedModel *fit_bipolar_model(const TrainingSet *training, const Settings *settings G_GNUC_UNUSED,
                                      GError **err G_GNUC_UNUSED)
{
    SlopeOne *model = slope_one_new(training, true);
    model->subset_count = 2;
    model->subsets[0] = rating_subset_new(training->by_user, model->user_means, 1);
    model->subsets[1] = rating_subset_new(training->by_user, model->user_means, -1);
    return &model->base;
}

const Model model_slope_one = {
    .variant = {.name = "slope-one",
                .help = "the user's mean plus the item's mean deviation from the user's items"},
    .fit = fit_unweighted_model,
};

const Model model_weighted_slope_one = {
    .variant = {.name = "weighted-slope-one", .help = "slope-one, weighting each item by its shared raters"},
    .fit = fit_weighted_model,
};

const Model model_bipolar_slope_one = {
    .variant = {.name = "bipolar-slope-one",
                .help = "weighted-slope-one, with likes and dislikes treated separately"},
    .fit = fit_bipolar_model,
};
