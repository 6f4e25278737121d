#include "support/search/pareto.h"
#include "support/search/portable_math.h"
#include "support/search/study.h"
#include "tests/support/test.h"

enum { SEED_COUNT = 10 };

typedef void ObjectiveFunction(const double *point, double *values);

static void free_dimensions(void *dimensions)
{
    for (size_t d = 0; d < MAX_DIMENSIONS; d++)
        dimension_clear((Dimension *)dimensions + d);
    g_free(dimensions);
}

/* `space` has the dimensions, separated by spaces. */
static Study *create_study(const Sampler *sampler, const char *space, size_t objective_count, uint64_t seed)
{
    g_auto(GStrv) texts = g_strsplit(space, " ", -1);
    Dimension *dimensions = register_cleanup(g_new0(Dimension, MAX_DIMENSIONS), free_dimensions);
    for (size_t d = 0; texts[d]; d++)
        CHECK_THAT(dimension_parse(&dimensions[d], texts[d], NULL), "%s", texts[d]);
    StudyOptions options = {.sampler = sampler,
                            .dimensions = dimensions,
                            .dimension_count = g_strv_length(texts),
                            .objective_count = objective_count,
                            .seed = seed};
    return register_cleanup(study_new(&options), (GDestroyNotify)study_free);
}

static const Population *run_study(Study *study, size_t trial_count, ObjectiveFunction *evaluate)
{
    Population *trials = register_cleanup(population_new(trial_count, 0, study->options.objective_count),
                                          (GDestroyNotify)population_free);
    for (; trials->count < trial_count; trials->count++) {
        evaluate(study_propose_trial(study), population_get_values(trials, trials->count));
        study_report_trial(study, population_get_values(trials, trials->count));
    }
    return trials;
}

static const char *format_trials(const Study *study, size_t first, size_t end)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t trial = first; trial < end; trial++) {
        for (size_t d = 0; d < study->options.dimension_count; d++) {
            g_autofree char *value =
                dimension_format_value(&study->options.dimensions[d], study_get_point(study, trial)[d]);
            g_string_append_printf(text, "%s%s", d ? "," : trial > first ? " " : "", value);
        }
    }
    return test_format_string("%s", text->str);
}

/* A distance in two dimensions, and a penalty outside the middle of the third. */
static void evaluate_distance(const double *point, double *values)
{
    double x = point[0] - 0.3, y = point[1] - 0.8;
    values[0] = -sqrt(x * x + y * y) - (fabs(point[2] - 0.5) < 0.1 ? 0 : 0.2);
}

static void evaluate_distance_or_fail(const double *point, double *values)
{
    evaluate_distance(point, values);
    values[0] = point[0] > 0.4 ? NAN : values[0];
}

/* ZDT1 (Zitzler, Deb and Thiele, 2000) with five variables, negated. */
static void evaluate_zdt1(const double *point, double *values)
{
    double distance = 1 + 9 * (point[1] + point[2] + point[3] + point[4]) / 4;
    values[0] = -point[0];
    values[1] = -distance * (1 - sqrt(point[0] / distance));
}

static double compute_mean_loss(const Sampler *sampler, ObjectiveFunction *evaluate)
{
    double sum = 0;
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        const Population *trials = run_study(create_study(sampler, "0..1 0..1 a|b|c", 1, seed), 60, evaluate);
        double best = -INFINITY;
        for (size_t i = 0; i < trials->count; i++)
            best = fmax(best, trials->values[i]);
        sum -= best;
    }
    return sum / SEED_COUNT;
}

TEST(tpe_reaches_a_lower_loss_than_random_search)
{
    ObjectiveFunction *const functions[] = {evaluate_distance, evaluate_distance_or_fail};
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        double tpe = compute_mean_loss(&sampler_tpe, functions[i]),
               random = compute_mean_loss(&sampler_random, functions[i]);
        CHECK_THAT(tpe < 0.25 * random, "tpe reached %g, and random search %g", tpe, random);
    }
}

static double compute_mean_hypervolume(const Sampler *sampler)
{
    double sum = 0;
    for (uint64_t seed = 0; seed < 4; seed++)
        sum += pareto_compute_hypervolume(
            run_study(create_study(sampler, "0..1 0..1 0..1 0..1 0..1", 2, seed), 200, evaluate_zdt1),
            (const double[]){-1, -2});
    return sum / 4;
}

TEST(nsga2_and_tpe_find_a_better_front_than_random_search)
{
    double random = compute_mean_hypervolume(&sampler_random),
           nsga2 = compute_mean_hypervolume(&sampler_nsga2), tpe = compute_mean_hypervolume(&sampler_tpe);
    CHECK_THAT(nsga2 > 2 * random && tpe > 2 * random, "hypervolumes: random %g, nsga2 %g, tpe %g", random,
               nsga2, tpe);
}

