/* Order, slots, resources and retries, through the real program. */
#include "tests/integration/engine_support.h"

/* Each instance notes when it starts and ends, and stays until `expected` have started. */
static int measure_max_concurrency(const char *needs, const char *options, int expected)
{
    TestProject *project = create_workflow_project(
        test_format_string("params: {i: {range: [1, 6]}}\n"
                           "tasks:\n"
                           "  - id: t\n"
                           "    %s\n"
                           "    timeout: 30s\n"
                           "    command: echo + {i} >> marks; until [ $(grep -c + marks) -ge "
                           "%d ]; do sleep 0.01; done; sleep 0.03; echo - >> marks\n",
                           needs, expected));
    run_workflow(project, options);
    int now = 0, most = 0;
    for (const char *mark = read_project_file(project, "marks"); *mark; mark++) {
        now += (*mark == '+') - (*mark == '-');
        most = MAX(most, now);
    }
    return most;
}

TEST(slots_cpus_memory_and_gpus_limit_what_runs_at_once)
{
    CHECK_INT(measure_max_concurrency("", "-j 3", 3), 3);
    CHECK_INT(measure_max_concurrency("cpus: 2", "-j 5", 2), 2);
    CHECK_INT(measure_max_concurrency("cpus: 64", "-j 2", 1), 1);
    CHECK_INT(measure_max_concurrency("memory: 400M", "-j 6 --memory 1G", 2), 2);
    CHECK_INT(measure_max_concurrency("gpus: 1", "-j 6 --gpus 3", 3), 3);
}

TEST(each_task_receives_its_own_devices_and_cpus)
{
    TestProject *project = create_workflow_project(
        "params: {i: [1, 2]}\n"
        "tasks:\n"
        "  - id: t\n"
        "    gpus: 2\n"
        "    cpus: '{i}'\n"
        "    command: echo $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS > on{i}; until [ -s "
        "on1 -a -s on2 ]; do sleep 0.01; done\n");
    run_shell_checked(project, "CUDA_VISIBLE_DEVICES=4,5,6,7 xpflow run w.yaml -j 3");
    CHECK_STR(run_shell_checked(project, "cat on1 on2")->out, "4,5 1\n6,7 2\n");
}

TEST(a_task_that_cannot_fit_stops_the_run_before_it_starts)
{
    TestProject *project = create_workflow_project(
        "tasks:\n- {id: first, command: touch began}\n- {id: big, command: 'true', gpus: 2, deps: first}\n");
    const CommandResult *command_result = run_workflow_unchecked(project, "--gpus 1");
    CHECK_INT(command_result->status, 2);
    CHECK_CONTAINS(command_result->err,
                   "w.yaml:3:3: task 'big' cannot run: the task needs 2 gpus, and there is 1");
    CHECK(!project_has_file(project, "began"));
}

TEST(the_longest_recorded_path_starts_first)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - {id: short, command: 'echo short >> order'}\n"
                                "  - {id: long, command: 'echo long >> order; sleep 0.6'}\n"
                                "  - {id: head, command: 'echo head >> order'}\n"
                                "  - {id: tail, command: 'sleep 0.3', deps: head}\n");
    write_project_file(project, "order", "");
    run_workflow(project, "-j 1");
    CHECK_STR(read_project_file(project, "order"), "head\nshort\nlong\n");
    write_project_file(project, "order", "");
    run_workflow(project, "-j 1");
    CHECK_STR(read_project_file(project, "order"), "long\nhead\nshort\n");
}

TEST(a_failure_stops_new_attempts_without_keep_going)
{
    TestProject *project = create_workflow_project("tasks:\n"
                                                   "  - {id: bad, command: 'exit 1'}\n"
                                                   "  - {id: after, command: 'true', deps: bad}\n"
                                                   "  - {id: apart, command: 'true'}\n");
    const CommandResult *command_result = run_workflow_unchecked(project, "-j 1");
    CHECK_INT(command_result->status, 1);
    CHECK_STR(get_instances_by_state(command_result, "skipped"), "after apart");
    command_result = run_workflow_unchecked(project, "-j 1 --keep-going");
    CHECK_INT(command_result->status, 1);
    CHECK_STR(get_instances_by_state(command_result, "ran"), "apart");
    CHECK_STR(get_instance_field(command_result, "after", "reason"), "upstream instance bad failed");
}

