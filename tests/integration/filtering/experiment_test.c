#include "tests/integration/filtering/reader_fixture.h"

static double get_metric_mean(const Csv *intervals, const char *filter, const char *metric)
{
    for (size_t row = 0; row < intervals->row_count; row++)
        if (g_str_equal(csv_get_cell(intervals, row, "filter"), filter) &&
            g_str_equal(csv_get_cell(intervals, row, "metric"), metric))
            return csv_get_number(intervals, row, "mean");
    test_report_failure(__FILE__, __LINE__, "there is no %s of %s", metric, filter);
}

TEST(only_adaptive_methods_track_an_interest_change)
{
    TestProject *project = test_project_new();
    reader_write_topics(project, "topics", 60);
    run_shell_checked(
        project,
        "cp '%s' . && xpflow run amalthaea.yaml --set corpus=topics --set seed=1,2,3 --set rounds=16 "
        "--set size=5",
        get_source_path("workflows/amalthaea.yaml"));
    const Csv *intervals =
        csv_load_file(get_project_path(project, "results/amalthaea/intervals/intervals.csv"));
    CHECK_NEAR(get_metric_mean(intervals, "random", "precision"), 1.0 / 3, 0.08);
    CHECK(get_metric_mean(intervals, "fixed", "before_change") > 0.95);
    CHECK(get_metric_mean(intervals, "fixed", "after_change") < 0.4);
    CHECK(get_metric_mean(intervals, "ecosystem", "after_change") > 0.55);
    CHECK(get_metric_mean(intervals, "no-evolution", "after_change") > 0.55);
    CHECK(get_metric_mean(intervals, "rocchio", "after_change") > 0.55);
    CHECK_CONTAINS(read_project_file(project, "results/amalthaea/tests/tests.csv"),
                   "precision,paired-t,rocchio,ecosystem,3,");
    CHECK_CONTAINS(read_project_file(project, "results/amalthaea/learning/figure.svg"), "no-evolution");
}

TEST(simulation_depends_on_the_seed_and_not_on_threads_or_duplicates)
{
    TestProject *project = test_project_new();
    reader_write_topics(project, "topics", 60);
    const char *run = "xpflow-task simulate-readers corpus=topics rounds=8 noise=0.2 rated=0.8";
    run_shell_checked(project, "OMP_NUM_THREADS=1 %1$s -o one && %1$s seed=2 -o other", run);
    CHECK_CONTAINS(
        run_shell_checked(
            project, "cp topics/baking/001.txt topics/chess/001b.txt; OMP_NUM_THREADS=3 %s -o three", run)
            ->out,
        "180 documents in 3 topics; 1 duplicates were dropped");
    CHECK_STR(read_project_file(project, "three/per_round.csv"),
              read_project_file(project, "one/per_round.csv"));
    CHECK(!g_str_equal(read_project_file(project, "other/per_round.csv"),
                       read_project_file(project, "one/per_round.csv")));
}

TEST(corpus_without_topics_is_rejected)
{
    TestProject *project = test_project_new();
    write_project_file(project, "flat/a.txt", "One\ntext");
    const CommandResult *result = run_shell(project, "xpflow-task simulate-readers corpus=flat -o out");
    CHECK_INT(result->status, 2);
    CHECK_CONTAINS(result->err, "needs a subdirectory of documents for each topic");
}

TEST(agents_learn_a_bbc_topic_and_then_another_within_ten_rounds)
{
    const char *corpus = get_shared_path("data/bbc");
    TestProject *project = test_project_new();
    CHECK_CONTAINS(run_shell_checked(
                       project,
                       "xpflow-task simulate-readers corpus='%s' encoding=latin1 examples=0 rounds=20 -o out",
                       corpus)
                       ->out,
                   "in 5 topics");
    const Csv *rounds = csv_load_file(get_project_path(project, "out/per_round.csv"));
    CHECK(csv_get_number(rounds, 0, "precision") < 0.4 && csv_get_number(rounds, 9, "precision") >= 0.85);
    CHECK(csv_get_number(rounds, 10, "precision") < 0.2 && csv_get_number(rounds, 19, "precision") > 0.8);
}
