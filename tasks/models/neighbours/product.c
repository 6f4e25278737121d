#include "tasks/models/neighbours/product.h"

#include "tasks/models/training_set_file.h"
#include "tasks/numeric/simd.h"

/* A row of `right` is also stored densely if at least one in DENSE_ROW_RATIO of its entries is nonzero, as
 * vector code then adds it faster. Below MIN_DENSE_COLUMN_COUNT columns, the gain is negligible. */
enum { DENSE_ROW_RATIO = 12, MIN_DENSE_COLUMN_COUNT = 256 };

typedef struct {
    FittedModel base;
    Sparse *left, *right;
    size_t width;             /* of a dense row */
    gpointer *dense_rows;     /* for each row of `right`, once a query has needed its dense form */
    uint32_t dense_row_count; /* the length of that array */
} Product;

static const Sparse *get_right_matrix(const Product *model)
{
    return model->right ? model->right : model->base.training->by_user;
}

static bool is_dense_row(const Sparse *matrix, uint32_t row)
{
    return matrix->column_count >= MIN_DENSE_COLUMN_COUNT &&
           sparse_get_row_length(matrix, row) >= matrix->column_count / DENSE_ROW_RATIO;
}

static const SimdVector *get_dense_row(const Product *model, uint32_t row)
{
    SimdVector *dense_row = g_atomic_pointer_get(&model->dense_rows[row]);
    if (dense_row)
        return dense_row;
    const Sparse *right = get_right_matrix(model);
    dense_row = simd_array_new(model->width);
    for (size_t offset = right->start[row]; offset < right->start[row + 1]; offset++)
        ((float *)dense_row)[right->column[offset]] = (float)right->value[offset];
    if (!g_atomic_pointer_compare_and_exchange(&model->dense_rows[row], NULL, dense_row))
        g_aligned_free(dense_row); /* another thread was first */
    return g_atomic_pointer_get(&model->dense_rows[row]);
}

/* A dense row of floats, followed by a double for each item. */
static void *workspace_new(const FittedModel *self)
{
    return simd_array_new(3 * ((const Product *)self)->width);
}

/* Clears only the sparse sums of the queried items; the other sums accumulate but are not read. */
SIMD_CLONED static void score_query(const FittedModel *self, void *workspace, const Query *query)
{
    const Product *model = (const Product *)self;
    const Sparse *left = model->left ? model->left : self->training->by_user,
                 *right = get_right_matrix(model);
    size_t first = left->start[query->subject], end = left->start[query->subject + 1];
    SimdSum dense_sum = {.target = workspace, .width = model->width};
    bool has_dense_row = false;
    for (size_t offset = first; offset < end; offset++) {
        const SimdVector *row =
            is_dense_row(right, left->column[offset]) ? get_dense_row(model, left->column[offset]) : NULL;
        if (row && !has_dense_row)
            simd_clear(dense_sum.target, model->width);
        if (row)
            simd_sum_add_row(&dense_sum, (float)left->value[offset], row);
        has_dense_row |= row != NULL;
    }
    simd_sum_flush(&dense_sum);
    double *sums = (double *)(dense_sum.target + model->width);
    for (uint32_t n = 0; n < query->count; n++)
        sums[query->others[n]] = has_dense_row ? ((const float *)workspace)[query->others[n]] : 0;
    for (size_t offset = first; offset < end; offset++)
        if (!is_dense_row(right, left->column[offset]))
            sparse_add_scaled_row(right, left->column[offset], left->value[offset], sums);
    for (uint32_t n = 0; n < query->count; n++)
        query->scores[n] = sums[query->others[n]];
}

static void clear_model(FittedModel *self)
{
    Product *model = (Product *)self;
    for (uint32_t row = 0; row < model->dense_row_count; row++)
        g_aligned_free(model->dense_rows[row]);
    sparse_free(model->left);
    sparse_free(model->right);
    g_free(model->dense_rows);
}

static void save_model(const FittedModel *self, BinaryWriter *writer)
{
    const Product *model = (const Product *)self;
    binary_write_integer(writer, model->left != NULL);
    sparse_save(model->left ? model->left : model->right, writer);
}

FittedModel *product_load(const TrainingSet *training, const Settings *settings G_GNUC_UNUSED,
                          BinaryReader *reader)
{
    bool is_left = binary_read_integer(reader, 1);
    uint32_t size = is_left ? training->user_count : training->item_count;
    Sparse *weights = sparse_load(reader, size, size);
    return weights ? product_new(training, is_left ? weights : NULL, is_left ? NULL : weights) : NULL;
}

FittedModel *product_new(const TrainingSet *training, Sparse *left, Sparse *right)
{
    static const FittedModelOps ops = {.score = score_query,
                                       .workspace_new = workspace_new,
                                       .workspace_free = g_aligned_free,
                                       .clear = clear_model,
                                       .save = save_model};
    Product *model = g_new(Product, 1);
    *model = (Product){.base = {.ops = &ops, .training = training}, .left = left, .right = right};
    model->width = simd_count_vectors(training->item_count);
    model->dense_row_count = get_right_matrix(model)->row_count;
    model->dense_rows = g_new0(gpointer, model->dense_row_count);
    return &model->base;
}

FittedModel *product_new_from_item_weights(const TrainingSet *training, Sparse *weights_by_target)
{
    Sparse *weights = sparse_transpose(weights_by_target);
    sparse_free(weights_by_target);
    return product_new(training, NULL, weights);
}
