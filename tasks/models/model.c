#include "tasks/models/model.h"

#include "tasks/numeric/simd.h"

#define MODEL(model) extern const Model model;
#include "tasks/models/models.def"
#undef MODEL

#define MODEL(model) &model.variant,
const Variant *const model_variants[] = {
#include "tasks/models/models.def"
    NULL,
};

SIMD_CLONED static void copy_scores(const Query *query, const float *all_scores)
{
    uint32_t index_difference = 0, count = query->count;
    for (uint32_t n = 0; n < count; n++)
        index_difference |= query->others[n] ^ n;
    if (index_difference == 0) /* without indirection, the loop is vectorised */
        for (size_t n = 0; n < count; n++)
            query->scores[n] = all_scores[n];
    else
        for (size_t n = 0; n < count; n++)
            query->scores[n] = all_scores[query->others[n]];
}

void query_copy_scores(const Query *query, const float *all_scores)
{
    copy_scores(query, all_scores);
}

void fitted_model_free(FittedModel *fitted)
{
    if (fitted && fitted->ops->clear)
        fitted->ops->clear(fitted);
    g_free(fitted);
}

void *fitted_model_workspace_new(const FittedModel *fitted)
{
    return fitted->ops->workspace_new ? fitted->ops->workspace_new(fitted) : NULL;
}

void fitted_model_workspace_free(const FittedModel *fitted, void *workspace)
{
    if (workspace)
        fitted->ops->workspace_free(workspace);
}
