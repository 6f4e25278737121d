#include "tasks/evolve/test_problems.h"

#include <math.h>

/* The first `objective_count - 1` variables set the position along the front, and the remaining
 * `distance_variable_count` set the distance from it. */
typedef struct {
    Variant variant;
    size_t distance_variable_count;
    void (*compute_costs)(const double *x, size_t objective_count, size_t distance_variable_count, double *f);
    double (*decode_gene)(const void *data, size_t variable, double gene);
} TestProblem;

static double compute_mean(const double *x, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += x[i];
    return sum / (double)count;
}

static void evaluate_zdt1(const double *x, size_t objective_count G_GNUC_UNUSED,
                          size_t distance_variable_count, double *f)
{
    double g = 1 + 9 * compute_mean(x + 1, distance_variable_count);
    f[0] = x[0];
    f[1] = g - sqrt(x[0] * g);
}

static void evaluate_zdt2(const double *x, size_t objective_count G_GNUC_UNUSED,
                          size_t distance_variable_count, double *f)
{
    double g = 1 + 9 * compute_mean(x + 1, distance_variable_count);
    f[0] = x[0];
    f[1] = g - x[0] * x[0] / g;
}

static void evaluate_zdt3(const double *x, size_t objective_count, size_t distance_variable_count, double *f)
{
    evaluate_zdt1(x, objective_count, distance_variable_count, f);
    f[1] -= x[0] * sin(10 * G_PI * x[0]);
}

static double decode_zdt4_gene(const void *data G_GNUC_UNUSED, size_t variable, double gene)
{
    return variable == 0 ? gene : 10 * gene - 5;
}

static void evaluate_zdt4(const double *x, size_t objective_count G_GNUC_UNUSED,
                          size_t distance_variable_count, double *f)
{
    double g = 1;
    for (size_t i = 1; i <= distance_variable_count; i++) {
        double value = decode_zdt4_gene(NULL, i, x[i]);
        g += 10 + value * value - 10 * cos(4 * G_PI * value);
    }
    f[0] = x[0];
    f[1] = g - sqrt(x[0] * g);
}

static void evaluate_zdt6(const double *x, size_t objective_count G_GNUC_UNUSED,
                          size_t distance_variable_count, double *f)
{
    double g = 1 + 9 * pow(compute_mean(x + 1, distance_variable_count), 0.25);
    f[0] = 1 - exp(-4 * x[0]) * pow(sin(6 * G_PI * x[0]), 6);
    f[1] = g - f[0] * f[0] / g;
}

/* Returns 1 at the centre. `is_multimodal` adds many local optima. */
static double compute_dtlz_distance(const double *x, size_t count, bool is_multimodal)
{
    double g = 0;
    for (size_t i = 0; i < count; i++) {
        double offset = x[i] - 0.5;
        g += is_multimodal ? 100 * (1 + offset * offset - cos(20 * G_PI * offset)) : offset * offset;
    }
    return 1 + g;
}

static void evaluate_dtlz1(const double *x, size_t objective_count, size_t distance_variable_count, double *f)
{
    f[0] = compute_dtlz_distance(x + objective_count - 1, distance_variable_count, true) / 2;
    for (size_t i = 0; i + 1 < objective_count; i++) {
        f[objective_count - 1 - i] = f[0] * (1 - x[i]);
        f[0] *= x[i];
    }
}

static void map_to_sphere(const double *x, size_t objective_count, double radius, double bias, double *f)
{
    f[0] = radius;
    for (size_t i = 0; i + 1 < objective_count; i++) {
        double angle = pow(x[i], bias) * G_PI_2;
        f[objective_count - 1 - i] = f[0] * sin(angle);
        f[0] *= cos(angle);
    }
}

static void evaluate_dtlz2(const double *x, size_t objective_count, size_t distance_variable_count, double *f)
{
    map_to_sphere(x, objective_count,
                  compute_dtlz_distance(x + objective_count - 1, distance_variable_count, false), 1, f);
}

static void evaluate_dtlz3(const double *x, size_t objective_count, size_t distance_variable_count, double *f)
{
    map_to_sphere(x, objective_count,
                  compute_dtlz_distance(x + objective_count - 1, distance_variable_count, true), 1, f);
}

static void evaluate_dtlz4(const double *x, size_t objective_count, size_t distance_variable_count, double *f)
{
    map_to_sphere(x, objective_count,
                  compute_dtlz_distance(x + objective_count - 1, distance_variable_count, false), 100, f);
}

static const ParamSpec dtlz_params[] = {
    {.name = "dimensions",
     .type = PARAM_INT,
     .default_value = "3",
     .min = 2,
     .max = MAX_OBJECTIVES,
     .help = "number of objectives"},
    {0},
};

#define PROBLEM(name, function, help, params, ...) \
    (const Variant *)&(const TestProblem) \
    { \
        {name, help, params}, .compute_costs = function, __VA_ARGS__ \
    }

const Variant *const test_problems[] = {
    PROBLEM("zdt1", evaluate_zdt1, "a convex front", NULL, .distance_variable_count = 29),
    PROBLEM("zdt2", evaluate_zdt2, "a concave front", NULL, .distance_variable_count = 29),
    PROBLEM("zdt3", evaluate_zdt3, "a front in five disconnected segments", NULL,
            .distance_variable_count = 29),
    PROBLEM("zdt4", evaluate_zdt4, "many local fronts", NULL, .distance_variable_count = 9,
            .decode_gene = decode_zdt4_gene),
    PROBLEM("zdt6", evaluate_zdt6, "few solutions near the front", NULL, .distance_variable_count = 9),
    PROBLEM("dtlz1", evaluate_dtlz1, "a plane, with many local fronts", dtlz_params,
            .distance_variable_count = 5),
    PROBLEM("dtlz2", evaluate_dtlz2, "a sphere", dtlz_params, .distance_variable_count = 10),
    PROBLEM("dtlz3", evaluate_dtlz3, "a sphere, with many local fronts", dtlz_params,
            .distance_variable_count = 10),
    PROBLEM("dtlz4", evaluate_dtlz4, "a sphere, with most solutions at its edges", dtlz_params,
            .distance_variable_count = 10),
    NULL,
};

static bool evaluate_batch(void *data, const Population *batch, GError **err G_GNUC_UNUSED)
{
    const TestProblem *problem = data;
    for (size_t member = 0; member < batch->count; member++) {
        double *values = population_get_values(batch, member);
        problem->compute_costs(population_get_genes(batch, member), batch->objective_count,
                               problem->distance_variable_count, values);
        for (size_t k = 0; k < batch->objective_count; k++)
            values[k] = 0 - values[k];
    }
    return true;
}

NamedProblem test_problem_create(const Settings *settings)
{
    const TestProblem *problem = settings_get_variant(settings, "problem");
    size_t objective_count = problem->variant.params ? (size_t)settings_get_int(settings, "dimensions") : 2;
    return (NamedProblem){
        {objective_count - 1 + problem->distance_variable_count, objective_count,
         .evaluate_batch = evaluate_batch, .data = (void *)problem},
        .objective_names = {"f1", "f2", "f3", "f4", "f5"},
        .is_negated = {true, true, true, true, true},
        .decode_gene = problem->decode_gene,
    };
}
