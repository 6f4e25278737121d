#include "tasks/models/neural/pair_batch.h"

#include <math.h>
#include <omp.h>

enum { MIN_DEFAULT_BATCH_SIZE = 256, CHUNK_LENGTH = 1024 };

PairBatch pair_batch_new(const TrainingSet *training, const Settings *settings, size_t default_batch_count,
                         uint32_t negative_count)
{
    size_t rating_count = training->by_user->start[training->user_count];
    return (PairBatch){.negative_count = negative_count,
                       .batch_size =
                           settings_has_value(settings, "batch_size")
                               ? (size_t)settings_get_int(settings, "batch_size")
                               : MAX(MIN_DEFAULT_BATCH_SIZE, rating_count / default_batch_count + 1)};
}

void pair_batch_clear(PairBatch *batch)
{
    g_free(batch->users);
    g_free(batch->items);
    g_free(batch->score_gradients);
    sparse_free(batch->batches);
}

size_t pair_batch_begin_epoch(PairBatch *batch, const Sparse *ratings, Rng *rng)
{
    size_t rating_count = ratings->start[ratings->row_count], count = 0;
    uint32_t batch_count = (uint32_t)((rating_count + batch->batch_size - 1) / batch->batch_size);
    g_autoptr(Sparse) assignment = sparse_new(ratings->row_count, batch_count, rating_count);
    for (uint32_t user = 0; user < ratings->row_count; user++) {
        bool has_unrated_item = sparse_get_row_length(ratings, user) < ratings->column_count;
        for (size_t offset = ratings->start[user]; has_unrated_item && offset < ratings->start[user + 1];
             offset++) {
            assignment->column[count] = (uint32_t)rng_next_bounded(rng, batch_count);
            assignment->value[count++] = ratings->column[offset];
        }
        assignment->start[user + 1] = count;
    }
    sparse_free(batch->batches);
    batch->batches = sparse_transpose(assignment);
    batch->ratings = ratings;
    batch->loss_scale = (float)batch_count / (float)rating_count;
    return batch_count;
}

void pair_batch_select(PairBatch *batch, size_t index, uint64_t seed)
{
    const Sparse *batches = batch->batches, *ratings = batch->ratings;
    size_t rating_count = sparse_get_row_length(batches, (uint32_t)index),
           group_size = batch->negative_count + 1;
    batch->pair_count = rating_count * group_size;
    batch->users = g_renew(uint32_t, batch->users, batch->pair_count + 1);
    batch->items = g_renew(uint32_t, batch->items, batch->pair_count + 1);
    batch->score_gradients = g_renew(float, batch->score_gradients, batch->pair_count + 1);
#pragma omp parallel for schedule(dynamic)
    for (size_t first = 0; first < rating_count; first += CHUNK_LENGTH) {
        Rng rng = rng_from_seed(seed, first);
        for (size_t n = first; n < MIN(first + CHUNK_LENGTH, rating_count); n++) {
            uint32_t user = batches->column[batches->start[index] + n],
                     *items = batch->items + n * group_size;
            uint32_t unrated_count = ratings->column_count - sparse_get_row_length(ratings, user);
            for (size_t k = 0; k < group_size; k++) {
                batch->users[n * group_size + k] = user;
                items[k] = k == 0 ? (uint32_t)batches->value[batches->start[index] + n]
                                  : sparse_find_absent_column(
                                        ratings, user, (uint32_t)rng_next_bounded(&rng, unrated_count));
            }
        }
    }
}

SIMD_CLONED static void scatter_range(size_t pair_count, const uint32_t *rows, const float *scales,
                                      Embedding source, const uint32_t *source_rows, Embedding target,
                                      uint32_t first_row, uint32_t row_count)
{
    for (size_t first = 0; first < pair_count; first += CHUNK_LENGTH) {
        size_t selected[CHUNK_LENGTH + 1], count = 0; /* selecting first avoids an unpredictable branch */
        for (size_t n = first; n < MIN(first + CHUNK_LENGTH, pair_count); n++) {
            selected[count] = n;
            count += rows[n] - first_row < row_count;
        }
        for (const size_t *pair = selected; pair < selected + count; pair++)
            simd_add_scaled(embedding_get_row(&target, rows[*pair]), scales ? scales[*pair] : 1,
                            embedding_get_row(&source, source_rows ? source_rows[*pair] : (uint32_t)*pair),
                            target.width);
    }
}

/* Each row belongs to one thread, so the order of its sum does not depend on the thread count. */
void pair_batch_scatter(const PairBatch *batch, const uint32_t *rows, const float *scales,
                        const Embedding *source, const uint32_t *source_rows, const Embedding *target)
{
#pragma omp parallel
    {
        uint32_t row_count = target->row_count / (uint32_t)omp_get_num_threads() + 1;
        scatter_range(batch->pair_count, rows, scales, *source, source_rows, *target,
                      row_count * (uint32_t)omp_get_thread_num(), row_count);
    }
}

SIMD_CLONED static double add_row_penalties(const uint32_t *counts, float scale, Embedding values,
                                            Embedding gradient)
{
    double penalty = 0;
    for (uint32_t row = 0; row < values.row_count; row++) {
        if (counts[row] == 0)
            continue;
        const SimdVector *vector = embedding_get_row(&values, row);
        penalty += scale * (float)counts[row] / 2 * simd_compute_dot(vector, vector, values.width);
        simd_add_scaled(embedding_get_row(&gradient, row), scale * (float)counts[row], vector, values.width);
    }
    return penalty;
}

double pair_batch_add_penalty(const PairBatch *batch, const uint32_t *rows, double l2,
                              const Parameter *vectors)
{
    g_autofree uint32_t *counts = g_new0(uint32_t, vectors->value.row_count);
    for (size_t n = 0; n < batch->pair_count; n++)
        counts[rows[n]]++;
    return add_row_penalties(counts, (float)l2 * batch->loss_scale, vectors->value, vectors->gradient);
}

SIMD_CLONED static void compute_dots(const uint32_t *user_rows, const uint32_t *item_rows, size_t count,
                                     Embedding users, Embedding items, float *scores)
{
    for (size_t n = 0; n < count; n++)
        scores[n] = simd_compute_dot(embedding_get_row(&users, user_rows[n]),
                                     embedding_get_row(&items, item_rows[n]), users.width);
}

void pair_batch_compute_dots(const PairBatch *batch, size_t first, size_t count, const Embedding *users,
                             const Embedding *items, float *scores)
{
    compute_dots(batch->users + first, batch->items + first, count, *users, *items, scores);
}

double compute_logistic_loss(float *margins, size_t count)
{
    /* Each factor is at most 2, so one logarithm serves many. */
    double loss = 0, product = 1;
    for (size_t n = 0; n < count; n++) {
        float odds = expf(-fabsf(margins[n]));
        loss += (fabsf(margins[n]) - margins[n]) / 2;
        product *= 1 + (double)odds;
        margins[n] = -(margins[n] > 0 ? odds : 1) / (1 + odds);
        if (n % 512 == 511) {
            loss += log(product);
            product = 1;
        }
    }
    return loss + log(product);
}
