/* EDLAE (Steck, 2020): EASE whose penalty on an item grows with the item's sum of squares, as training with
 * dropout would make it. Ratings are first centred by user, and users with many ratings are weighted down.
 * Dividing each column by the square root of its penalty reduces the problem to EASE with l2 = 1. */
#include "tasks/models/linear/ease.h"

#include <math.h>

typedef struct {
    FittedModel base;
    TrainingSet transformed; /* owns only `by_user` and `by_item` */
    FittedModel *ease;       /* fitted to `transformed` */
    double *user_weights, *item_scales;
} Edlae;

static void rescale_scores(const Edlae *model, const Query *query)
{
    for (uint32_t n = 0; n < query->count; n++)
        query->scores[n] *= model->item_scales[query->others[n]] / model->user_weights[query->subject];
}

static void score_items(const FittedModel *self, void *workspace, const Query *query)
{
    const Edlae *model = (const Edlae *)self;
    model->ease->ops->score(model->ease, workspace, query);
    rescale_scores(model, query);
}

static void score_batch(const FittedModel *self, void *workspace, const Query *queries, uint32_t query_count)
{
    const Edlae *model = (const Edlae *)self;
    const FittedModelOps *ops = model->ease->ops;
    if (ops->score_batch)
        ops->score_batch(model->ease, workspace, queries, query_count);
    for (const Query *query = queries; query < queries + query_count; query++) {
        if (!ops->score_batch)
            ops->score(model->ease, workspace, query);
        rescale_scores(model, query);
    }
}

static void *workspace_new(const FittedModel *self)
{
    return fitted_model_workspace_new(((const Edlae *)self)->ease);
}

static void clear_model(FittedModel *self)
{
    Edlae *model = (Edlae *)self;
    fitted_model_free(model->ease);
    sparse_free(model->transformed.by_user);
    sparse_free(model->transformed.by_item);
    g_free(model->user_weights);
    g_free(model->item_scales);
}

/* Returns the centred and weighted ratings, scaled to a mean square of 1 so that `l2` has no unit. */
static Sparse *transform_ratings(const Sparse *ratings, const Settings *settings, double *user_weights)
{
    double centring = settings_get_double(settings, "centring"),
           damping = settings_get_double(settings, "damping");
    g_autofree double *means = sparse_compute_row_means(ratings);
    Sparse *matrix = sparse_copy(ratings);
    size_t entry_count = matrix->start[matrix->row_count];
    double square_sum = 0;
    for (uint32_t user = 0; user < matrix->row_count; user++) {
        user_weights[user] = pow(sparse_get_row_length(matrix, user), -damping / 2);
        for (size_t offset = matrix->start[user]; offset < matrix->start[user + 1]; offset++) {
            matrix->value[offset] = (matrix->value[offset] - centring * means[user]) * user_weights[user];
            square_sum += matrix->value[offset] * matrix->value[offset];
        }
    }
    double scale = square_sum > 0 ? sqrt((double)entry_count / square_sum) : 1;
    for (size_t offset = 0; offset < entry_count; offset++)
        matrix->value[offset] *= scale;
    return matrix;
}

static void divide_by_penalties(Sparse *matrix, const Settings *settings, double *item_scales)
{
    double l2 = settings_get_double(settings, "l2"), dropout = settings_get_double(settings, "dropout");
    size_t entry_count = matrix->start[matrix->row_count];
    g_autofree double *square_sums = g_new0(double, matrix->column_count);
    for (size_t offset = 0; offset < entry_count; offset++)
        square_sums[matrix->column[offset]] += matrix->value[offset] * matrix->value[offset];
    for (uint32_t item = 0; item < matrix->column_count; item++)
        item_scales[item] = sqrt(l2 + dropout / (1 - dropout) * square_sums[item]);
    for (size_t offset = 0; offset < entry_count; offset++)
        matrix->value[offset] /= item_scales[matrix->column[offset]];
}

static void save_model(const FittedModel *self, BinaryWriter *writer)
{
    const FittedModel *ease = ((const Edlae *)self)->ease;
    ease->ops->save(ease, writer);
}

/* Sets every field but `ease` and `transformed.by_item`. */
static Edlae *create_model(const TrainingSet *training, const Settings *settings)
{
    static const FittedModelOps ops = {.score = score_items,
                                       .score_batch = score_batch,
                                       .workspace_new = workspace_new,
                                       .workspace_free = g_aligned_free,
                                       .clear = clear_model,
                                       .save = save_model};
    Edlae *model = g_new(Edlae, 1);
    *model = (Edlae){.base = {.ops = &ops, .training = training},
                     .transformed = *training,
                     .user_weights = g_new(double, training->user_count),
                     .item_scales = g_new(double, training->item_count)};
    model->transformed.by_user = transform_ratings(training->by_user, settings, model->user_weights);
    divide_by_penalties(model->transformed.by_user, settings, model->item_scales);
    model->transformed.by_item = NULL;
    return model;
}

static FittedModel *load_model(const TrainingSet *training, const Settings *settings, BinaryReader *reader)
{
    Edlae *model = create_model(training, settings);
    model->ease = ease_load(&model->transformed, settings, reader);
    if (ease_is_dual(model->ease))
        model->transformed.by_item = sparse_transpose(model->transformed.by_user);
    return &model->base;
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    Edlae *model = create_model(training, settings);
    g_autoptr(FittedModel) fitted = &model->base;
    model->transformed.by_item = sparse_transpose(model->transformed.by_user);
    model->ease = ease_fit(&model->transformed, 1, GRAM_SMALLER, "edlae", err);
    return model->ease ? g_steal_pointer(&fitted) : NULL;
}

static const ParamSpec params[] = {
    {.name = "l2",
     .type = PARAM_REAL,
     .default_value = "300",
     .min = 1e-3,
     .max = 1e12,
     .help = "penalty on squared weights"},
    {.name = "dropout",
     .type = PARAM_REAL,
     .default_value = "0.7",
     .max = 0.99,
     .help = "dropout probability; raises the penalty on popular items"},
    {.name = "damping",
     .type = PARAM_REAL,
     .default_value = "1",
     .max = 2,
     .help = "a user with n ratings has weight n^-damping in the loss"},
    {.name = "centring",
     .type = PARAM_REAL,
     .default_value = "0.5",
     .max = 1,
     .help = "fraction of the user's mean that is subtracted from each rating"},
    {0},
};

const Model model_edlae = {
    .variant = {.name = "edlae",
                .help = "EASE with dropout, on centred ratings and weighted users",
                .params = params},
    .space = "l2=50..800:log,dropout=0.3..0.8,damping=0.3..1.1,centring=0.2..0.8",
    .fit = fit_model,
    .load = load_model,
};
