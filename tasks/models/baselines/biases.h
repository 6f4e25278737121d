/* biases.h: a rating as the mean plus a bias of the user and one of the item (Koren, 2010). */
#pragma once

#include "tasks/models/model.h"

typedef struct {
    const TrainingSet *training;
    double mean;
    double *user, *item;
} Biases;

extern const ParamSpec biases_params[];

/* Every bias 0. */
Biases biases_new(const TrainingSet *training, double mean);
/* By alternating least squares, with the settings of `biases_params`. */
Biases biases_fit(const TrainingSet *training, const Settings *settings);
void biases_clear(Biases *biases);

#define BIASES_COLD_START_DESCRIPTION "the mean rating plus any bias that is known"
#define ITEM_BIAS_COLD_START_DESCRIPTION "the item's bias, or 0"

/* A cold user or item has bias 0. */
static inline double biases_predict_rating(const Biases *biases, uint32_t user, uint32_t item)
{
    return biases->mean + (user < biases->training->user_count ? biases->user[user] : 0) +
           (item < biases->training->item_count ? biases->item[item] : 0);
}
