/* EASE (Steck, 2019): with P the inverse of X'X + l2 I, the weight of item i for item j is -P[i][j] /
 * P[j][j], and 0 for itself. The inverse is taken in double precision, and the weights are kept in single. */
#include "tasks/models/linear/ease.h"

#include "tasks/models/linear/gram.h"
#include "tasks/numeric/dense.h"

enum { STRIP_HEIGHT = 16 };

/* A square matrix of floats, whose rows are zero-padded to a multiple of the SIMD lane count. */
typedef struct {
    size_t size, width;
    SimdVector *data;
} SquareMatrix;

static SimdVector *square_matrix_get_row(const SquareMatrix *matrix, size_t row)
{
    return matrix->data + row * matrix->width;
}

typedef struct {
    FittedModel base;
    SquareMatrix weights;
    GMappedFile *mapping; /* of the model file that contains `weights`, or NULL */
} Ease;

SIMD_CLONED static void sum_weights(const SquareMatrix *weights, const Sparse *ratings, uint32_t user,
                                    SimdVector *sums)
{
    simd_clear(sums, weights->width);
    SimdSum sum = {.target = sums, .width = weights->width};
    for (size_t offset = ratings->start[user]; offset < ratings->start[user + 1]; offset++)
        simd_sum_add_row(&sum, (float)ratings->value[offset],
                         square_matrix_get_row(weights, ratings->column[offset]));
    simd_sum_flush(&sum);
}

static void score_query(const FittedModel *self, void *workspace, const Query *query)
{
    sum_weights(&((const Ease *)self)->weights, self->training->by_user, query->subject, workspace);
    query_copy_scores(query, workspace);
}

static void *workspace_new(const FittedModel *self)
{
    return simd_array_new(((const Ease *)self)->weights.width);
}

static void clear_model(FittedModel *self)
{
    Ease *model = (Ease *)self;
    if (model->mapping)
        g_mapped_file_unref(model->mapping);
    else
        dense_free(model->weights.data, model->weights.size * model->weights.width * sizeof(SimdVector));
}

static void save_model(const FittedModel *self, BinaryWriter *writer)
{
    const SquareMatrix *weights = &((const Ease *)self)->weights;
    binary_write_integer(writer, GRAM_ITEMS);
    binary_write_array(writer, weights->data, weights->size * weights->width * sizeof(SimdVector));
}

static FittedModel *create_primal_model(const TrainingSet *training, SquareMatrix weights,
                                        GMappedFile *mapping)
{
    static const FittedModelOps ops = {.score = score_query,
                                       .workspace_new = workspace_new,
                                       .workspace_free = g_aligned_free,
                                       .clear = clear_model,
                                       .save = save_model};
    Ease *model = g_new(Ease, 1);
    *model = (Ease){{.ops = &ops, .training = training}, weights, mapping};
    return &model->base;
}

/* Fills rows `first` to `end` of `weights`, from the rows of `inverse` from `first` on. */
static void compute_weights(const double *inverse, const double *scales, size_t first, size_t end,
                            SquareMatrix *weights)
{
    size_t size = weights->size;
#pragma omp parallel for schedule(dynamic)
    for (size_t top = first; top < end; top += STRIP_HEIGHT) {
        size_t bottom = MIN(top + STRIP_HEIGHT, end);
        for (size_t row = top; row < bottom; row++) {
            square_matrix_get_row(weights, row)[weights->width - 1] = (SimdVector){0};
            float *values = (float *)square_matrix_get_row(weights, row);
            for (size_t column = 0; column < row; column++)
                values[column] = (float)(inverse[row * size + column] * scales[column]);
            values[row] = 0;
        }
        for (size_t column = top + 1; column < size; column++)
            for (size_t row = top; row < MIN(bottom, column); row++)
                ((float *)square_matrix_get_row(weights, row))[column] =
                    (float)(inverse[column * size + row] * scales[column]);
    }
}

/* Sets the lower triangle of the zeroed `gram` to (`matrix` `transposed` + l2 I)^-1. False if that is
 * singular. */
static bool invert_gram(const Sparse *matrix, const Sparse *transposed, double l2, double *gram)
{
    size_t size = matrix->row_count;
#pragma omp parallel for schedule(dynamic, 32)
    for (uint32_t row = 0; row < size; row++) {
        gram_add_lower_row(matrix, transposed, row, gram + row * size);
        gram[row * size + row] += l2;
    }
    return dense_invert_symmetric(gram, size);
}

/* The inverse starts one strip into the memory of the weights, which overwrite the rows that they have used.
 */