TEST(each_retry_has_a_clean_directory_and_its_own_log)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - id: t\n"
        "    retries: 2\n"
        "    command: echo >> tries; n=$(wc -l < tries); echo try $n | tee -a {out.x}; [ $n = 3 ]\n"
        "    outputs: {x: x}\n");
    CHECK_STR(run_workflow(project, ""), "t");
    CHECK_STR(read_result_file(project, "t/x"), "try 3\n");
    const json_t *attempts =
        json_object_get(run_shell_checked(project, "xpflow log w.yaml t --json")->json, "attempts");
    CHECK_INT(json_array_size(attempts), 3);
    CHECK_STR(json_string_value(json_object_get(json_array_get(attempts, 1), "stdout")), "try 2\n");
    CHECK_INT(run_workflow_unchecked(project, "--force t")->status, 1);
    CHECK_STR(read_project_file(project, "tries"), "\n\n\n\n\n\n");
}

TEST(naming_tasks_runs_them_and_what_they_need)
{
    TestProject *project = create_workflow_project(
        "params: {k: [1, 2]}\n"
        "tasks:\n"
        "  - {id: a, command: 'echo {k} > {out.x}', outputs: {x: x}}\n"
        "  - {id: b, command: 'cp {in.x} {out.x}', inputs: {x: a.x}, outputs: {x: x}}\n"
        "  - {id: c, command: 'echo c > {out.x}', outputs: {x: x}}\n");
    CHECK_STR(run_workflow(project, "b/k=2"), "a/2 b/2");
    CHECK_STR(run_workflow(project, "c a"), "a/1 c");
    CHECK(project_has_file(project, "results/w/b/k=2/x"));
    CHECK_CONTAINS(run_workflow_unchecked(project, "b/k=3")->err, "no instance of 'b' has k=3");
}

TEST(a_missing_input_is_found_before_anything_runs)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - {id: split, command: 'touch began {out.x}', outputs: {x: x}}\n"
                                "  - {id: use, command: 'true', inputs: {x: split.x, y: spilt.x}}\n");
    const CommandResult *command_result = run_workflow_unchecked(project, "");
    CHECK_INT(command_result->status, 2);
    CHECK_CONTAINS(
        command_result->err,
        "w.yaml:3:56: there is no file 'spilt.x', and no task named 'spilt'; did you mean 'split'?");
    CHECK(json_object_get(command_result->json, "error") && !project_has_file(project, "began"));
}

TEST(a_large_gather_reaches_its_command_in_sweep_order)
{
    TestProject *project = create_workflow_project(
        "params: {i: {range: [1, 1500]}, pad: "
        "'a-long-value-that-makes-the-command-longer-than-one-argument-may-be'}\n"
        "tasks:\n"
        "  - {id: one, command: 'echo {i} > {out.x}', env: {P: '{pad}'}, outputs: {x: x}}\n"
        "  - {id: all, command: 'cat {in.x} | cat > {out.x}; head -2 {in.x.index} | cut -d, -f1',\n"
        "     inputs: {x: one.x}, outputs: {x: x}, gather: [i, pad]}\n");
    run_shell_checked(project, "xpflow run -q w.yaml && seq 1500 | cmp - results/w/all/x");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow log all | tail -2")->out, "i\n1\n");
}

TEST(commands_mean_the_same_with_and_without_a_shell)
{
    static const char *const commands[] = {
        "sort <in.txt >o 2>&1",    "ls in.txt none >>o 2>&1",
        "ls in.txt none 2>&1 1>o", "cat in.txt 2 > o",
        "cat < none > o",          "nothing-like-it > o",
        "./plain.sh > o",          "./in.txt > o",
        "A=1 env > /dev/null",     "exit 3",
        "cat in.txt > sub/o",      "> o cat in.txt",
        "cat in.txt >&2",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        TestProject *project =
            create_workflow_project(test_format_string("tasks: [{id: t, command: '%s'}]", commands[i]));
        run_shell_checked(
            project, "printf 'b\\na\\n' > in.txt; echo echo no first line > plain.sh; chmod +x plain.sh; "
                     "echo old > o");
        const CommandResult *shell = run_shell_checked(
            project, "LC_ALL=C bash -c '%s' >/dev/null 2>&1 && echo 0 || echo $?; cat o; echo old > o",
            commands[i]);
        run_workflow_unchecked(project, "");
        const json_t *attempt = json_array_get(
            json_object_get(run_shell_checked(project, "xpflow log --json")->json, "attempts"), 0);
        CHECK_STR(test_format_string("%d\n%s", (int)json_integer_value(json_object_get(attempt, "exit_code")),
                                     read_project_file(project, "o")),
                  shell->out);
    }
}
