/* Runs of different workflows in one project at the same time. Tasks meet through the directory sync, which
 * they do not depend on. */
#include "tests/integration/engine_support.h"

#include <signal.h>

/* `signal NAME` and `await NAME` for the tasks, and `count NAME` to tally executions. */
static TestProject *create_project(void)
{
    TestProject *project = test_project_new();
    write_project_file(project, "sync/lib",
                       "signal() { touch sync/$1; }\n"
                       "await() { until [ -e sync/$1 ]; do sleep 0.02; done; }\n"
                       "count() { echo >> sync/$1; }\n");
    return project;
}

static void write_workflow(const TestProject *project, const char *name, const char *tasks)
{
    write_project_file(project, test_format_string("%s.yaml", name),
                       test_format_string("ignore: [sync]\nenv: {BASH_ENV: sync/lib}\ntasks:\n%s", tasks));
}

static Process *start_run(const TestProject *project, const char *name, const char *options)
{
    return start_shell(project, "exec xpflow run %s.yaml --json -j 2 %s", name, options);
}

static const CommandResult *wait_for_success(Process *process)
{
    const CommandResult *result = process_wait(process);
    CHECK_THAT(result->status == 0, "status %d: %s", result->status, result->err);
    return result;
}

#define AWAIT_SIGNAL(name) WAIT_UNTIL(project_has_file(project, "sync/" name))
#define AWAIT_MESSAGE(process, text) WAIT_UNTIL(strstr(process_read_stderr(process), text))

static const char slow_task[] =
    "- {id: t, command: 'count slow; echo half > {out.o}; signal started; await go; echo done >> {out.o}',"
    " outputs: {o: o}}\n";

TEST(another_workflow_runs_and_is_accepted_while_the_first_is_busy)
{
    TestProject *project = create_project();
    write_workflow(project, "a", slow_task);
    write_workflow(project, "b",
                   "- {id: fit, command: 'echo 1 > model; echo > {out.o}', outputs: {o: o}}\n"
                   "- {id: use, command: 'cat model > {out.o}; false', outputs: {o: o}, deps: [fit]}\n");
    Process *first = start_run(project, "a", "");
    AWAIT_SIGNAL("started");
    CHECK_INT(run_shell(project, "xpflow run b.yaml")->status, 1);
    run_shell_checked(project, "xpflow accept b.yaml use");
    CHECK_STR(read_project_file(project, "results/b/use/o"), "1\n");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow runs 1")->out, "running");
    Process *gc = start_shell(project, "exec xpflow gc");
    AWAIT_MESSAGE(gc, "Waiting for xpflow (process");
    run_shell_checked(project, "touch sync/go");
    wait_for_success(first);
    wait_for_success(gc);
    CHECK_STR(read_project_file(project, "results/a/t/o"), "half\ndone\n");
    run_shell_checked(project, "xpflow verify");
}

TEST(an_action_of_two_workflows_runs_once_and_brings_its_side_outputs)
{
    TestProject *project = create_project();
    static const char fit[] =
        "- {id: fit, command: 'count fit; ls sync/.. > /dev/null; echo 7 > model; signal "
        "started; await go; echo > {out.o}', outputs: {o: o}}\n";
    write_workflow(project, "a", fit);
    write_workflow(project, "b",
                   test_format_string(
                       "%s- {id: use, command: 'cat model > {out.o}', outputs: {o: o}, deps: [fit]}\n", fit));
    Process *first = start_run(project, "a", "");
    AWAIT_SIGNAL("started");
    Process *second = start_run(project, "b", "");
    AWAIT_MESSAGE(second, "fit waits for another workflow's run");
    run_shell_checked(project, "touch sync/go");
    CHECK_STR(get_instances_by_state(wait_for_success(first), "ran"), "fit");
    CHECK_STR(get_instances_by_state(wait_for_success(second), "ran"), "use");
    CHECK_STR(read_project_file(project, "sync/fit"), "\n");
    CHECK_STR(read_project_file(project, "results/b/use/o"), "7\n");
}

TEST(an_action_that_another_run_finished_after_the_lookup_is_not_repeated)
{
    TestProject *project = create_project();
    static const char shared[] = "- {id: shared, command: 'count shared; echo > {out.o}', outputs: {o: o}}\n";
    write_workflow(project, "a", test_format_string("%s%s", slow_task, shared));
    write_workflow(project, "b", shared);
    Process *first = start_run(project, "a", "-j 1");
    AWAIT_SIGNAL("started");
    run_shell_checked(project, "xpflow run b.yaml && touch sync/go");
    CHECK_STR(get_instances_by_state(wait_for_success(first), "cached"), "shared");
    CHECK_STR(read_project_file(project, "sync/shared"), "\n");
}

