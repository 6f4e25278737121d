#include "tasks/models/factors/factors.h"

#include "tasks/numeric/dense.h"

#include <string.h>

Embedding embedding_new(uint32_t rows, size_t factors)
{
    return (Embedding){rows, factors, simd_count_vectors(factors),
                       simd_array_new(rows * simd_count_vectors(factors))};
}

void embedding_clear(Embedding *vectors)
{
    g_clear_pointer(&vectors->data, g_aligned_free);
}

void embedding_fill_random(Embedding *vectors, const Settings *settings, RandomStream stream,
                           double (*draw)(Rng *), double scale)
{
    embedding_fill_from_stream(vectors, (uint64_t)settings_get_int(settings, "seed"), stream, draw, scale);
}

void embedding_fill_from_stream(Embedding *vectors, uint64_t seed, uint64_t stream, double (*draw)(Rng *),
                                double scale)
{
#pragma omp parallel for
    for (uint32_t row = 0; row < vectors->row_count; row++) {
        Rng rng = rng_from_seed(seed, stream << 32 | row);
        float *values = (float *)embedding_get_row(vectors, row);
        for (size_t k = 0; k < vectors->factor_count; k++)
            values[k] = (float)(scale * draw(&rng));
    }
}

void embedding_set_zero(Embedding *vectors)
{
    memset(vectors->data, 0, embedding_get_size(vectors));
}

void embedding_copy(Embedding *target, const Embedding *source)
{
    memcpy(target->data, source->data, embedding_get_size(target));
}

void embedding_add(Embedding *target, const Embedding *source)
{
    simd_add_scaled(target->data, 1, source->data, target->row_count * target->width);
}

SIMD_CLONED static void score_batch(const FittedModel *self, void *workspace G_GNUC_UNUSED,
                                    const Query *queries, uint32_t query_count)
{
    typedef double Scores __attribute__((vector_size(4 * sizeof(double))));
    const Factors *model = (const Factors *)self;
    const SimdVector *users[QUERY_BATCH_SIZE];
    double offsets[QUERY_BATCH_SIZE];
    for (uint32_t query = 0; query < query_count; query++) {
        users[query] = embedding_get_row(&model->user, queries[query].subject);
        offsets[query] = model->biases.mean + model->biases.user[queries[query].subject];
    }
    size_t width = model->item.width;
    for (uint32_t first = 0, end = queries->count; first < end; first += SIMD_LANE_COUNT) {
        uint32_t count = MIN(SIMD_LANE_COUNT, end - first);
        SimdRows items = simd_select_rows(model->item.data, width, queries->others + first, count);
        double biases[SIMD_LANE_COUNT];
        SIMD_UNROLL
        for (uint32_t n = 0; n < SIMD_LANE_COUNT; n++)
            biases[n] = model->biases.item[queries->others[first + MIN(n, count - 1)]];
        Scores low_biases = {biases[0], biases[1], biases[2], biases[3]},
               high_biases = {biases[4], biases[5], biases[6], biases[7]};
        for (uint32_t query = 0; query < query_count; query++) {
            SimdVector dots;
            simd_compute_dots(&dots, users[query], &items, width);
            Scores low = offsets[query] + low_biases + (Scores){dots[0], dots[1], dots[2], dots[3]},
                   high = offsets[query] + high_biases + (Scores){dots[4], dots[5], dots[6], dots[7]};
            double *scores = queries[query].scores + first;
            if (count == SIMD_LANE_COUNT) {
                memcpy(scores, &low, sizeof low);
                memcpy(scores + 4, &high, sizeof high);
            } else {
                memcpy(scores, (Scores[]){low, high}, count * sizeof *scores);
            }
        }
    }
}

static void score_query(const FittedModel *self, void *workspace, const Query *query)
{
    score_batch(self, workspace, query, 1);
}

/* A model without biases has a mean of 0, so a rating predictor uses the training mean instead. */
static double score_cold_pair(const FittedModel *self, uint32_t user, uint32_t item)
{
    Biases biases = ((const Factors *)self)->biases;
    biases.mean = self->predicts_ratings ? self->training->mean : 0;
    return biases_predict_rating(&biases, user, item);
}