/* A change here reruns every user's searches, and a difference between machines splits a shared cache. */
TEST(a_seed_gives_the_same_trials_on_every_machine)
{
    Study *tpe = create_study(&sampler_tpe, "1e-5..1e-1:log 2..200:log a|b|c", 1, 1);
    run_study(tpe, 600, evaluate_distance);
    CHECK_STR(format_trials(tpe, 598, 600), "0.000158166,75,b 0.000157936,76,b");
    CHECK_INT(tpe->pool->count, 512);
    Study *nsga2 = create_study(&sampler_nsga2, "0..1 0..1 0..1 1..9 a|b", 2, 1);
    run_study(nsga2, 100, evaluate_zdt1);
    CHECK_STR(format_trials(nsga2, 99, 100), "0.117848,0.0509706,0.041065,2,a");
}

TEST(no_point_is_repeated_until_all_have_been_tried)
{
    const Sampler *const samplers[] = {&sampler_tpe, &sampler_random, &sampler_nsga2, &sampler_grid};
    for (size_t i = 0; i < G_N_ELEMENTS(samplers); i++) {
        Study *study = create_study(samplers[i], "1..5 -1..1 a|b|c", 1, 7);
        run_study(study, 45, evaluate_distance);
        CHECK_INT(g_hash_table_size(study->point_set), 45);
        run_study(study, 5, evaluate_distance);
        CHECK_INT(g_hash_table_size(study->point_set), 45);
    }
}

TEST(a_grid_includes_both_bounds_of_each_range)
{
    static const char *const cases[][2] = {
        {"2..7", "2 3 4 5 6 7"},         {"0..300", "0 100 200 300"},
        {"0.1..0.4", "0.1 0.2 0.3 0.4"}, {"1e-4..1e-1:log", "0.0001 0.001 0.01 0.1"},
        {"1..4:log", "1 2 3 4"},         {"../a|../b 1..2", "../a,1 ../a,2 ../b,1 ../b,2"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Study *study = create_study(&sampler_grid, cases[i][0], 1, 1);
        while ((double)study->trial_count < sampler_grid.count_points(&study->options))
            study_propose_trial(study);
        CHECK_STR(format_trials(study, 0, study->trial_count), cases[i][1]);
    }
}

TEST(the_bounds_of_an_integer_range_are_as_likely_as_the_other_values)
{
    const Dimension *dimension = create_study(&sampler_random, "-1..2", 1, 1)->options.dimensions;
    int counts[4] = {0};
    for (int i = 0; i < 400; i++) {
        g_autofree char *text = dimension_format_value(dimension, (i + 0.5) / 400);
        counts[g_ascii_strtoll(text, NULL, 10) + 1]++;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        CHECK_INT(counts[i], 100);
}

TEST(a_narrow_range_gets_enough_digits_and_stays_within_its_bounds)
{
    const Dimension *dimension =
        create_study(&sampler_random, "1000.00001..1000.00003", 1, 1)->options.dimensions;
    CHECK_STR(register_cleanup(dimension_format_value(dimension, 0), g_free), "1000.00001");
    CHECK_STR(register_cleanup(dimension_format_value(dimension, 0.25), g_free), "1000.000015");
}

TEST(an_invalid_dimension_is_rejected_with_its_cause)
{
    static const char *const cases[][2] = {
        {"", "no values"},
        {"1..", "is not a number"},
        {"1..5:lin", "'5:lin' is not a number"},
        {"nan..1", "not a number"},
        {"0..inf", "not a number"},
        {"3..3", "from low to high"},
        {"0..9:log", "above 0"},
        {"a|b|a", "'a' is listed twice"},
        {"0...5", "three dots"},
        {"1..99999999999999", "integers"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Dimension dimension = {0};
        g_autoptr(GError) error = NULL;
        CHECK_THAT(!dimension_parse(&dimension, cases[i][0], &error), "%s", cases[i][0]);
        dimension_clear(&dimension);
        CHECK_CONTAINS(error->message, cases[i][1]);
    }
}

TEST(portable_functions_agree_with_libm)
{
    for (int i = -400; i <= 400; i++) {
        double x = i * 0.0731;
        CHECK_NEAR(portable_exp(x) / exp(x), 1, 1e-14);
        CHECK_NEAR(portable_log(exp(x)), x, 1e-14);
        CHECK_NEAR(portable_pow(fabs(x), 2.5), pow(fabs(x), 2.5), 1e-10);
    }
}
