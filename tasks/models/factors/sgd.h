/* sgd.h: the update step shared by the models that use stochastic gradient descent. */
#pragma once

#include "tasks/models/factors/factors.h"

typedef struct {
    float rate;
    float decay; /* weight decay factor per step: 1 - rate * l2 */
} SgdStep;

static inline SgdStep sgd_step_from_settings(const Settings *settings)
{
    double rate = settings_get_double(settings, "rate");
    return (SgdStep){(float)rate, (float)(1 - rate * settings_get_double(settings, "l2"))};
}

/* Updates the biases `user` and `item` toward `residual`, and returns the learning rate times the error. */
SIMD_INLINE float sgd_update_biases(SgdStep sgd, double *user, double *item, double residual)
{
    float step = sgd.rate * (float)(residual - *user - *item);
    *user = sgd.decay * *user + step;
    *item = sgd.decay * *item + step;
    return step;
}
