/* Pipelines and && lists of simple commands run without a shell, and must behave as they do under bash. */
#include "tests/integration/engine_support.h"

static const char *const commands[] = {
    "sort in | uniq > OUT",
    "cat < in|tr a b|sort -r >OUT",
    "yes | cat | head -3 > OUT",
    "sh -c 'exit 3' | sh -c 'cat; exit 4' | cat > OUT",
    "sh -c 'exit 141' | cat > /dev/null",
    "yes | sh -c 'exit 5'",
    "sh -c 'kill -TERM $$' | cat > OUT",
    "cat in | sh -c 'cat > /dev/null; kill -PIPE $$'",
    "cat missing in 2>&1 | sort > OUT",
    "cat in > OUT | cat",
    "cat in | cat < missing",
    "cat in | ./no-shebang > OUT",
    "cat in | ./in",
    "cp in OUT && cat in >> OUT && sort in | uniq >> OUT",
    "cp in OUT && grep -q z in && cat in >> OUT",
    "cp in OUT && no-such-program",
    "cp in OUT && ./no-shebang 2>&1 >> OUT",
    "cp shadow bin/tac && tac in > OUT && rm bin/tac",
    "mkfifo fifo && cat in > fifo | cat < fifo > OUT && rm fifo",
    "sh -c 'sleep 30 > /dev/null 2>&1 & echo $! > pid' && xargs kill < pid && cp in OUT",
    "cp in OUT && ulimit -n 77 && sh -c 'ulimit -n' > OUT",
    "basename -a 'a  b' \"c|d\"'&&'e '' '>' > OUT",
    "cat in | cat > OUT &&\n cat in >> OUT\n",
    "cat in || cat in > OUT",
    "cat in | cat > OUT &&",
};

static const char *describe_outcome(const TestProject *project, const json_t *attempts, const char *task)
{
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        const json_t *attempt = json_array_get(attempts, i);
        if (!g_str_equal(json_string_value(json_object_get(attempt, "task")), task))
            continue;
        const char *output =
            run_shell(project, "cat results/w/%s/o .xpflow/logs/1/%s.1.files/o", task, task)->out;
        return test_format_string("status %d, stdout '%s', output '%s'",
                                  (int)json_integer_value(json_object_get(attempt, "exit_code")),
                                  json_string_value(json_object_get(attempt, "stdout")), output);
    }
    return test_format_string("%s did not run", task);
}

static void compare_with_bash(const char *tracer)
{
    g_autoptr(GString) workflow = g_string_new("ignore: [bin, fifo, pid]\ntasks:\n");
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(commands); i++) {
        /* A comment makes a command need the shell. */
        g_autoptr(GString) command =
            g_string_append(g_string_new(i % 2 ? "# comment\n" : ""), commands[i / 2]);
        g_string_replace(command, "OUT", "{out.o}", 0);
        g_string_replace(command, "\n", "\n    ", 0);
        g_string_append_printf(workflow, "- id: t%zu\n  outputs: {o: o}\n  command: |-\n    %s\n", i,
                               command->str);
    }
    TestProject *project = create_workflow_project(workflow->str);
    write_project_file(project, "in", "b\na\nb\n");
    write_project_file(project, "no-shebang", "echo out; echo err >&2\n");
    write_project_file(project, "shadow", "#!/bin/sh\necho shadowed\n");
    run_shell(project,
              "chmod +x no-shebang shadow; mkdir bin; PATH=$PWD/bin:$PATH XPFLOW_TRACER=%s xpflow run w.yaml "
              "-k -j1",
              tracer);
    const json_t *attempts =
        json_object_get(run_shell_checked(project, "xpflow log --json")->json, "attempts");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const char *direct = describe_outcome(project, attempts, test_format_string("t%zu", 2 * i));
        const char *in_bash = describe_outcome(project, attempts, test_format_string("t%zu", 2 * i + 1));
        CHECK_THAT(g_str_equal(direct, in_bash), "%s\nwithout a shell: %s\nin bash: %s", commands[i], direct,
                   in_bash);
    }
    CHECK_STR(read_result_file(project, "t0/o"), "a\nb\n");
}

TEST(lists_have_the_status_and_output_that_bash_gives_them)
{
    compare_with_bash("auto");
    compare_with_bash("ptrace");
}

TEST(a_list_starts_no_shell_and_depends_on_each_of_its_programs_and_files)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, outputs: {o: o}, command: 'cat a | ./tool > {out.o} && cat < b >> {out.o}'}]");
    write_project_file(project, "tool", "#!/bin/sh\ncat - /proc/$PPID/comm\n");
    run_shell_checked(project, "chmod +x tool; echo a > a; echo b > b");
    run_workflow(project, "");
    CHECK_CONTAINS(read_result_file(project, "t/o"), "a\nxpflow-superv");
    CHECK_STR(run_workflow(project, ""), "");
    for (const char *const *file = (const char *const[]){"a", "b", "tool", NULL}; *file; file++) {
        run_shell_checked(project, "echo >> %s", *file);
        CHECK_STR(run_workflow(project, ""), "t");
    }
}

TEST(a_list_that_is_stopped_starts_no_further_command)
{
    TestProject *project = create_workflow_project("tasks: [{id: t, command: sh first.sh && touch second}]");
    write_project_file(project, "first.sh", "trap 'exit 0' TERM; touch started; sleep 60 & wait\n");
    Process *run = start_shell(project, "exec xpflow run w.yaml");
    WAIT_UNTIL(project_has_file(project, "started"));
    run_shell_checked(project, "xpflow cancel");
    CHECK_INT(process_wait(run)->status, 130);
    CHECK(!project_has_file(project, "second"));
}
