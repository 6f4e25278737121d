/* PureSVD (Cremonesi, Koren and Turrin, 2010): the truncated SVD of the ratings with 0 for the missing ones,
 * found by randomised subspace iteration (Halko, Martinsson and Tropp, 2011). */
#include "tasks/models/factors/factors.h"
#include "tasks/numeric/dense.h"

#include <string.h>

enum { OVERSAMPLING_COLUMN_COUNT = 16 };

SIMD_CLONED static void multiply_row(const Sparse *left, uint32_t row, const Embedding *right,
                                     SimdVector *product)
{
    simd_clear(product, right->width);
    for (size_t offset = left->start[row]; offset < left->start[row + 1]; offset++)
        simd_add_scaled(product, (float)left->value[offset], embedding_get_row(right, left->column[offset]),
                        right->width);
}

static void multiply_matrices(const Sparse *left, const Embedding *right, Embedding *product)
{
#pragma omp parallel for schedule(dynamic, 64)
    for (uint32_t row = 0; row < left->row_count; row++)
        multiply_row(left, row, right, embedding_get_row(product, row));
}

/* Writes the right singular vectors to the columns of `basis`, in ascending order of singular value. */
static bool find_singular_vectors(const TrainingSet *training, const Settings *settings, Embedding *basis)
{
    size_t columns = basis->factor_count, stride = basis->width * SIMD_LANE_COUNT;
    g_auto(Embedding) users = embedding_new(training->user_count, columns);
    g_auto(Embedding) image = embedding_new(training->item_count, columns);
    embedding_fill_random(&image, settings, STREAM_ITEMS, rng_next_normal, 1);
    for (int64_t remaining_epochs = settings_get_int(settings, "epochs"); remaining_epochs >= 0;
         remaining_epochs--) {
        memcpy(basis->data, image.data, image.row_count * image.width * sizeof(SimdVector));
        if (!dense_orthonormalise_columns((float *)basis->data, basis->row_count, columns, stride))
            return false;
        multiply_matrices(training->by_user, basis, &users);
        multiply_matrices(training->by_item, &users, &image);
    }
    return dense_rotate_to_eigenvectors((float *)basis->data, (float *)image.data, basis->row_count, columns,
                                        stride);
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    size_t factors = MIN((size_t)settings_get_int(settings, "factors"), training->item_count);
    Factors *model = factors_new(training, factors, false, err);
    if (!model)
        return NULL;
    g_auto(Embedding) basis =
        embedding_new(training->item_count, MIN(factors + OVERSAMPLING_COLUMN_COUNT, training->item_count));
    if (!find_singular_vectors(training, settings, &basis)) {
        fitted_model_free(&model->base);
        error_set(err, ERROR_INPUT, "the SVD did not converge; scale the ratings down with `preprocess`");
        return NULL;
    }
    for (uint32_t item = 0; item < training->item_count; item++)
        memcpy(embedding_get_row(&model->item, item),
               (float *)embedding_get_row(&basis, item) + basis.factor_count - factors,
               factors * sizeof(float));
    multiply_matrices(training->by_user, &model->item, &model->user);
    return &model->base;
}

static const ParamSpec params[] = {PARAM_FACTORS("20"), PARAM_EPOCHS("8"), {0}};

const Model model_pure_svd = {
    .variant = {.name = "pure-svd", .help = "truncated SVD, with missing ratings as 0", .params = params},
    .space = "factors=4..256:log",
    .fit = fit_model,
    .load = factors_load,
};
