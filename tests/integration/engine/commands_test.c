#include "tests/integration/engine_support.h"

/* A project whose task `t` has the output o.txt. `keys` are further YAML lines of the task. */
static TestProject *create_command_project(const char *command, const char *keys)
{
    g_autoptr(GString) indented = g_string_new(command);
    g_string_replace(indented, "\n", "\n      ", 0);
    return create_workflow_project(
        test_format_string("params: {k: \"it's $(x)\\\\\"}\ntasks:\n  - id: t\n    outputs: {o: o.txt}\n"
                           "    %s\n    command: |\n      %s\n",
                           keys, indented->str));
}

TEST(any_failed_line_or_pipeline_stage_fails_the_task)
{
    const char *commands[] = {"false\necho a > {out.o}",
                              "sh -c 'echo a; exit 3' | sort > {out.o}",
                              "x=$(false; echo a); echo $x > {out.o}",
                              "{ false; echo a; } | cat > {out.o}",
                              "sh -c 'kill -PIPE $$' | cat > {out.o}",
                              "sh -c 'kill -PIPE $$'; echo a > {out.o}",
                              "seq 1000000 | { head -1; false; } > {out.o}"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const CommandResult *result = run_workflow_unchecked(create_command_project(commands[i], ""), "");
        CHECK_THAT(g_str_equal(get_instances_by_state(result, "failed"), "t"), "did not fail: %s",
                   commands[i]);
    }
}

TEST(sigpipe_from_a_finished_reader_is_no_failure_in_any_context)
{
    TestProject *project =
        create_command_project("set -u\n"
                               "exec > {out.o}\n"
                               "seq 1000000 | head -1\n"
                               "yes 2 | cat | head -1 && echo 3\n"
                               "if seq 1000000 | grep -q 1; then echo 4; else echo wrong; fi\n"
                               "x=$(while :; do echo 5; done | head -1); echo $x\n"
                               "false | cat || echo 6",
                               "");
    CHECK_STR(run_workflow(project, ""), "t");
    CHECK_STR(read_result_file(project, "t/o.txt"), "1\n2\n3\n4\n5\n6\n");
}

TEST(values_stay_text_in_bash_quoting)
{
    TestProject *project =
        create_command_project("a=({k}); [[ {k} == \"{k}\" ]]; cat <<< $'{k}\\t'\"${a[0]}\" > {out.o}", "");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "t/o.txt"), "it's $(x)\\\tit's $(x)\\\n");
}

TEST(shell_selects_the_interpreter_and_is_in_the_key)
{
    TestProject *project = create_command_project("echo $0 > {out.o}", "shell: sh");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "t/o.txt"), "sh\n");
    run_shell_checked(project, "sed -i /shell:/d w.yaml");
    CHECK_CONTAINS(get_workflow_status(project), "the shell changed");
    CHECK_INT(
        run_workflow_unchecked(create_command_project("false; echo a > {out.o}", "shell: sh"), "")->status,
        1);

    project =
        create_command_project("import module\nprint(module.x, file=open('{out.o}', 'w'))", "shell: python3");
    write_project_file(project, "module.py", "x = 7\n");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "t/o.txt"), "7\n");
    CHECK_CONTAINS(run_workflow_unchecked(create_command_project("print('{k}')", "shell: python3"), "")->err,
                   "pass it through env");
    CHECK_CONTAINS(run_shell(create_command_project("a", "shell: no-such-shell"), "xpflow run w.yaml")->err,
                   "the shell 'no-such-shell' is not installed");
}

TEST(named_and_listed_variables_arrive_and_are_keyed_by_digest)
{
    TestProject *project = create_command_project(
        "echo \"${NAMED:-}\" $((COUNT + 1)) $(printenv LISTED OTHER) > {out.o}", "pass_env: [LISTED]");
    const char *run = "NAMED=%s COUNT=1 LISTED=%s OTHER=%s xpflow run w.yaml --json";
    run_shell_checked(project, run, "a", "private-value", "x");
    CHECK_STR(read_result_file(project, "t/o.txt"), "a 2 private-value\n");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, run, "a", "private-value", "y"), "ran"), "");
    CHECK_STR(get_instance_field(run_shell_checked(project, run, "b", "private-value", "y"), "t", "reason"),
              "the environment variable 'NAMED' changed");
    run_shell_checked(project, run, "b", "c", "y");
    CHECK_STR(read_result_file(project, "t/o.txt"), "b 2 c\n");
    CHECK_STR(run_shell(project, "grep -l private-value .xpflow/*.sqlite*")->out, "");
}

TEST(a_tag_on_a_list_or_map_is_an_error)
{
    const char *values[] = {"!range [1, 5]", "!file {a: b}"};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        TestProject *project = create_workflow_project(
            test_format_string("params: {k: %s}\ntasks: [{id: a, command: 'echo {k}'}]\n", values[i]));
        CHECK_CONTAINS(run_shell(project, "xpflow graph w.yaml")->err, "w.yaml:1:13: YAML takes '!");
    }
}
