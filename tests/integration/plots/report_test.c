/* What a report selects and leaves out. */
#include "tests/integration/engine_support.h"

#include <string.h>

static TestProject *create_results_project(void)
{
    TestProject *project = test_project_new();
    write_project_file(
        project, "users.csv",
        "model,user,ndcg@5,rmse\nnew,1,0.9,1\nnew,2,0.7,2\nnew,3,0.8,4\nranker,1,0.5,3\nranker,2,0.6,5\n"
        "ranker,3,0.4,6\nrater,1,0.1,2\nrater,2,0.3,2.5\nrater,3,0.1,3\n");
    run_shell_checked(
        project,
        "xpflow-task ci per_user=users.csv -o .\n"
        "xpflow-task compare per_user=users.csv baseline=model=ranker,model=rater tests=paired-t -o .");
    return project;
}

TEST(against_best_shows_the_best_baseline_of_each_metric)
{
    TestProject *project = create_results_project();
    run_shell_checked(project,
                      "xpflow-task visualize tests=tests.csv format=csv plot=table against=best -o .");
    CHECK_STR(run_shell_checked(project, "cut -d, -f1,3,4 table.csv | grep new")->out,
              "ndcg@5,new,ranker\nrmse,new,rater\n");
}

TEST(a_report_shows_a_section_once)
{
    TestProject *project = create_results_project();
    run_shell_checked(
        project,
        "xpflow-task visualize intervals=intervals.csv y=rmse -o .\n"
        "xpflow-task report sections=section.html sections2=section.html intervals=intervals.csv -o .");
    CHECK_STR(run_shell_checked(project, "grep -o '<h2>[^<]*' report.html")->out,
              "<h2>Confidence intervals\n<h2>Results\n");
}

TEST(selected_points_have_a_legend_entry_for_each_series)
{
    TestProject *project = test_project_new();
    write_project_file(project, "front.csv", "algorithm,ndcg,epc\na,1,0\na,0,1\nb,0.9,0.2\nb,0.1,0.8\n");
    write_project_file(project, "solution.csv", "algorithm,ndcg,epc\na,1,0\nb,0.1,0.8\n");
    run_shell_checked(project,
                      "xpflow-task visualize front=front.csv solution=solution.csv series=algorithm -o .");
    CHECK_CONTAINS(read_project_file(project, "figure.svg"), "chosen (a)");
    CHECK_CONTAINS(read_project_file(project, "figure.svg"), "chosen (b)");
}
