#include "tests/integration/provenance/provenance_fixture.h"

TEST(diff_shows_params_code_inputs_and_metrics)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    write_project_file(project, "factor.sh", "factor=3\n");
    write_project_file(project, "data.txt", "b\na\nc\n");
    run_workflow(project, "--set k=20");
    run_shell_checked(project, "rm factor.sh data.txt");
    json_t *diff = query_study(project, "diff 1 2");
    CHECK_STR(get_json_path(diff, "params"), "[{\"name\":\"k\",\"before\":[\"10\"],\"after\":[\"20\"]}]");
    CHECK_STR(join_json_fields(diff, "code", "path"), "factor.sh");
    CHECK_STR(get_json_path(diff, "code/0/patch"), "@@ -1 +1 @@\n-factor=1\n+factor=3\n");
    CHECK_STR(join_json_fields(diff, "inputs", "path"), "data.txt");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow diff 1")->out,
                   "score/l2=2, summary.csv, gain: 20 -> 120 (+100)");
}

TEST(cached_results_belong_to_the_run_that_used_them)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    run_workflow(project, "--set l2=2");
    run_workflow(project, "");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow diff 1 3")->out,
                   "the same params, code, inputs and results");
    json_t *diff = query_study(project, "diff 1 2");
    CHECK_STR(join_json_fields(diff, "results", "instance"), "table score/l2=1");
    CHECK_STR(join_json_fields(diff, "results", "change"), "changed removed");
    CHECK_INT(run_shell(project, "xpflow diff 1 9")->status, 2);
}

TEST(numbers_are_found_in_json_and_tables_as_programs_write_them)
{
    static const char *const files[][3] = {
        {"m.json", "{\"a\": {\"b\": [1, %d]}, \"c\": NaN}", "a.b[1]"},
        {"m.csv",
         "\xEF\xBB\xBF"
         "fold,loss\r\n1,0.5\r\n2,%d\r\n",
         "fold=2 loss"},
        {"n.csv", "model;loss\nknn;0.5\n\"a b\";%d\n", "a b loss"},
        {"m.tsv", "loss\tsteps\n%d\t7\n", "loss"},
        {"m.txt", " %d\n", "value"},
    };
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'cp made/* {out.all}', outputs: {all: all/}},"
                                " {id: u, command: cat made/m.json > side.json}]\n");
    for (int value = 3; value <= 4; value++) {
        for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
            g_autoptr(GString) text = g_string_new(files[i][1]);
            g_string_replace(text, "%d", test_format_string("%d", value), 1);
            write_project_file(project, test_format_string("made/%s", files[i][0]), text->str);
        }
        run_workflow(project, "");
    }
    const char *text = run_shell_checked(project, "xpflow diff 1 2")->out;
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        CHECK_CONTAINS(text, test_format_string("t, all/%s, %s: 3 -> 4 (+1)", files[i][0], files[i][2]));
    CHECK_CONTAINS(text, "u, side.json, a.b[1]: 3 -> 4");
}
