#include "tasks/models/neural/optimizer.h"

#include "tasks/numeric/dense.h"

#include <math.h>

#define MEAN_DECAY 0.9F
#define MEAN_SQUARE_DECAY 0.999F

Parameter *optimizer_add_parameter(Optimizer *optimizer, uint32_t row_count, size_t column_count,
                                   double deviation)
{
    g_assert(optimizer->parameter_count < MAX_PARAMETER_COUNT);
    Parameter *parameter = &optimizer->parameters[optimizer->parameter_count++];
    *parameter = (Parameter){embedding_new(row_count, column_count), embedding_new(row_count, column_count),
                             embedding_new(row_count, column_count), embedding_new(row_count, column_count),
                             deviation > 0};
    if (deviation > 0)
        embedding_fill_from_stream(&parameter->value, optimizer->seed,
                                   STREAM_PARAMETERS + optimizer->parameter_count, rng_next_normal,
                                   deviation);
    return parameter;
}

typedef struct {
    float rate, epsilon, shrinkage;
} AdamStep;

SIMD_CLONED static void update_values(const Parameter *parameter, size_t first, size_t end, AdamStep step)
{
    /* Keeps the averages of a gradient that stays 0 from becoming subnormal, which is slow. */
    const float guard = 1e-25F;
    float *restrict values = (float *)parameter->value.data, *restrict gradients =
                                                                 (float *)parameter->gradient.data;
    float *restrict means = (float *)parameter->mean.data, *restrict mean_squares =
                                                               (float *)parameter->mean_square.data;
#pragma omp simd
    for (size_t n = first; n < end; n++) {
        float gradient = gradients[n];
        means[n] = (MEAN_DECAY * means[n] + (1 - MEAN_DECAY) * gradient + guard) - guard;
        mean_squares[n] =
            MEAN_SQUARE_DECAY * mean_squares[n] + (1 - MEAN_SQUARE_DECAY) * gradient * gradient + guard;
        values[n] =
            step.shrinkage * values[n] - step.rate * means[n] / (sqrtf(mean_squares[n]) + step.epsilon);
        gradients[n] = 0;
    }
}

void optimizer_apply_step(Optimizer *optimizer, double rate, double weight_decay)
{
    enum { CHUNK_LENGTH = 1 << 14 };
    double step_count = (double)++optimizer->step_count,
           correction = sqrt(1 - pow(MEAN_SQUARE_DECAY, step_count));
#pragma omp parallel
    for (const Parameter *parameter = optimizer->parameters;
         parameter < optimizer->parameters + optimizer->parameter_count; parameter++) {
        AdamStep step = {(float)(rate * correction / (1 - pow(MEAN_DECAY, step_count))),
                         (float)(1e-8 * correction),
                         parameter->has_weight_decay ? (float)(1 - rate * weight_decay) : 1};
        size_t count = embedding_get_size(&parameter->value) / sizeof(float);
#pragma omp for schedule(static) nowait
        for (size_t first = 0; first < count; first += CHUNK_LENGTH)
            update_values(parameter, first, MIN(first + CHUNK_LENGTH, count), step);
    }
}

void optimizer_clear(Optimizer *optimizer)
{
    while (optimizer->parameter_count > 0) {
        Parameter *parameter = &optimizer->parameters[--optimizer->parameter_count];
        embedding_clear(&parameter->value);
        embedding_clear(&parameter->gradient);
        embedding_clear(&parameter->mean);
        embedding_clear(&parameter->mean_square);
    }
}

bool optimizer_check_memory(double value_count, double activation_count, GError **err)
{
    enum { COPY_COUNT = 6 }; /* a Parameter's four, the best epoch's, and the fitted model's */
    return dense_check_memory((COPY_COUNT * value_count + activation_count) * sizeof(float),
                              "a network of this size", err);
}
