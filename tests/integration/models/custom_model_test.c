#include "tests/support/test_project.h"

static double read_rmse(const TestProject *project, const char *directory)
{
    const Csv *summary = csv_load_file(
        get_project_path(project, test_format_string("results/workflow/%s/summary.csv", directory)));
    return csv_get_number(summary, csv_find_row(summary, "metric", "rmse"), "value");
}

TEST(a_python_model_is_scored_hybridised_and_evaluated_like_a_built_in)
{
    const TestProject *project = test_project_new();
    run_shell_checked(project, "cd %s && cp *.py *.yaml %s", get_source_path("examples/own-model"),
                      project->root);
    run_shell_checked(project, "xpflow run workflow.yaml");
    double hybrid = read_rmse(project, "measure-hybrid");
    CHECK(hybrid > 0 && hybrid < read_rmse(project, "measure-own"));
    CHECK(hybrid < read_rmse(project, "measure-builtin/model=svd"));
    CHECK(hybrid < read_rmse(project, "measure-builtin/model=item-knn"));
    CHECK(csv_get_number(csv_load_file(get_project_path(project, "results/workflow/hybrid/solution.csv")), 0,
                         "w_own") > 0.1);
}