TEST(a_run_takes_over_the_action_of_a_killed_one_and_a_waiting_run_can_be_interrupted)
{
    TestProject *project = create_project();
    write_workflow(project, "a", slow_task);
    write_workflow(project, "b", slow_task);
    write_workflow(project, "c", slow_task);
    Process *first = start_run(project, "a", "");
    AWAIT_SIGNAL("started");
    Process *second = start_run(project, "b", ""), *third = start_run(project, "c", "");
    AWAIT_MESSAGE(second, "waits for another");
    AWAIT_MESSAGE(third, "waits for another");
    process_send_signal(third, SIGINT);
    CHECK_INT(process_wait(third)->status, 130);
    process_send_signal(first, SIGKILL);
    process_wait(first);
    WAIT_UNTIL(g_str_equal(read_project_file(project, "sync/slow"), "\n\n"));
    CHECK_CONTAINS(run_shell_checked(project, "xpflow runs 1")->out, "killed");
    CHECK_STR(read_project_file(project, ".xpflow/logs/1/t.1.files/o"), "half\n");
    run_shell_checked(project, "touch sync/go");
    wait_for_success(second);
    CHECK_STR(get_instances_by_state(wait_for_success(start_run(project, "a", "")), "cached"), "t");
    CHECK_STR(read_project_file(project, "results/a/t/o"), "half\ndone\n");
}

TEST(two_runs_never_give_one_gpu_to_two_tasks)
{
    TestProject *project = create_project();
    static const char task[] =
        "- {id: t, gpus: 1, outputs: {o: o}, command: 'mkdir sync/gpu$CUDA_VISIBLE_DEVICES;"
        " echo $CUDA_VISIBLE_DEVICES > {out.o}; signal %s; await go; rmdir sync/gpu$CUDA_VISIBLE_DEVICES'}\n";
    write_workflow(project, "a", test_format_string(task, "a"));
    write_workflow(project, "b", test_format_string(task, "b"));
    write_workflow(
        project, "c",
        test_format_string("- {id: first, command: signal idle}\n%s", test_format_string(task, "c")));
    Process *first = start_run(project, "a", "--gpus 2");
    AWAIT_SIGNAL("a");
    Process *second = start_run(project, "b", "--gpus 2");
    AWAIT_SIGNAL("b");
    Process *third = start_run(project, "c", "--gpus 2");
    AWAIT_MESSAGE(third, "waiting for a GPU that another run");
    CHECK(!project_has_file(project, "sync/c"));
    run_shell_checked(project, "touch sync/go");
    wait_for_success(first);
    wait_for_success(second);
    wait_for_success(third);
    CHECK_STR(run_shell_checked(project, "cat results/[ab]/t/o")->out, "0\n1\n");
}

TEST(two_runs_do_not_declare_more_memory_than_the_machine_has)
{
    TestProject *project = create_project();
    static const char task[] = "- {id: t, memory: %uM, command: 'signal %s; await go'}\n";
    write_workflow(project, "huge", "- {id: t, memory: 4000000G, command: 'true'}\n");
    const char *error = run_shell(project, "xpflow run huge.yaml")->err;
    CHECK_CONTAINS(error, "and there is ");
    char *unit = NULL;
    double size = g_ascii_strtod(strstr(error, "and there is ") + strlen("and there is "), &unit);
    unit = strpbrk(unit, "MGT");
    unsigned tenth = (unsigned)(size * (*unit == 'T' ? 1 << 20 : *unit == 'G' ? 1 << 10 : 1) / 10);
    write_workflow(project, "a", test_format_string(task, 6 * tenth, "a"));
    write_workflow(project, "b", test_format_string(task, 3 * tenth, "b"));
    write_workflow(project, "c", test_format_string(task, 3 * tenth, "c"));
    Process *first = start_run(project, "a", ""), *second = start_run(project, "b", "");
    AWAIT_SIGNAL("a");
    AWAIT_SIGNAL("b");
    Process *third = start_run(project, "c", "");
    AWAIT_MESSAGE(third, "waiting for memory that another run");
    CHECK(!project_has_file(project, "sync/c"));
    run_shell_checked(project, "touch sync/go");
    wait_for_success(first);
    wait_for_success(second);
    wait_for_success(third);
}

/* Workflow a writes the file and pauses; b then overwrites it and pauses; a finishes its task first. */
static void check_overlapping_writers(const char *tasks_format)
{
    TestProject *project = create_project();
    write_workflow(project, "a", test_format_string(tasks_format, "a", "a"));
    write_workflow(project, "b", test_format_string(tasks_format, "b", "b"));
    Process *first = start_run(project, "a", "");
    AWAIT_SIGNAL("wrote-a");
    Process *second = start_run(project, "b", "");
    AWAIT_SIGNAL("wrote-b");
    run_shell_checked(project, "touch sync/go-a");
    AWAIT_MESSAGE(first, "Waiting for the other workflows");
    run_shell_checked(project, "touch sync/go-b");
    wait_for_success(first);
    wait_for_success(second);
    CHECK_STR(run_shell_checked(project, "cat results/[ab]/use/o")->out, "a\nb\n");
}

TEST(workflows_that_write_one_side_output_at_once_each_read_their_own)
{
    check_overlapping_writers(
        "- {id: fit, command: 'n=%s; echo $n > model; signal wrote-$n; await go-$n; echo > {out.o}', "
        "outputs: {o: o}}\n"
        "- {id: use, command: 'cat model > {out.o} # %s', outputs: {o: o}, deps: [fit]}\n");
}

