/* What the result of a remote task depends on. */
#include "tests/integration/remote/worker_support.h"

#include <signal.h>

TEST(data_in_a_workers_cache_directory_is_compared_with_the_local_copy)
{
    TestProject *remote_home = test_project_new(), *local_home = test_project_new();
    write_project_file(remote_home, ".cache/model", "one\n");
    write_project_file(local_home, ".cache/model", "two\n");
    TestWorker *worker = worker_start_with_wrapper(test_format_string("env HOME=%s", remote_home->root), "");
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'cat ~/.cache/model > {out.o}', outputs: {o: o}}]");
    const char *run = test_format_string("HOME=%s xpflow run w.yaml --json", local_home->root);
    CHECK_CONTAINS(run_shell_checked(project, "%s %s", run, format_worker_options(worker, NULL))->err,
                   "are not cached");
    CHECK_STR(read_result_file(project, "t/o"), "one\n");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"), "t");
    CHECK_STR(read_result_file(project, "t/o"), "two\n");

    write_project_file(local_home, ".cache/model", "one\n");
    CHECK_STR(get_instances_by_state(
                  run_shell_checked(project, "%s %s", run, format_worker_options(worker, NULL)), "ran"),
              "t");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"), "");
    write_project_file(local_home, ".cache/model", "three\n");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"), "t");
    worker_stop(worker, SIGTERM);
}

TEST(a_remote_task_that_creates_or_replaces_a_symlink_runs_once)
{
    static const char *const commands[] = {"test -e new || true; cat new || echo missing; ln -sf data new",
                                           "rm -rf old; echo 1 > old; echo missing"};
    TestWorker *worker = worker_start("");
    const char *options = format_worker_options(worker, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        TestProject *project = create_workflow_project(
            test_format_string("tasks: [{id: t, command: '(%s) > {out.o}', outputs: {o: o}}]", commands[i]));
        run_shell_checked(project, "echo contents > data; ln -s absent old");
        CHECK_STR(run_workflow(project, options), "t");
        CHECK_STR(read_result_file(project, "t/o"), "missing\n");
        CHECK_STR(run_workflow(project, options), "");
    }
    worker_stop(worker, SIGTERM);
}

TEST(a_remote_task_that_examines_symlinks_and_large_files_stays_up_to_date)
{
    TestWorker *worker = worker_start("");
    TestProject *outside = test_project_new();
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'ls -lL d > /dev/null; cat d/outer/f d/inner > "
                                "{out.o}', outputs: {o: o}}]");
    write_project_file(outside, "f", "outer\n");
    run_shell_checked(
        project,
        "mkdir d; echo a > a; echo b > b; ln -s ../a d/inner; ln -s %s d/outer; truncate -s 20M d/large",
        outside->root);
    const char *options = format_worker_options(worker, NULL);
    CHECK_STR(run_workflow(project, options), "t");
    CHECK_STR(run_workflow(project, options), "");
    run_shell_checked(project, "ln -sf ../b d/inner");
    CHECK_STR(run_workflow(project, options), "t");
    CHECK_STR(read_result_file(project, "t/o"), "outer\nb\n");
    run_shell_checked(project, "truncate -s 21M d/large");
    CHECK_STR(run_workflow(project, options), "t");
    CHECK_STR(run_workflow(project, ""), "");
    worker_stop(worker, SIGTERM);
}

TEST(ignored_paths_are_no_dependencies_of_a_remote_task)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_workflow_project(
        "ignore: [notes]\ntasks: [{id: t, command: 'cat notes data > {out.o}', outputs: {o: o}}]");
    run_shell_checked(project, "echo 1 > notes; echo 1 > data");
    CHECK_STR(run_workflow(project, format_worker_options(worker, NULL)), "t");
    write_project_file(project, "notes", "2\n");
    CHECK_STR(run_workflow(project, format_worker_options(worker, NULL)), "");
    write_project_file(project, "data", "2\n");
    CHECK_STR(run_workflow(project, format_worker_options(worker, NULL)), "t");
}

TEST(a_reader_of_a_remote_side_output_gets_the_bytes_of_the_current_result)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_workflow_project(
        "params: {lr: 1}\n"
        "tasks:\n"
        "  - {id: train, command: 'echo {lr} > model.pt; echo {lr} > {out.o}', outputs: {o: o}}\n"
        "  - {id: test, deps: [train], command: 'cat model.pt > {out.o}', outputs: {o: o}}\n");
    for (const char *rate = "121"; *rate; rate++) {
        run_workflow(project,
                     test_format_string("--set lr=%c %s", *rate, format_worker_options(worker, NULL)));
        CHECK_STR(read_result_file(project, "test/o"), test_format_string("%c\n", *rate));
    }
    CHECK_STR(run_workflow(project, format_worker_options(worker, NULL)), "");
    worker_stop(worker, SIGTERM);
}
