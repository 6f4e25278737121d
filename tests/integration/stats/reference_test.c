/* ci and compare against SciPy and statsmodels. */
#include "tests/support/test_project.h"

static json_t *load_reference_cases(const char *name)
{
    json_t *document = json_load_file(get_shared_path("reference/stats/cases.json"), 0, NULL);
    json_t *cases = json_object_get(register_cleanup(document, (GDestroyNotify)json_decref), name);
    CHECK(json_array_size(cases) > 0);
    return cases;
}

static double get_number(const json_t *object, const char *key)
{
    CHECK(json_is_number(json_object_get(object, key)));
    return json_number_value(json_object_get(object, key));
}

/* Runs a task on the case's lists of numbers, and returns the project. */
static TestProject *run_task_on_case(const json_t *reference_case, const char *task)
{
    json_auto_t *pair =
        json_pack("[O*O*]", json_object_get(reference_case, "x"), json_object_get(reference_case, "y"));
    const json_t *groups =
        json_object_get(reference_case, json_object_get(reference_case, "groups") ? "groups" : "treatments");
    groups = groups ? groups : pair;
    g_autoptr(GString) text = g_string_new("system,loss\n");
    for (size_t g = 0; g < json_array_size(groups); g++)
        for (size_t i = 0; i < json_array_size(json_array_get(groups, g)); i++)
            g_string_append_printf(text, "s%zu,%.17g\n", g,
                                   json_number_value(json_array_get(json_array_get(groups, g), i)));
    TestProject *project = test_project_new();
    write_project_file(project, "in.csv", text->str);
    run_shell_checked(project, "xpflow-task %s per_user=in.csv -o .", task);
    return project;
}

/* `names` has our column, then the reference's, and so on. */
static void check_row(const Csv *csv, size_t row, const json_t *expected, const char *names, double tolerance)
{
    char **column_names = register_cleanup(g_strsplit(names, " ", 0), (GDestroyNotify)g_strfreev);
    for (char **name_pair = column_names; *name_pair; name_pair += 2)
        CHECK_NEAR(csv_get_number(csv, row, name_pair[0]), get_number(expected, name_pair[1]), tolerance);
}

static const Csv *run_compare_on_case(const json_t *reference_case, const char *settings)
{
    return csv_load_file(get_project_path(
        run_task_on_case(reference_case, test_format_string("compare %s", settings)), "tests.csv"));
}

TEST(t_intervals_and_paired_t_match_scipy)
{
    size_t i = 0;
    json_t *reference_case = NULL, *intervals = load_reference_cases("t_interval"),
           *pairs = load_reference_cases("paired_t");
    json_array_foreach(intervals, i, reference_case) {
        TestProject *project = run_task_on_case(
            reference_case, test_format_string("ci level=%g", get_number(reference_case, "confidence")));
        check_row(csv_load_file(get_project_path(project, "intervals.csv")), 0, reference_case,
                  "mean mean sd sd low low high high", 1e-10);
    }
    json_array_foreach(pairs, i, reference_case)
        check_row(run_compare_on_case(reference_case, "tests=paired-t"), 0, reference_case,
                  "statistic t df df p p low diff_low high diff_high", 1e-10);
}

TEST(wilcoxon_matches_scipy)
{
    size_t i = 0;
    json_t *reference_case = NULL, *cases = load_reference_cases("wilcoxon");
    json_array_foreach(cases, i, reference_case) {
        bool normal = g_str_equal(json_string_value(json_object_get(reference_case, "method")), "asymptotic");
        const char *settings = test_format_string(
            "tests=wilcoxon wilcoxon_p=%s zeros=%s continuity=%d", normal ? "normal" : "auto",
            json_string_value(json_object_get(reference_case, "zero_method")),
            json_is_true(json_object_get(reference_case, "continuity_correction")));
        check_row(run_compare_on_case(reference_case, settings), 0, reference_case, "statistic statistic p p",
                  1e-12);
    }
}

TEST(anova_tukey_and_friedman_match_scipy)
{
    size_t i = 0, j = 0;
    json_t *reference_case = NULL, *element = NULL, *anova = load_reference_cases("anova"),
           *tukey = load_reference_cases("tukey_hsd"), *friedman = load_reference_cases("friedman");
    json_array_foreach(anova, i, reference_case)
        check_row(run_compare_on_case(reference_case, "tests=anova"), 0, reference_case,
                  "statistic F df df_between df2 df_within p p", 1e-10);
    json_array_foreach(tukey, i, reference_case) {
        const Csv *tests = run_compare_on_case(reference_case, "tests=tukey");
        json_array_foreach(json_object_get(reference_case, "pairs"), j, element)
            check_row(tests, j, element, "difference diff p_adjusted p low low high high", 1e-7);
    }
    json_array_foreach(friedman, i, reference_case) {
        TestProject *project = run_task_on_case(reference_case, "compare tests=friedman");
        check_row(csv_load_file(get_project_path(project, "tests.csv")), 0, reference_case,
                  "statistic chi2 df df p p", 1e-10);
        const Csv *ranks = csv_load_file(get_project_path(project, "ranks.csv"));
        json_array_foreach(json_object_get(reference_case, "mean_ranks"), j, element)
            CHECK_NEAR(csv_get_number(ranks, j, "mean_rank"), json_number_value(element), 1e-12);
    }
}