static FittedModel *fit_primal_form(const TrainingSet *training, double l2)
{
    size_t size = training->item_count, width = simd_count_vectors(size),
           row_bytes = width * sizeof(SimdVector),
           bytes = STRIP_HEIGHT * row_bytes + size * size * sizeof(double);
    SquareMatrix weights = {size, width, dense_new(bytes)};
    double *inverse = (double *)square_matrix_get_row(&weights, STRIP_HEIGHT);
    if (!invert_gram(training->by_item, training->by_user, l2, inverse)) {
        dense_free(weights.data, bytes);
        return NULL;
    }
    g_autofree double *scales = g_new(double, size);
    for (size_t item = 0; item < size; item++)
        scales[item] = -1 / inverse[item * size + item];
    for (size_t first = 0, end = 0; first < size; first = end) {
        end = MIN(size, STRIP_HEIGHT + first * size * sizeof(double) / row_bytes);
        compute_weights(inverse, scales, first, end, &weights);
    }
    dense_shrink(weights.data, bytes, size * row_bytes);
    return create_primal_model(training, weights, NULL);
}

/* The dual form, by the Woodbury identity. With K = (X X' + l2 I)^-1 and x the column of item i,
 * P[i][i] = (1 - x'K x) / l2, and the score of user u is X[u][i] - (K x)[u] / P[i][i]. */
typedef struct {
    FittedModel base;
    double *inverse;      /* K, users by users */
    double *item_scales;  /* 1 / P[i][i] */
    GMappedFile *mapping; /* of the model file that contains both arrays, or NULL */
} DualEase;

/* Below this, 1 - x'K x is mostly rounding error. */
#define MIN_DUAL_RESIDUAL 1e-11

static void score_dual_query(const FittedModel *self, void *workspace G_GNUC_UNUSED, const Query *query)
{
    const DualEase *model = (const DualEase *)self;
    const Sparse *by_item = self->training->by_item;
    const double *row = model->inverse + (size_t)query->subject * self->training->user_count;
    for (uint32_t n = 0; n < query->count; n++) {
        uint32_t item = query->others[n];
        double product = 0, rating = 0;
        for (size_t offset = by_item->start[item]; offset < by_item->start[item + 1]; offset++) {
            product += by_item->value[offset] * row[by_item->column[offset]];
            if (by_item->column[offset] == query->subject)
                rating = by_item->value[offset];
        }
        query->scores[n] = rating - product * model->item_scales[item];
    }
}

/* Half of a batch, which is the width of an AVX2 register. */
enum { QUAD = 4 };
typedef double Quad __attribute__((vector_size(QUAD * sizeof(double))));
G_STATIC_ASSERT(QUERY_BATCH_SIZE == 2 * QUAD);

static void *create_dual_workspace(const FittedModel *self)
{
    return g_aligned_alloc0(self->training->user_count, 2 * sizeof(Quad), 2 * sizeof(Quad));
}

/* Interleaves the users' rows of K, so that one pass over the ratings serves the batch. Sums are in the order
 * of score_dual_query(), so the scores are identical. */
SIMD_CLONED static void score_dual_batch(const FittedModel *self, void *workspace, const Query *queries,
                                         uint32_t query_count)
{
    const DualEase *model = (const DualEase *)self;
    const Sparse *by_item = self->training->by_item, *by_user = self->training->by_user;
    Quad(*rows)[2] = workspace;
    size_t user_count = by_user->row_count, next_entries[QUERY_BATCH_SIZE];
    for (uint32_t query = 0; query < query_count; query++) {
        const double *row = model->inverse + queries[query].subject * user_count;
        for (size_t user = 0; user < user_count; user++)
            rows[user][query / QUAD][query % QUAD] = row[user];
        next_entries[query] = by_user->start[queries[query].subject];
    }
    for (uint32_t n = 0; n < queries->count; n++) {
        uint32_t item = queries->others[n];
        Quad low = {0}, high = {0};
        for (size_t offset = by_item->start[item]; offset < by_item->start[item + 1]; offset++) {
            low += by_item->value[offset] * rows[by_item->column[offset]][0];
            high += by_item->value[offset] * rows[by_item->column[offset]][1];
        }
        const double products[QUERY_BATCH_SIZE] = {low[0],  low[1],  low[2],  low[3],
                                                   high[0], high[1], high[2], high[3]};
        for (uint32_t query = 0; query < query_count; query++) {
            size_t *entry = &next_entries[query], end = by_user->start[queries[query].subject + 1];
            while (*entry < end && by_user->column[*entry] < item)
                ++*entry;
            double rating = *entry < end && by_user->column[*entry] == item ? by_user->value[*entry] : 0;
            queries[query].scores[n] = rating - products[query] * model->item_scales[item];
        }
    }
}

static void clear_dual_model(FittedModel *self)
{
    DualEase *model = (DualEase *)self;
    size_t size = self->training->user_count;
    if (model->mapping) {
        g_mapped_file_unref(model->mapping);
    } else {
        dense_free(model->inverse, size * size * sizeof(double));
        g_free(model->item_scales);
    }
}

static void save_dual_model(const FittedModel *self, BinaryWriter *writer)
{
    const DualEase *model = (const DualEase *)self;
    size_t size = self->training->user_count;
    binary_write_integer(writer, GRAM_USERS);
    binary_write_array(writer, model->inverse, size * size * sizeof(double));
    binary_write_array(writer, model->item_scales, self->training->item_count * sizeof(double));
}