TEST(workflows_that_share_a_scratch_file_each_read_their_own)
{
    check_overlapping_writers("- {id: use, command: 'n=%s; echo $n > scratch; signal wrote-$n; await go-$n;"
                              " cat scratch > {out.o}; rm -f scratch # %s', outputs: {o: o}}\n");
}

TEST(a_file_that_another_run_overwrites_between_writer_and_reader_is_written_again)
{
    for (int has_outputs = 0; has_outputs < 2; has_outputs++)
        check_overlapping_writers(
            test_format_string("- {id: fit, command: 'echo %%s > model%s}\n"
                               "- {id: use, command: 'n=%%s; signal wrote-$n; await go-$n; cat model > "
                               "{out.o}', outputs: {o: o},"
                               " deps: [fit]}\n",
                               has_outputs ? "; echo > {out.o}', outputs: {o: o}" : "'"));
}

TEST(workflows_that_are_known_to_share_a_side_output_take_turns)
{
    TestProject *project = create_project();
    static const char tasks[] = "- {id: fit, command: 'count fit; echo %s > model; signal started; await go; "
                                "echo > {out.o}', outputs: {o: o}}\n"
                                "- {id: use, command: 'cat model > {out.o}', outputs: {o: o}, deps: [fit]}\n";
    write_workflow(project, "a", test_format_string(tasks, "a"));
    write_workflow(project, "b", test_format_string(tasks, "b"));
    run_shell_checked(
        project,
        "touch sync/go && xpflow run a.yaml && xpflow run b.yaml && rm sync/go sync/started sync/fit");
    Process *first = start_run(project, "a", "--force fit");
    AWAIT_SIGNAL("started");
    Process *second = start_run(project, "b", "--force fit");
    AWAIT_MESSAGE(second, "Waiting for xpflow (process");
    run_shell_checked(project, "touch sync/go");
    wait_for_success(first);
    wait_for_success(second);
    CHECK_STR(read_project_file(project, "sync/fit"), "\n\n");
    CHECK_STR(run_shell_checked(project, "cat results/[ab]/use/o")->out, "a\nb\n");
}

TEST(workflows_that_only_log_to_one_file_run_once_each)
{
    TestProject *project = create_project();
    static const char task[] =
        "- {id: t, outputs: {o: o}, command: 'count t; echo >> all.log; echo > last.log;"
        " signal %s; await %s; echo > {out.o}'}\n";
    write_workflow(project, "a", test_format_string(task, "a", "b"));
    write_workflow(project, "b", test_format_string(task, "b", "a"));
    Process *first = start_run(project, "a", ""), *second = start_run(project, "b", "");
    wait_for_success(first);
    wait_for_success(second);
    CHECK_STR(read_project_file(project, "sync/t"), "\n\n");
}

TEST(busy_runs_with_overlapping_sweeps_execute_each_action_once)
{
    TestProject *project = create_project();
    for (int i = 0; i < 3; i++)
        write_workflow(project, test_format_string("w%d", i),
                       test_format_string(
                           "- {id: t, command: 'echo {n} >> sync/all; echo {n} > {out.o}', outputs: {o: o}}\n"
                           "params: {n: {range: [%d, %d]}}\n",
                           1 + 10 * i, 40 + 10 * i));
    Process *runs[] = {start_run(project, "w0", ""), start_run(project, "w1", ""),
                       start_run(project, "w2", "")};
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        wait_for_success(runs[i]);
    run_shell_checked(project, "seq 60 > expected && sort -n sync/all | cmp - expected && xpflow verify &&"
                               " seq 21 60 > expected && sort -n results/w2/t/*/o | cmp - expected");
}

TEST(a_run_recovers_the_publications_of_a_killed_run_but_not_of_an_active_one)
{
    TestProject *project = create_project();
    write_workflow(project, "a",
                   test_format_string("- {id: first, command: 'echo a > {out.o}', outputs: {o: o}}\n"
                                      "- {id: t, command: 'signal started; await go', deps: [first]}\n"));
    write_workflow(project, "b", "- {id: t, command: 'echo b > {out.o}', outputs: {o: o}}\n");
    Process *first = start_run(project, "a", "");
    AWAIT_SIGNAL("started");
    run_shell_checked(project,
                      "xpflow run b.yaml && test -s .xpflow/publishing && test ! -e .xpflow/publishing.1");
    /* A log and a file without a row stand for a run of workflow c that was killed before its commit. */
    run_shell_checked(project,
                      "LC_ALL=C sed 's|results/a/|results/c/|' .xpflow/publishing > .xpflow/publishing.5 &&"
                      " cp -r results/a results/c && xpflow run b.yaml");
    CHECK(!project_has_file(project, "results/c"));
    CHECK(!project_has_file(project, ".xpflow/publishing.5"));
    run_shell_checked(project, "touch sync/go");
    wait_for_success(first);
    CHECK_STR(read_project_file(project, "results/a/first/o"), "a\n");
}
