/* --force, `cache: false`, and edits during an attempt. */
#include "tests/integration/engine_support.h"

#include <signal.h>

TEST(cache_false_holds_in_a_large_graph)
{
    TestProject *project =
        create_workflow_project("params: {n: {range: [1, 600]}}\n"
                                "tasks:\n"
                                "  - {id: stamp, command: 'echo 1 > stamp', cache: true}\n"
                                "  - {id: many, command: 'echo {n} > {out.o}', outputs: {o: o}}\n");
    run_workflow(project, "stamp");
    CHECK_STR(run_workflow(project, "stamp"), "");
    for (int i = 0; i < 5; i++) {
        run_shell_checked(project, "sed -i 's/cache: true/cache: false/' w.yaml");
        CHECK_STR(run_workflow(project, "stamp"), "stamp");
        run_shell_checked(project, "sed -i 's/cache: false/cache: true/' w.yaml");
        run_workflow(project, "stamp");
    }
}

TEST(status_names_the_changes_of_the_closest_result)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'cat a b > {out.o}', outputs: {o: o}}]\n");
    run_shell_checked(project,
                      "echo 1 > a; echo 1 > b; xpflow run w.yaml; echo 2 > a; xpflow accept w.yaml t");
    run_shell_checked(project, "echo 1 > a; echo 2 > b");
    const char *status = get_workflow_status(project);
    CHECK_THAT(strstr(status, "b changed") && !strstr(status, "a changed"), "%s", status);
}

#define FORCED_WORKFLOW \
    "params: {n: 1}\n" \
    "tasks:\n" \
    "  - {id: a, command: 'test ! -e broken; echo {n} > {out.o}', outputs: {o: o}, ignore: [broken]}\n" \
    "  - {id: b, command: 'cat {in.a} > {out.o}', inputs: {a: a.o}, outputs: {o: o}}\n"

TEST(a_failed_forced_run_leaves_the_earlier_result_published)
{
    TestProject *project = create_workflow_project(FORCED_WORKFLOW);
    run_shell_checked(project, "xpflow run w.yaml && touch broken");
    CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, "--force a"), "failed"), "a/1");
    CHECK_STR(read_result_file(project, "a/o"), "1\n");
    CHECK_STR(read_result_file(project, "b/o"), "1\n");

    run_shell_checked(project, "rm broken && xpflow run w.yaml --set n=2 && touch broken");
    CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, "--force a"), "failed"), "a/1");
    CHECK_STR(read_result_file(project, "a/o"), "1\n");
    CHECK(!project_has_file(project, "results/w/b/o"));
}

TEST(a_forced_result_replaces_the_old_one_for_every_workflow_after_a_crash)
{
    TestProject *project =
        create_workflow_project("ignore: [value, ready]\n"
                                "tasks:\n"
                                "  - {id: a, command: 'cat value > {out.o}', outputs: {o: o}}\n"
                                "  - {id: b, command: 'touch ready; sleep 100', deps: [a]}\n");
    run_shell_checked(project,
                      "echo old > value; cp w.yaml other.yaml; xpflow run w.yaml a; xpflow run other.yaml a");
    write_project_file(project, "value", "new\n");
    Process *run = start_shell(project, "exec xpflow run w.yaml --force a");
    WAIT_UNTIL(project_has_file(project, "ready"));
    process_send_signal(run, SIGKILL);
    process_wait(run);
    run_shell_checked(project, "xpflow run other.yaml a");
    CHECK_STR(read_project_file(project, "results/other/a/o"), "new\n");
}

/* Edits `setting` during the first attempt, and interrupts the second. */
static TestProject *edit_during_attempt(const char *read_again)
{
    g_autofree char *workflow =
        g_strdup_printf("ignore: [gate]\n"
                        "tasks: [{id: t, outputs: {o: o}, command: 'cat setting > {out.o}; "
                        "if [ -e gate/first ]; then touch gate/second; sleep 100; fi; "
                        "touch gate/first; until [ -e gate/open ]; do sleep 0.02; done; %s'}]\n",
                        read_again);
    TestProject *project = create_workflow_project(workflow);
    run_shell_checked(project, "mkdir gate; echo old > setting");
    Process *run = start_shell(project, "exec xpflow run w.yaml");
    WAIT_UNTIL(project_has_file(project, "gate/first"));
    run_shell_checked(project, "sed -i s/old/new/ setting; touch gate/open");
    WAIT_UNTIL(project_has_file(project, "gate/second"));
    process_send_signal(run, SIGINT);
    process_wait(run);
    CHECK(!project_has_file(project, "results/w/t/o"));
    return project;
}

TEST(reverting_an_edit_restores_the_attempt_that_read_only_the_old_contents)
{
    TestProject *project = edit_during_attempt("true");
    CHECK(strstr(get_workflow_status(project), "setting changed"));
    write_project_file(project, "setting", "old\n");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "t/o"), "old\n");
}

TEST(an_attempt_that_read_both_versions_is_kept_only_for_accept)
{
    TestProject *project = edit_during_attempt("cat setting >> {out.o}");
    write_project_file(project, "setting", "old\n");
    CHECK(!strstr(get_workflow_status(project), "Nothing to run"));
    run_shell_checked(project, "xpflow accept w.yaml t");
    CHECK_STR(read_result_file(project, "t/o"), "old\nnew\n");
}
