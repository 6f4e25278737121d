/* The number of users who rated the item. */
#include "tasks/models/model.h"

#include <math.h>

typedef struct {
    FittedModel base;
    bool is_logarithmic;
} PopularityModel;

static double score_item(const FittedModel *self, uint32_t user G_GNUC_UNUSED, uint32_t item)
{
    double count =
        item < self->training->item_count ? sparse_get_row_length(self->training->by_item, item) : 0;
    return ((const PopularityModel *)self)->is_logarithmic ? log1p(count) : count;
}

static void score_query(const FittedModel *self, void *workspace G_GNUC_UNUSED, const Query *query)
{
    for (uint32_t n = 0; n < query->count; n++)
        query->scores[n] = score_item(self, query->subject, query->others[n]);
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings,
                              GError **err G_GNUC_UNUSED)
{
    static const FittedModelOps ops = {.score = score_query, .score_cold = score_item};
    PopularityModel *model = g_new(PopularityModel, 1);
    *model = (PopularityModel){{.ops = &ops,
                                .training = training,
                                .cold_start_description = "the item's raters",
                                .is_non_personalized = true},
                               settings_get_bool(settings, "logarithmic")};
    return &model->base;
}

static const ParamSpec params[] = {
    {.name = "logarithmic",
     .type = PARAM_BOOL,
     .default_value = "false",
     .help = "score ln(1 + the number): the same order, and a better feature for a hybrid"},
    {0},
};

const Model model_popular = {
    .variant = {.name = "popular", .help = "the number of users who rated the item", .params = params},
    .fit = fit_model,
};
