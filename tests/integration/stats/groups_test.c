#include "tests/support/test_project.h"

/* Two hybrids over two folds, and a base model from another task. */
static TestProject *create_results_project(void)
{
    TestProject *project = test_project_new();
    write_project_file(project, "a1.csv", "user,ndcg@5\n1,0.5\n2,0.7\n3,0.2\n4,0.9\n");
    write_project_file(project, "a2.csv", "user,ndcg@5\n4,0.7\n2,0.5\n1,0.3\n");
    write_project_file(project, "b.csv", "user,ndcg@5\n4,0.3\n3,0.4\n2,0.2\n1,0.6\n");
    write_project_file(project, "base.csv", "user,ndcg@5\n3,0.1\n1,0.28\n4,0.69\n2,0.5\n9,1\n");
    write_project_file(project, "hybrids",
                       "fold,hybrid,path\n1,hr,a1.csv\n2,hr,a2.csv\n1,stream,b.csv\n2,stream,b.csv\n");
    write_project_file(project, "models", "fold,model,path\n1,ease,base.csv\n2,ease,base.csv\n");
    return project;
}

static const Csv *run_statistics_task(const TestProject *project, const char *task, const char *arguments)
{
    run_shell_checked(project, "xpflow-task %s %s -o out", task, arguments);
    return csv_load_file(
        get_project_path(project, g_str_equal(task, "ci") ? "out/intervals.csv" : "out/tests.csv"));
}

TEST(a_user_in_several_folds_counts_once)
{
    TestProject *project = create_results_project();
    const Csv *intervals = run_statistics_task(project, "ci", "per_user.index=hybrids");
    CHECK_INT(intervals->row_count, 2);
    CHECK_STR(csv_get_cell(intervals, 0, "hybrid"), "hr");
    CHECK_STR(csv_get_cell(intervals, 0, "n"), "4");
    CHECK_NEAR(csv_get_number(intervals, 0, "mean"), 0.5, 1e-15);
    CHECK_NEAR(csv_get_number(intervals, 0, "high"), 0.5 + 3.1824463052837078 * sqrt(0.2 / 3) / 2, 1e-12);
    CHECK_STR(csv_get_cell(run_statistics_task(project, "ci", "per_user.index=hybrids unit=none"), 0, "n"),
              "7");
    CHECK_INT(run_statistics_task(project, "ci", "per_user.index=hybrids pool=none")->row_count, 4);
}

TEST(pairs_are_matched_by_user_across_inputs_and_against_a_baseline)
{
    TestProject *project = create_results_project();
    const char *inputs = "per_user.index=hybrids baselines.index=models tests=paired-t";
    const Csv *tests =
        run_statistics_task(project, "compare", test_format_string("%s baseline=ease", inputs));
    CHECK_INT(tests->row_count, 2);
    CHECK_STR(csv_get_cell(tests, 0, "a"), "hr");
    CHECK_STR(csv_get_cell(tests, 0, "model_b"), "ease");
    CHECK_STR(csv_get_cell(tests, 0, "n"), "4");
    CHECK_NEAR(csv_get_number(tests, 0, "difference"), 0.1075, 1e-12);
    CHECK_NEAR(csv_get_number(tests, 0, "p_adjusted"), 2 * csv_get_number(tests, 0, "p"), 1e-15);
    CHECK_STR(csv_get_cell(tests, 0, "winner"), "hr");
    CHECK_STR(csv_get_cell(tests, 1, "significant"), "false");
    CHECK_INT(run_statistics_task(project, "compare", inputs)->row_count, 3);
    tests = run_statistics_task(project, "compare", test_format_string("%s within=hybrid", inputs));
    CHECK_INT(tests->row_count, 2);
    CHECK_STR(csv_get_cell(tests, 1, "hybrid"), "stream");
}

