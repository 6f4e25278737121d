#include "tests/integration/provenance/provenance_fixture.h"

#define ALL_TASKS "score/1,10 score/2,10 table/10"

static void run_with_factor(const TestProject *project, int factor, const char *expected)
{
    write_project_file(project, "factor.sh",
                       test_format_string("factor=%d\necho said %d >&2\n", factor, factor));
    const char *command_result = run_workflow(project, "");
    if (expected)
        CHECK_STR(command_result, expected);
}

static TestProject *create_project_with_three_runs(void)
{
    TestProject *project = create_study();
    for (int factor = 1; factor <= 3; factor++)
        run_with_factor(project, factor, NULL);
    return project;
}

TEST(gc_keeps_current_and_pinned_results_and_removes_the_rest)
{
    TestProject *project = create_project_with_three_runs();
    run_shell_checked(project, "xpflow pin 1 paper");
    CHECK_STR(get_json_path(query_study(project, "gc"), "removed/results"), "0");
    const char *foreseen = get_json_path(query_study(project, "gc --all --dry-run"), "removed");
    CHECK(project_has_file(project, ".xpflow/logs/2"));
    CHECK_STR(get_json_path(query_study(project, "gc --all"), "removed"), foreseen);
    CHECK(!project_has_file(project, ".xpflow/logs/2") && project_has_file(project, ".xpflow/logs/1"));
    CHECK_STR(join_json_fields(query_study(project, "runs"), "runs", "run"), "3 1");
    CHECK_CONTAINS(get_json_path(query_study(project, "diff paper last"), "code/0/patch"), "-factor=1");
    run_shell_checked(project, "xpflow verify && rm -r results");
    run_with_factor(project, 3, "");
    run_with_factor(project, 1, "");
    run_with_factor(project, 2, ALL_TASKS);

    run_shell_checked(project, "xpflow pin --remove paper && xpflow pin results/w/score/l2=1/summary.csv");
    run_with_factor(project, 3, "");
    run_shell_checked(project, "xpflow gc --all && xpflow verify");
    run_with_factor(project, 1, ALL_TASKS);
    run_with_factor(project, 2, "score/2,10 table/10");
}

TEST(gc_keeps_the_lineage_of_a_result_whose_input_was_made_again)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    write_project_file(project, "data.txt", "a\nb\n");
    CHECK_STR(run_workflow(project, ""), "prepare");
    run_shell_checked(project, "xpflow gc --all");
    json_t *why = query_study(project, "why results/w/table/table.txt");
    CHECK_STR(join_json_fields(why, "results", "run"), "1 1 1 1");
    CHECK_STR(join_json_fields(why, "sources", "kept"), "copy copy copy");
}

TEST(gc_by_size_removes_the_longest_unused_first)
{
    TestProject *project = create_workflow_project(
        "params: {n: 1}\n"
        "tasks: [{id: t, command: 'yes {n} | head -c 100000 > {out.o}', outputs: {o: o}, publish: false}]\n");
    run_shell_checked(project, "for n in 1 2 3 1 4; do xpflow run w.yaml --set n=$n; done");
    CHECK_STR(get_json_path(query_study(project, "gc --max-size 250k"), "removed/results"), "2");
    CHECK_STR(run_workflow(project, "--set n=1"), "");
    CHECK_STR(get_json_path(query_study(project, "gc --max-size 1k"), "kept/results"), "1");
    CHECK_STR(run_workflow(project, "--set n=1"), "");
    CHECK_STR(run_workflow(project, "--set n=4"), "t/4");
}

TEST(gc_by_age_counts_from_when_a_result_was_last_current)
{
    TestProject *project = create_project_with_three_runs();
    run_shell_checked(project, "python3 -c \"import sqlite3; db = sqlite3.connect('.xpflow/index.sqlite');"
                               " db.executescript('UPDATE runs SET started = started - 864000 WHERE id < 3;"
                               " UPDATE attempts SET started = started - 864000 WHERE run < 3')\"");
    CHECK_STR(get_json_path(query_study(project, "gc --older-than 1w"), "removed/results"), "3");
    CHECK_CONTAINS(get_json_path(query_study(project, "diff 1 3"), "notes"),
                   "has removed some results of run 1");
    run_with_factor(project, 2, "");
    CHECK_CONTAINS(run_shell(project, "xpflow gc --older-than 30")->err, "needs a unit");
}

TEST(gc_keeps_edits_and_frees_an_abandoned_workflow)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    write_project_file(project, "results/w/table/table.txt", "mine\n");
    run_workflow(project, "");
    run_shell_checked(project, "rm -r w.yaml results");
    CHECK_STR(get_json_path(query_study(project, "gc --all"), "kept/results"), "0");
    CHECK_STR(
        run_shell_checked(project, "find .xpflow/store -type f; cat .xpflow/edited/2/w/table/table.txt")->out,
        "mine\n");
    run_shell_checked(project, "xpflow verify");
}

TEST(gc_during_a_run_waits_and_deletes_none_of_its_results)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: a, command: 'echo a > {out.o}', outputs: {o: o}, publish: false}\n"
        "  - {id: b, command: 'echo > .xpflow/began; until test -e .xpflow/go; do sleep 0.01; done;"
        " cat {in.o} > {out.o}', inputs: {o: a.o}, outputs: {o: o}}\n");
    Process *run = start_shell(project, "exec xpflow run w.yaml");
    WAIT_UNTIL(project_has_file(project, ".xpflow/began"));
    run_shell_checked(project, "xpflow gc --all --dry-run && xpflow verify");
    Process *gc = start_shell(project, "exec xpflow gc --all");
    WAIT_UNTIL(strstr(process_read_stderr(gc), "Waiting for"));
    write_project_file(project, ".xpflow/go", "");
    CHECK_INT(process_wait(run)->status, 0);
    CHECK_INT(process_wait(gc)->status, 0);
    run_shell_checked(project, "xpflow verify");
    CHECK_STR(run_workflow(project, ""), "");
}
