#include "tasks/models/neural/layer.h"

#include "tasks/numeric/dense.h"

#include <math.h>

static DenseView get_view(const Embedding *matrix, bool is_transposed)
{
    return (DenseView){(float *)matrix->data, matrix->row_count, matrix->factor_count,
                       matrix->width * SIMD_LANE_COUNT, is_transposed};
}

Layer layer_new(Optimizer *optimizer, size_t input_count, size_t output_count, bool has_bias)
{
    Layer layer = {.weights = optimizer_add_parameter(optimizer, (uint32_t)output_count, input_count,
                                                      sqrt(2 / (double)(input_count + output_count)))};
    layer.bias = has_bias ? optimizer_add_parameter(optimizer, 1, output_count, 0) : NULL;
    return layer;
}

SIMD_CLONED static void fill_rows(const Embedding *matrix, const SimdVector *values)
{
    SimdVector *next = matrix->data;
    for (size_t row = 0, row_count = matrix->row_count, width = matrix->width; row < row_count; row++)
        for (size_t k = 0; k < width; k++)
            *next++ = values[k];
}

void layer_forward(Layer layer, const Embedding *input, Embedding *output)
{
    output->row_count = input->row_count;
    if (layer.bias)
        fill_rows(output, layer.bias->value.data);
    dense_multiply(get_view(input, false), get_view(&layer.weights->value, true), layer.bias != NULL,
                   get_view(output, false));
}

SIMD_CLONED static void add_rows(const Embedding *matrix, SimdVector *sum)
{
    SimdSum rows = {.target = sum, .width = matrix->width};
    for (uint32_t row = 0; row < matrix->row_count; row++)
        simd_sum_add_row(&rows, 1, embedding_get_row(matrix, row));
    simd_sum_flush(&rows);
}

void layer_add_rows(const Embedding *matrix, SimdVector *sum)
{
    add_rows(matrix, sum);
}

void layer_backward(Layer layer, const Embedding *input, const Embedding *output_gradient,
                    Embedding *input_gradient)
{
    input_gradient->row_count = input->row_count;
    if (layer.bias)
        add_rows(output_gradient, layer.bias->gradient.data);
    dense_multiply(get_view(output_gradient, true), get_view(input, false), true,
                   get_view(&layer.weights->gradient, false));
    dense_multiply(get_view(output_gradient, false), get_view(&layer.weights->value, false), false,
                   get_view(input_gradient, false));
}
