/* An autoencoder's time is proportional to the number of items, most of which may be too rare to learn from.
 */
#include "tasks/models/neural/autoencoder.h"

#include <math.h>

static Sparse *select_frequent_rows(const Sparse *by_item, uint32_t min_length)
{
    Sparse *frequent = sparse_copy(by_item);
    size_t count = 0;
    frequent->row_count = 0;
    for (uint32_t item = 0; item < by_item->row_count; item++) {
        if (sparse_get_row_length(by_item, item) < min_length)
            continue;
        for (size_t offset = by_item->start[item]; offset < by_item->start[item + 1]; offset++, count++) {
            frequent->column[count] = by_item->column[offset];
            frequent->value[count] = by_item->value[offset];
        }
        frequent->start[++frequent->row_count] = count;
    }
    return frequent;
}

/* A rare item gets the mean vector of the rarest items in the network, and their mean logit for each rating.
 */
static void expand_model(const Factors *reduced, uint32_t min_length, Factors *model)
{
    const Sparse *frequent = reduced->base.training->by_item, *by_item = model->base.training->by_item;
    uint32_t shortest_length = UINT32_MAX, rarest_count = 0;
    for (uint32_t item = 0; item < frequent->row_count; item++)
        shortest_length = MIN(shortest_length, sparse_get_row_length(frequent, item));
    g_auto(Embedding) vector_sum = embedding_new(1, model->item.factor_count);
    double bias_sum = 0;
    for (uint32_t item = 0; item < frequent->row_count; item++) {
        if (sparse_get_row_length(frequent, item) / 2 >= shortest_length)
            continue;
        simd_add_scaled(vector_sum.data, 1, embedding_get_row(&reduced->item, item), vector_sum.width);
        bias_sum += reduced->biases.item[item] - log(sparse_get_row_length(frequent, item));
        rarest_count++;
    }
    for (uint32_t item = 0, index = 0; item < by_item->row_count; item++) {
        uint32_t length = sparse_get_row_length(by_item, item);
        if (length >= min_length) {
            simd_add_scaled(embedding_get_row(&model->item, item), 1,
                            embedding_get_row(&reduced->item, index), vector_sum.width);
            model->biases.item[item] = reduced->biases.item[index++];
        } else {
            simd_add_scaled(embedding_get_row(&model->item, item), 1 / (float)rarest_count, vector_sum.data,
                            vector_sum.width);
            model->biases.item[item] = bias_sum / rarest_count + log(MAX(length, 0.5));
        }
    }
    embedding_copy(&model->user, &reduced->user);
    model->base.cold_start_description = reduced->base.cold_start_description;
}

FittedModel *autoencoder_fit(NetworkConstructor *create_network, const TrainingSet *training,
                             const Settings *settings, GError **err)
{
    uint32_t min_length = (uint32_t)settings_get_int(settings, "min_raters");
    g_autoptr(Sparse) by_item = select_frequent_rows(training->by_item, min_length);
    if (by_item->row_count < 2 || by_item->row_count == training->item_count)
        return network_fit(create_network(training, settings, err), training, settings, err);
    g_autoptr(Sparse) by_user = sparse_transpose(by_item);
    TrainingSet frequent = *training;
    frequent.item_count = by_item->row_count;
    frequent.by_item = by_item;
    frequent.by_user = by_user;
    g_autoptr(FittedModel) fitted =
        network_fit(create_network(&frequent, settings, err), &frequent, settings, err);
    const Factors *reduced = (const Factors *)fitted;
    Factors *model = reduced ? factors_new(training, reduced->item.factor_count, false, err) : NULL;
    if (!model)
        return NULL;
    expand_model(reduced, min_length, model);
    return &model->base;
}
