#include "tests/integration/provenance/provenance_fixture.h"

static TestProject *create_failing_study(void)
{
    TestProject *project = create_study();
    run_shell_checked(project, "echo 'test $1 = 1' >> score.sh");
    CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, "-k"), "failed"), "score/2,10");
    return project;
}

TEST(an_accepted_failure_unblocks_its_dependants_and_is_recorded)
{
    TestProject *project = create_failing_study();
    run_shell_checked(project, "xpflow accept w.yaml score/l2=2 -m 'only the exit status is wrong'");
    CHECK_STR(run_workflow(project, ""), "table/10");
    CHECK_CONTAINS(read_result_file(project, "table/table.txt"), "gain,20");
    json_t *why = query_study(project, "why results/w/score/l2=2/summary.csv");
    CHECK_STR(get_json_path(why, "accepted/reason"), "the task failed: exit status 1");
    CHECK_STR(get_json_path(why, "accepted/note"), "only the exit status is wrong");
    CHECK_STR(get_json_path(why, "run"), "1");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow why results/w/table/table.txt")->out, "ACCEPTED");
    CHECK_STR(join_json_fields(query_study(project, "runs"), "runs", "status"), "done accepted failed");

    write_project_file(project, "factor.sh", "factor=2\n");
    CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, "-k"), "failed"), "score/2,10");
}

TEST(an_accepted_outdated_result_is_valid_until_the_next_change)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    write_project_file(project, "factor.sh", "factor=1 # the same\n");
    CHECK_STR(join_json_fields(query_study(project, "accept w.yaml score"), "accepted", "instance"),
              "score/l2=1 score/l2=2");
    write_project_file(project, "notes.md", "unrelated\n");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_CONTAINS(
        get_json_path(query_study(project, "why results/w/score/l2=1/summary.csv"), "accepted/reason"),
        "factor.sh changed");
    write_project_file(project, "data.txt", "c\n");
    CHECK_STR(run_workflow(project, ""), "prepare score/1,10 score/2,10 table/10");
}

TEST(a_changed_command_or_param_can_be_accepted)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    run_shell_checked(project, "xpflow accept w.yaml score --set k=11");
    CHECK_STR(run_workflow(project, "--set k=11"), "");
    CHECK_STR(run_workflow(project, "--set k=11 --force score"), "score/1,11 score/2,11 table/11");
}

TEST(nothing_is_accepted_unless_all_can_be)
{
    TestProject *project = create_failing_study();
    CHECK_CONTAINS(run_shell(project, "xpflow accept w.yaml table")->err, "needs score/l2=2");
    const CommandResult *both = run_shell(project, "xpflow accept w.yaml score table");
    CHECK_INT(both->status, 2);
    CHECK_CONTAINS(both->err, "table has not run");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow accept w.yaml prepare")->out, "Nothing to accept");
    CHECK_STR(join_json_fields(query_study(project, "runs"), "runs", "status"), "failed");
    CHECK(!project_has_file(project, "results/w/score/l2=2"));
}

TEST(a_missing_output_can_be_supplied_or_the_earlier_result_taken)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'sh make.sh {out.o}', outputs: {o: o.txt}}]\n");
    write_project_file(project, "make.sh", "echo good > $1\n");
    run_workflow(project, "");
    write_project_file(project, "make.sh", "exit 3\n");
    run_workflow_unchecked(project, "");
    CHECK_CONTAINS(run_shell(project, "xpflow accept w.yaml t")->err,
                   "put it at .xpflow/logs/2/t.1.files/o.txt");
    run_shell_checked(project, "xpflow accept w.yaml t --previous");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "t/o.txt"), "good\n");

    write_project_file(project, "make.sh", "exit 4\n");
    run_workflow_unchecked(project, "");
    write_project_file(project, ".xpflow/logs/5/t.1.files/o.txt", "by hand\n");
    run_shell_checked(project, "xpflow accept w.yaml t");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "t/o.txt"), "by hand\n");
}

TEST(a_failed_task_without_outputs_can_be_accepted)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: exit 1}, {id: after, command: echo > done, deps: [t]}]\n");
    run_workflow_unchecked(project, "");
    run_shell_checked(project, "xpflow accept w.yaml t");
    CHECK_STR(run_workflow(project, ""), "after");
    CHECK_STR(run_workflow(project, ""), "");
}