static DualEase *create_dual_model(const TrainingSet *training, double *inverse, double *item_scales,
                                   GMappedFile *mapping)
{
    static const FittedModelOps ops = {.score = score_dual_query,
                                       .score_batch = score_dual_batch,
                                       .workspace_new = create_dual_workspace,
                                       .workspace_free = g_aligned_free,
                                       .clear = clear_dual_model,
                                       .save = save_dual_model};
    DualEase *model = g_new(DualEase, 1);
    *model = (DualEase){{.ops = &ops, .training = training}, inverse, item_scales, mapping};
    return model;
}

/* Returns x'K x for the column x of `item`. */
static double compute_leverage(const DualEase *model, uint32_t item)
{
    const TrainingSet *training = model->base.training;
    const Sparse *by_item = training->by_item;
    double sum = 0;
    for (size_t offset = by_item->start[item]; offset < by_item->start[item + 1]; offset++) {
        const double *row = model->inverse + (size_t)by_item->column[offset] * training->user_count;
        sum += by_item->value[offset] * sparse_compute_dense_dot(by_item, item, row);
    }
    return sum;
}

static FittedModel *fit_dual_form(const TrainingSet *training, double l2)
{
    size_t size = training->user_count;
    double *inverse = dense_new(size * size * sizeof(double));
    DualEase *model = create_dual_model(training, inverse, g_new(double, training->item_count), NULL);
    g_autoptr(FittedModel) fitted = &model->base;
    /* The identity divides by l2. */
    if (l2 <= 0 || !invert_gram(training->by_user, training->by_item, l2, inverse))
        return NULL;
#pragma omp parallel for schedule(dynamic, 32)
    for (size_t row = 0; row < size; row++)
        for (size_t column = 0; column < row; column++)
            inverse[column * size + row] = inverse[row * size + column];
    bool is_accurate = true;
#pragma omp parallel for schedule(dynamic, 64) reduction(&& : is_accurate)
    for (uint32_t item = 0; item < training->item_count; item++) {
        double residual = 1 - compute_leverage(model, item);
        is_accurate &= residual > MIN_DUAL_RESIDUAL;
        model->item_scales[item] = l2 / MAX(residual, MIN_DUAL_RESIDUAL);
    }
    return is_accurate ? g_steal_pointer(&fitted) : NULL;
}

FittedModel *ease_fit(const TrainingSet *training, double l2, GramChoice gram, const char *model_name,
                      GError **err)
{
    bool is_dual = gram == GRAM_SMALLER ? training->user_count < training->item_count : gram == GRAM_USERS;
    if (!gram_check_memory(is_dual ? training->user_count : training->item_count, is_dual ? "users" : "items",
                           model_name, sizeof(double), err))
        return NULL;
    FittedModel *fitted = (is_dual ? fit_dual_form : fit_primal_form)(training, l2);
    if (!fitted)
        error_set(err, ERROR_INPUT, "'%s' cannot invert its matrix with an `l2` as small as %g", model_name,
                  l2);
    return fitted;
}

bool ease_is_dual(const FittedModel *fitted)
{
    return fitted->ops->score == score_dual_query;
}

FittedModel *ease_load(const TrainingSet *training, const Settings *settings G_GNUC_UNUSED,
                       BinaryReader *reader)
{
    size_t user_count = training->user_count, item_count = training->item_count;
    if (binary_read_integer(reader, GRAM_USERS) == GRAM_USERS) {
        double *inverse = (double *)binary_read_array(reader, user_count * user_count, sizeof(double));
        double *item_scales = (double *)binary_read_array(reader, item_count, sizeof(double));
        return &create_dual_model(training, inverse, item_scales, binary_reader_ref_mapping(reader))->base;
    }
    SquareMatrix weights = {.size = item_count, .width = simd_count_vectors(item_count)};
    weights.data = (SimdVector *)binary_read_array(reader, weights.size * weights.width, sizeof(SimdVector));
    return create_primal_model(training, weights, binary_reader_ref_mapping(reader));
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    return ease_fit(training, settings_get_double(settings, "l2"),
                    (GramChoice)settings_get_choice_index(settings, "gram"), "ease", err);
}

static const ParamSpec params[] = {
    PARAM_AMOUNT("l2", "500", "penalty on squared weights"),
    {.name = "gram",
     .type = PARAM_CHOICE,
     .choices = CHOICES("smaller", "items", "users"),
     .default_value = "smaller",
     .help = "which Gram matrix to invert; the scores differ only by rounding"},
    {0},
};

const Model model_ease = {
    .variant = {.name = "ease", .help = "dense item-to-item weights, in closed form", .params = params},
    .space = "l2=1..100000:log",
    .list_space = "l2=50..20000:log",
    .fit = fit_model,
    .load = ease_load,
};