TEST(numeric_csv_is_accepted_in_wide_and_long_format)
{
    TestProject *project = test_project_new();
    write_project_file(project, "wide.csv", "seed;old;new\n1;3,5;2\n2;4;3\n3;6;4,25\n");
    write_project_file(project, "long.csv", "l2,seed,loss\n5,1,3.5\n9,3,4.25\n5,2,4\n9,1,2\n5,3,6\n9,2,3\n");
    const Csv *wide_format = run_statistics_task(project, "compare", "per_user=wide.csv"),
              *long_format = run_statistics_task(project, "compare", "per_user=long.csv by=l2 lower=loss");
    CHECK_STR(csv_get_cell(wide_format, 0, "b"), "new");
    CHECK_STR(csv_get_cell(wide_format, 0, "p"), csv_get_cell(long_format, 0, "p"));
    CHECK_STR(csv_get_cell(wide_format, 0, "winner"), "");
    CHECK_STR(csv_get_cell(long_format, 0, "winner"), "l2=9");
    write_project_file(project, "1.csv", "metric,value,users\ngini@5,0.5,9\nrmse,1,9\n");
    write_project_file(project, "2.csv", "metric,value,users\nrmse,2,9\ngini@5,0.7,9\n");
    const Csv *intervals = run_statistics_task(project, "ci", "per_user=1.csv,2.csv pool=name");
    CHECK_NEAR(csv_get_number(intervals, csv_find_row(intervals, "metric", "gini@5"), "mean"), 0.6, 1e-15);
    CHECK_STR(csv_get_cell(intervals, 0, "better"), "lower");
}

TEST(equal_groups_do_not_differ)
{
    TestProject *project = create_results_project();
    const Csv *tests = run_statistics_task(
        project, "compare", "per_user=b.csv baselines=b.csv tests=paired-t,wilcoxon,anova,tukey,friedman");
    CHECK_INT(tests->row_count, 5);
    for (size_t row = 0; row < tests->row_count; row++)
        CHECK_NEAR(csv_get_number(tests, row, "p"), 1, 1e-12);
}

TEST(the_bootstrap_is_independent_of_thread_count_and_row_order)
{
    run_shell_checked(
        create_results_project(),
        "OMP_NUM_THREADS=1 xpflow-task ci per_user=b.csv method=bootstrap -o one && (head -1 b.csv; tail -n "
        "+2 b.csv | tac) >c.csv"
        " && OMP_NUM_THREADS=16 xpflow-task ci per_user=c.csv method=bootstrap -o many && diff -r one many");
}

TEST(invalid_numbers_and_ambiguous_groups_are_rejected)
{
    TestProject *project = create_results_project();
    write_project_file(project, "typo.csv", "user,loss\n1,O.5\n2,0.4\n3,0.3\n");
    write_project_file(project, "strangers.csv", "user,ndcg@5\nu1,0.5\nu2,0.4\n");
    write_project_file(project, "uneven.csv", "system,loss\na,1\na,2\na,3\nb,1\nb,4\n");
    static const char *const cases[][2] = {
        {"ci per_user=typo.csv", "typo.csv:2"},
        {"ci per_user.index=hybrids pool=flod", "did you mean 'fold'"},
        {"compare per_user=b.csv", "no two groups"},
        {"compare per_user=b.csv,strangers.csv", "in common"},
        {"compare per_user=uneven.csv", "cannot be paired"},
        {"compare per_user.index=hybrids baseline=streem", "did you mean 'stream'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *result = run_shell(project, "xpflow-task %s -o out", cases[i][0]);
        CHECK_INT(result->status, 2);
        CHECK_CONTAINS(result->err, cases[i][1]);
    }
}

TEST(a_summary_with_unnamed_columns_is_detected)
{
    TestProject *project = test_project_new();
    write_project_file(project, "saved.csv", ",metric,value,users,\n0,rmse,0.5,9,\n");
    run_shell_checked(project, "xpflow-task ci per_user=saved.csv -o .");
    CHECK(g_str_has_prefix(strchr(read_project_file(project, "intervals.csv"), '\n'), "\nrmse,0.5,"));
}

TEST(listed_files_are_named_by_their_differing_path_components)
{
    TestProject *project = test_project_new();
    run_shell_checked(
        project, "for d in a/out b/out old/a/out; do mkdir -p $d; printf 'user,x\\n1,1\\n' > $d/f.csv; done; "
                 "xpflow-task ci per_user=a/out/f.csv,b/out/f.csv,old/a/out/f.csv -o .");
    CHECK_STR(run_shell_checked(project, "cut -d, -f1 intervals.csv")->out, "name\na\nb\nold/a\n");
}
