/* The protocols, kinds of feedback and report of hybrid.yaml, and the inputs of baselines.yaml. */
#include "tests/integration/engine_support.h"

#include <string.h>

static TestProject *create_ratings_project(void)
{
    TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow-task synthesize users=60 items=80 -o data");
    return project;
}

static const CommandResult *run_hybrid(const TestProject *project, const char *arguments)
{
    return run_shell_checked(project,
                             "xpflow run %s --set fold=2 --set hybrid=hr --set algorithm=nsga2 --set "
                             "model=popular,ease --json %s",
                             get_source_path("workflows/hybrid.yaml"), arguments);
}

static double get_mean(const TestProject *project, const char *source, const char *metric)
{
    const Csv *intervals = csv_load_file(get_project_path(project, "results/hybrid/ci/intervals.csv"));
    size_t row = 0;
    while (!g_str_equal(csv_get_cell(intervals, row, "source"), source) ||
           !g_str_equal(csv_get_cell(intervals, row, "metric"), metric))
        CHECK_THAT(++row < intervals->row_count, "no row for %s and %s", source, metric);
    return csv_get_number(intervals, row, "mean");
}

static const char *read_report(const TestProject *project)
{
    return read_project_file(project, "results/hybrid/report/report.html");
}

TEST(the_default_protocol_ranks_the_catalogue_and_test_items_does_not)
{
    TestProject *project = create_ratings_project();
    run_hybrid(project, "");
    CHECK(get_mean(project, "random", "ndcg@5") < 0.2);
    CHECK(get_mean(project, "hybrid", "ndcg@5") > get_mean(project, "random", "ndcg@5"));
    CHECK_CONTAINS(read_report(project), "Full ranking");
    run_hybrid(project, "--set protocol=test-items");
    CHECK(get_mean(project, "random", "ndcg@5") > 0.6);
    CHECK_CONTAINS(read_report(project), "held-out items are ranked");
}

TEST(the_report_identifies_its_inputs_and_a_new_commit_reruns_only_the_report)
{
    TestProject *project = create_ratings_project();
    const char *commit = "git -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m commit";
    run_shell_checked(project, "git init -q . && %s", commit);
    run_hybrid(project, "");
    CHECK_STR(get_instances_by_state(run_hybrid(project, ""), "ran"), "");
    run_shell_checked(project, "%s", commit);
    CHECK_STR(get_instances_by_state(run_hybrid(project, ""), "ran"),
              "report/data/ratings.csv,,utf-8,auto,5,smaller,,,full");
    const char *report = read_report(project);
    CHECK_CONTAINS(report, run_shell_checked(project, "git rev-parse HEAD | tr -d '\\n'")->out);
    for (const char *const *path =
             (const char *[]){"data/ratings.csv", get_source_path("workflows/hybrid.yaml"), NULL};
         *path; path++)
        CHECK_CONTAINS(report,
                       run_shell_checked(project, "sha256sum %s | cut -c1-64 | tr -d '\\n'", *path)->out);
    CHECK_CONTAINS(report, "Validation split. Shown: fold 2.");
    CHECK_CONTAINS(report, "Hybrids against the best base model");
    CHECK_STR(
        run_shell_checked(project, "grep -o '<h2>[^<]*' results/hybrid/report/report.html | sort | uniq -d")
            ->out,
        "");
}

TEST(play_counts_and_unrated_pairs_need_no_settings)
{
    TestProject *project = create_ratings_project();
    run_shell_checked(
        project, "awk -F, -v OFS=, '{ print $1, $2, NR == 1 ? \"plays\" : NR == 2 ? 90000 : 1 + NR %% 40 }' "
                 "data/ratings.csv > counts.csv; cut -d, -f1,2 data/ratings.csv > pairs.csv");
    run_hybrid(project, "--set ratings=counts.csv");
    CHECK(get_mean(project, "hybrid", "precision@5") > get_mean(project, "random", "precision@5"));
    CHECK_CONTAINS(read_report(project), "Counts from 1 to 90000");
    run_hybrid(project, "--set ratings=pairs.csv");
    CHECK(get_mean(project, "hybrid", "precision@5") > get_mean(project, "random", "precision@5"));
    CHECK_CONTAINS(read_report(project), "Implicit feedback");
}

TEST(a_given_test_file_changes_neither_settings_nor_weights)
{
    TestProject *project = create_ratings_project();
    run_shell_checked(project,
                      "xpflow-task folds ratings=data/ratings.csv -o .; awk 'NR %% 2' test.csv > half.csv");
    run_hybrid(project, "--set ratings=train.csv --set top_n=3 --set threshold=3 --set test=test.csv");
    CHECK_CONTAINS(read_report(project), "test.csv, SHA-256");
    CHECK_CONTAINS(read_report(project), "threshold 3 ");
    const char *executed_instances = get_instances_by_state(
        run_hybrid(project, "--set ratings=train.csv --set top_n=3 --set threshold=3 --set test=half.csv"),
        "ran");
    CHECK_CONTAINS(executed_instances, "evaluate");
    CHECK_THAT(!strstr(executed_instances, "tune") && !strstr(executed_instances, "optimize"), "ran: %s",
               executed_instances);
}

TEST(baselines_need_only_ratings_and_drop_test_rows_below_the_threshold)
{
    TestProject *project = create_ratings_project();
    const char *command =
        test_format_string("xpflow run %s --set ratings=data/ratings.csv --set model=popular --set core=2",
                           get_source_path("workflows/baselines.yaml"));
    run_shell_checked(project, "%s", command);
    CHECK(csv_get_number(csv_load_file(get_project_path(project, "results/baselines/table/table.csv")), 0,
                         "ndcg@10") > 0);
    run_shell_checked(project, "awk -F, 'NR == 1 || $3 < 4' data/ratings.csv > disliked.csv");
    const CommandResult *result = run_shell(project, "%s --set test=disliked.csv", command);
    CHECK_INT(result->status, 1);
    CHECK_CONTAINS(result->err, "threshold");
}

TEST(a_map_with_default_false_runs_only_when_named)
{
    TestProject *project =
        create_workflow_project("params: {mode: [{name: fast}, {name: exact, default: false}]}\n"
                                "tasks: [{id: show, command: 'echo {workflow.name} {workflow.commit} "
                                "{mode} > {out.o}', outputs: {o: o}}]\n");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "show/o"), "w none fast\n");
    run_workflow(project, "--set mode=exact");
    CHECK_STR(read_result_file(project, "show/o"), "w none exact\n");
}
