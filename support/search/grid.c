/* Every combination of the listed values and of evenly spaced steps along each range. */
#include "support/search/study.h"

#include <math.h>

enum { DEFAULT_STEP_COUNT = 4, MAX_ENUMERATED_INTEGERS = 16 };

static size_t count_steps(const StudyOptions *options, const Dimension *dimension)
{
    double value_count = dimension_count_values(dimension);
    if (dimension->values ||
        (options->step_count == 0 && !dimension->is_logarithmic && value_count <= MAX_ENUMERATED_INTEGERS))
        return (size_t)value_count;
    return (size_t)fmin(value_count, options->step_count ? (double)options->step_count : DEFAULT_STEP_COUNT);
}

static double count_points(const StudyOptions *options)
{
    double count = 1;
    for (size_t d = 0; d < options->dimension_count; d++)
        count *= (double)count_steps(options, &options->dimensions[d]);
    return count;
}

/* On a logarithmic scale several steps can round to one small integer, so step n is at least low + n. */
static double compute_step_coordinate(const Dimension *dimension, double step, double step_count)
{
    if (dimension->values)
        return (step + 0.5) / step_count;
    double coordinate = dimension_interpolate_bounds(dimension, step / (step_count - 1));
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return dimension->is_integer
               ? fmax(coordinate, dimension_find_coordinate(
                                      dimension, g_ascii_dtostr(text, sizeof text, dimension->low + step)))
               : coordinate;
}

static void propose_point(const Study *study, Rng *rng G_GNUC_UNUSED, double *point)
{
    size_t number = study->trial_count;
    for (size_t d = study->options.dimension_count; d-- > 0;) {
        const Dimension *dimension = &study->options.dimensions[d];
        size_t step_count = count_steps(&study->options, dimension);
        point[d] = compute_step_coordinate(dimension, (double)(number % step_count), (double)step_count);
        number /= step_count;
    }
}

const Sampler sampler_grid = {.name = "grid", .count_points = count_points, .propose_point = propose_point};
