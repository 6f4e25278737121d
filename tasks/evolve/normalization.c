#include "tasks/evolve/normalization.h"

#include "support/rng.h"

#include <lapacke.h>
#include <math.h>
#include <string.h>

ObjectiveScale objective_scale_from_population(const Population *population, const uint32_t *members,
                                               size_t count)
{
    ObjectiveScale scale = {.objective_count = population->objective_count};
    double worst[MAX_OBJECTIVES];
    population_compute_range(population, members, count, scale.ideal, worst);
    for (size_t k = 0; k < scale.objective_count; k++)
        scale.span[k] = scale.ideal[k] > worst[k] ? scale.ideal[k] - worst[k] : 1;
    return scale;
}

void objective_scale_normalize_point(const ObjectiveScale *scale, const double *values, double *point)
{
    for (size_t k = 0; k < scale->objective_count; k++)
        point[k] = (scale->ideal[k] - values[k]) / scale->span[k];
}

double *objective_scale_normalize_points(const ObjectiveScale *scale, const Population *population,
                                         const uint32_t *members, size_t count)
{
    double *points = g_new0(double, count * scale->objective_count);
    for (size_t i = 0; i < count; i++)
        objective_scale_normalize_point(scale, population_get_values(population, members ? members[i] : i),
                                        points + i * scale->objective_count);
    return points;
}

bool objective_scale_fit_hyperplane(ObjectiveScale *scale, const double *extreme_points)
{
    lapack_int dimension_count = (lapack_int)scale->objective_count, pivots[MAX_OBJECTIVES];
    double points[MAX_OBJECTIVES * MAX_OBJECTIVES], normal[MAX_OBJECTIVES];
    for (lapack_int k = 0; k < dimension_count; k++) {
        objective_scale_normalize_point(scale, extreme_points + k * dimension_count,
                                        points + k * dimension_count);
        normal[k] = 1;
    }
    if (LAPACKE_dgesv(LAPACK_ROW_MAJOR, dimension_count, 1, points, dimension_count, pivots, normal, 1) != 0)
        return false;
    for (lapack_int k = 0; k < dimension_count; k++)
        if (!(normal[k] > 1e-6 && normal[k] < 1e6))
            return false;
    for (lapack_int k = 0; k < dimension_count; k++)
        scale->span[k] /= normal[k];
    return true;
}

double compute_squared_distance(const double *a, const double *b, size_t dimension_count)
{
    double sum = 0;
    for (size_t k = 0; k < dimension_count; k++)
        sum += (a[k] - b[k]) * (a[k] - b[k]);
    return sum;
}

double compute_squared_line_distance(const double *point, const double *direction, size_t dimension_count)
{
    double projection = 0, length = 0, square = 0;
    for (size_t k = 0; k < dimension_count; k++) {
        projection += point[k] * direction[k];
        length += direction[k] * direction[k];
        square += point[k] * point[k];
    }
    return square - projection * projection / length;
}

static size_t count_lattice_points(size_t steps, size_t objective_count)
{
    size_t size = 1;
    for (size_t k = 1; k < objective_count; k++)
        size = size * (steps + k) / k;
    return size;
}

/* Appends each partition of `remaining_steps` out of `steps` among the axes from `axis` on (Das and Dennis,
 * 1998). */
static void append_lattice_points(GArray *out, double *components, size_t axis, size_t objective_count,
                                  size_t remaining_steps, size_t steps)
{
    bool is_last_axis = axis + 1 == objective_count;
    for (size_t axis_steps = is_last_axis ? remaining_steps : 0; axis_steps <= remaining_steps;
         axis_steps++) {
        components[axis] = (double)axis_steps / (double)steps;
        if (is_last_axis)
            g_array_append_vals(out, components, (guint)objective_count);
        else
            append_lattice_points(out, components, axis + 1, objective_count, remaining_steps - axis_steps,
                                  steps);
    }
}

/* Adds directions by farthest-point sampling from a fixed random sample of the simplex. */
static void append_farthest_samples(GArray *out, size_t count, size_t objective_count)
{
    size_t sample_count = 4 * count + 1000;
    g_autofree double *sample = g_new0(double, sample_count *objective_count);
    g_autofree double *distances = g_new0(double, sample_count);
    Rng rng = rng_from_seed(0, 0);
    for (size_t i = 0; i < sample_count; i++) {
        double *components = sample + i * objective_count, sum = 0;
        for (size_t k = 0; k < objective_count; k++)
            sum += components[k] = -log1p(-rng_next_uniform(&rng));
        for (size_t k = 0; k < objective_count; k++)
            components[k] /= sum;
        distances[i] = INFINITY;
    }
    for (size_t offset = 0; out->len < count * objective_count; offset += objective_count) {
        size_t farthest = 0;
        for (size_t i = 0; i < sample_count; i++) {
            distances[i] =
                fmin(distances[i], compute_squared_distance(sample + i * objective_count,
                                                            (double *)out->data + offset, objective_count));
            farthest = distances[i] > distances[farthest] ? i : farthest;
        }
        if (offset + objective_count == out->len)
            g_array_append_vals(out, sample + farthest * objective_count, (guint)objective_count);
    }
}

double *generate_reference_directions(size_t count, size_t objective_count)
{
    size_t steps = 1;
    while (count_lattice_points(steps + 1, objective_count) <= count)
        steps++;
    GArray *out = g_array_new(FALSE, FALSE, sizeof(double));
    double components[MAX_OBJECTIVES];
    append_lattice_points(out, components, 0, objective_count, steps, steps);
    append_farthest_samples(out, count, objective_count);
    return (double *)g_array_free(out, FALSE);
}