static void clear_model(FittedModel *self)
{
    Factors *model = (Factors *)self;
    biases_clear(&model->biases);
    embedding_clear(&model->user);
    embedding_clear(&model->item);
}

/* Indexed in model files, so only append to this. */
static const char *const cold_start_descriptions[] = {NULL, BIASES_COLD_START_DESCRIPTION,
                                                      ITEM_BIAS_COLD_START_DESCRIPTION};

static void save_model(const FittedModel *self, BinaryWriter *writer)
{
    const Factors *model = (const Factors *)self;
    size_t description_index = G_N_ELEMENTS(cold_start_descriptions) - 1;
    while (description_index > 0 &&
           g_strcmp0(cold_start_descriptions[description_index], self->cold_start_description) != 0)
        description_index--;
    binary_write_integer(writer, model->user.factor_count);
    binary_write_integer(writer, self->predicts_ratings);
    binary_write_integer(writer, description_index);
    binary_write_array(writer, &model->biases.mean, sizeof(double));
    binary_write_array(writer, model->biases.user, model->user.row_count * sizeof(double));
    binary_write_array(writer, model->biases.item, model->item.row_count * sizeof(double));
    binary_write_array(writer, model->user.data, embedding_get_size(&model->user));
    binary_write_array(writer, model->item.data, embedding_get_size(&model->item));
}

FittedModel *factors_load(const TrainingSet *training, const Settings *settings G_GNUC_UNUSED,
                          BinaryReader *reader)
{
    size_t factor_count = binary_read_integer(reader, MAX_FACTOR_COUNT);
    Factors *model = factors_new(training, factor_count, binary_read_integer(reader, 1), NULL);
    if (!model)
        return NULL;
    model->base.cold_start_description =
        cold_start_descriptions[binary_read_integer(reader, G_N_ELEMENTS(cold_start_descriptions) - 1)];
    binary_read_into(reader, &model->biases.mean, sizeof(double));
    binary_read_into(reader, model->biases.user, model->user.row_count * sizeof(double));
    binary_read_into(reader, model->biases.item, model->item.row_count * sizeof(double));
    binary_read_into(reader, model->user.data, embedding_get_size(&model->user));
    binary_read_into(reader, model->item.data, embedding_get_size(&model->item));
    return &model->base;
}

Factors *factors_new(const TrainingSet *training, size_t factors, bool predicts_ratings, GError **err)
{
    static const FittedModelOps ops = {.score = score_query,
                                       .score_batch = score_batch,
                                       .score_cold = score_cold_pair,
                                       .clear = clear_model,
                                       .save = save_model};
    double vector_count = (double)training->user_count + training->item_count;
    if (!dense_check_memory(vector_count * (double)(simd_count_vectors(factors) * sizeof(SimdVector)),
                            "this value of `factors`", err))
        return NULL;
    Factors *model = g_new(Factors, 1);
    *model =
        (Factors){.base = {.ops = &ops,
                           .training = training,
                           .cold_start_description = predicts_ratings ? BIASES_COLD_START_DESCRIPTION : NULL,
                           .predicts_ratings = predicts_ratings},
                  .biases = biases_new(training, predicts_ratings ? training->mean : 0),
                  .user = embedding_new(training->user_count, factors),
                  .item = embedding_new(training->item_count, factors)};
    return model;
}

Factors *factors_new_random(const TrainingSet *training, const Settings *settings, bool predicts_ratings,
                            GError **err)
{
    Factors *model =
        factors_new(training, (size_t)settings_get_int(settings, "factors"), predicts_ratings, err);
    if (model) {
        embedding_fill_random(&model->user, settings, STREAM_USERS, rng_next_normal,
                              settings_get_double(settings, "spread"));
        embedding_fill_random(&model->item, settings, STREAM_ITEMS, rng_next_normal,
                              settings_get_double(settings, "spread"));
    }
    return model;
}
