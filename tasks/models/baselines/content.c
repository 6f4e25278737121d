/* Content-based filtering (Lops, de Gemmis and Semeraro, 2011): the cosine between an item's vector and the
 * user's profile, which is the sum of the rated items' vectors, each times its rating. */
#include "tasks/models/model.h"

#include <math.h>

typedef struct {
    FittedModel base;
    Sparse *weights; /* users by items */
} ContentModel;

static void score_query(const FittedModel *self, void *workspace, const Query *query)
{
    const Sparse *weights = ((const ContentModel *)self)->weights, *vectors = self->training->content;
    const RowSums *buffers = workspace;
    sparse_add_product_row(weights, query->subject, vectors, buffers->sums);
    for (uint32_t n = 0; n < query->count; n++)
        query->scores[n] = sparse_compute_dense_dot(vectors, query->others[n], buffers->sums);
    double squared_norm = 0;
    uint32_t nonzero_count =
        sparse_list_product_columns(weights, query->subject, vectors, buffers->nonzero_columns);
    for (uint32_t n = 0; n < nonzero_count; n++) {
        squared_norm +=
            buffers->sums[buffers->nonzero_columns[n]] * buffers->sums[buffers->nonzero_columns[n]];
        buffers->sums[buffers->nonzero_columns[n]] = 0;
    }
    double scale = squared_norm > 0 ? 1 / sqrt(squared_norm) : 0;
    for (uint32_t n = 0; n < query->count; n++)
        query->scores[n] *= scale;
}

static void *workspace_new(const FittedModel *self)
{
    return row_sums_new(self->training->content->column_count);
}

static void clear_model(FittedModel *self)
{
    sparse_free(((ContentModel *)self)->weights);
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings,
                              GError **err G_GNUC_UNUSED)
{
    static const FittedModelOps ops = {.score = score_query,
                                       .workspace_new = workspace_new,
                                       .workspace_free = row_sums_free,
                                       .clear = clear_model};
    Sparse *weights = sparse_copy(training->by_user);
    if (settings_get_bool(settings, "centre")) {
        g_autofree double *means = sparse_compute_row_means(weights);
        for (uint32_t user = 0; user < weights->row_count; user++)
            for (size_t offset = weights->start[user]; offset < weights->start[user + 1]; offset++)
                weights->value[offset] -= means[user];
    }
    ContentModel *model = g_new(ContentModel, 1);
    *model = (ContentModel){{.ops = &ops, .training = training}, weights};
    return &model->base;
}

static const ParamSpec params[] = {
    {.name = "centre",
     .type = PARAM_BOOL,
     .default_value = "false",
     .help = "subtract the user's mean from the ratings, so that disliked items have negative weight"},
    {.name = "new_items",
     .type = PARAM_BOOL,
     .default_value = "true",
     .help = "also score and recommend described items that have no ratings"},
    {.include = item_params},
    {0},
};

const Model model_content = {
    .variant = {.name = "content", .help = "tf-idf similarity to the user's rated items", .params = params},
    .needs_content = true,
    .space = "centre=false|true,weighting=tf-idf|binary,min_items=1|2|5",
    .fit = fit_model,
};
