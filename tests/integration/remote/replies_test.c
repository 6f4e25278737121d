/* A coordinator takes nothing from a worker on trust. */
#include "tests/integration/remote/worker_support.h"

#include <signal.h>

static const char workflow[] =
    "tasks: [{id: t, command: 'mkdir -p {out.d}; echo small > {out.d}/small; seq 99999 > {out.d}/large', "
    "outputs: {d: d/}},\n"
    "        {id: u, command: 'seq 99998 > {out.o}; cp {in.d}/small {out.p}', inputs: {d: t.d},"
    " outputs: {o: o, p: p}}]";

TEST(a_worker_that_sends_a_bad_reply_is_dropped_and_its_task_runs_elsewhere)
{
    static const char *const cases[][2] = {
        {"small-blob", "do not have that digest"},
        {"large-blob", "do not have that digest"},
        {"change ../planted", "'changes' has an entry that is not allowed"},
        {"change .git/planted", "'changes' has an entry that is not allowed"},
        {"change .xpflow/planted", "'changes' has an entry that is not allowed"},
        {"output ../planted", "as it was declared"},
        {"tree ../../../../../planted", "with a path outside it"},
        {"observation .xpflow/planted", "'project' has an entry that is not allowed"},
        {"question ../planted", "'questions' has an entry that is not allowed"},
        {"other-blob", "not an input of the task"},
    };
    TestWorker *behind = worker_start("-j 2"), *honest = worker_start("");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        TestProject *project = test_project_new();
        write_project_file(project, "in/w.yaml", workflow);
        const CommandResult *command_result =
            run_shell_checked(project, "cd in && xpflow run w.yaml %s",
                              format_worker_options(worker_start_fault_proxy(behind, cases[i][0]), honest));
        CHECK_CONTAINS(command_result->err, cases[i][1]);
        CHECK_STR(read_project_file(project, "in/results/w/u/p"), "small\n");
        CHECK_STR(
            run_shell_checked(project, "seq 99999 | cmp - in/results/w/t/d/large && find . -name planted")
                ->out,
            "");
    }
    worker_stop(behind, SIGTERM);
}

TEST(a_write_does_not_follow_a_link_out_of_the_project)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_workflow_project("tasks: [{id: t, command: 'echo x > door/planted'}]"),
                *outside = test_project_new();
    run_shell_checked(project, "ln -s %s door", outside->root);
    const CommandResult *command_result =
        run_workflow_unchecked(project, format_worker_options(worker, NULL));
    CHECK_CONTAINS(get_instance_field(command_result, "t", "reason"),
                   "through a symlink outside the project");
    CHECK(!project_has_file(outside, "planted"));
}
