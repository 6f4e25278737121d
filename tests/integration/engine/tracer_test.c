/* Tracing does not change what a program does, on either back end. */
#include "tests/integration/engine_support.h"

static const char *const backends[] = {"auto", "ptrace"};

static const CommandResult *run_with_tracer(const TestProject *project, const char *backend)
{
    return run_shell_checked(project, "XPFLOW_TRACER=%s xpflow run w.yaml --json", backend);
}

static TestProject *create_task_project(const char *command)
{
    return create_workflow_project(
        test_format_string("tasks:\n  - id: t\n    outputs: {x: x}\n    command: |\n      %s\n", command));
}

static void check_probe(const char *mode)
{
    for (size_t i = 0; i < G_N_ELEMENTS(backends); i++) {
        TestProject *project = create_task_project(
            test_format_string("%s %s > {out.x}", get_build_path("tests/signal-probe"), mode));
        const CommandResult *command_result = run_with_tracer(project, backends[i]);
        CHECK_THAT(g_str_equal(read_result_file(project, "t/x"), "0 failures\n"),
                   "probe %s with tracer %s: %s", mode, backends[i], read_result_file(project, "t/x"));
        bool restarts_untraced = g_str_equal(mode, "debugger") && g_str_equal(backends[i], "ptrace");
        CHECK_INT(strstr(command_result->err, "not traced") != NULL, restarts_untraced);
    }
}

TEST(signals_do_not_interrupt_traced_calls)
{
    check_probe("timer");
    check_probe("thread");
    check_probe("fork");
    check_probe("sigint");
}

TEST(signals_still_interrupt_blocking_calls)
{
    check_probe("blocking");
    check_probe("flags");
}

TEST(an_ignored_signal_interrupts_no_call)
{
    check_probe("ignored");
}

TEST(a_task_can_use_ptrace)
{
    check_probe("debugger");
}

TEST(ptrace_is_not_attached_without_need)
{
    TestProject *project =
        create_task_project("python3 -c \"print(open('/proc/self/status').read())\" > {out.x}");
    run_with_tracer(project, "seccomp");
    CHECK_CONTAINS(read_result_file(project, "t/x"), "TracerPid:\t0\n");
}

TEST(an_old_kernel_is_traced_with_ptrace)
{
    TestProject *external = test_project_new();
    write_project_file(external, "data", "old");
    TestProject *project = create_task_project("cat $(cat location) > {out.x}");
    write_project_file(project, "location", get_project_path(external, "data"));
    const char *run = "setarch --uname-2.6 xpflow run w.yaml --json";
    run_shell_checked(project, "%s", run);
    write_project_file(project, "notes", "unrelated");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"), "");
    write_project_file(external, "data", "new");
    run_shell_checked(project, "%s", run);
    CHECK_STR(read_result_file(project, "t/x"), "new");
}

TEST(an_untraced_task_is_reported)
{
    TestProject *project = create_task_project("echo 1 > {out.x}");
    CHECK_STR(run_shell_checked(project, "xpflow status w.yaml")->err, "");
    CHECK_CONTAINS(run_shell_checked(project, "XPFLOW_TRACER=none xpflow status w.yaml")->err,
                   "not traced on this machine");
    CHECK_CONTAINS(run_with_tracer(project, "none")->err, "t was not traced");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow status w.yaml")->err,
                   "1 of the results was not traced");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow why results/w/t/x")->out, "not traced");
}

TEST(directories_that_an_untraced_command_names_count_in_full)
{
    static const char *const commands[] = {
        "grep -rh . \"$DATA/my set\"", "cat $DATA/*/*/file", "cat ~/*/deep/file",
        "cd ${{DATA}} && cat */deep/file",
        "python3 -c 'import os, sys; print(open(sys.path[1] + os.sep + \"file\").read())'"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        TestProject *external = test_project_new();
        write_project_file(external, "my set/deep/file", "old");
        TestProject *project = create_task_project(test_format_string("(%s) > {out.x}", commands[i]));
        const char *run = test_format_string(
            "XPFLOW_TRACER=none DATA=%s HOME=%s PYTHONPATH='%s' xpflow run w.yaml --json", external->root,
            external->root, strstr(commands[i], "python") ? get_project_path(external, "my set/deep") : "");
        run_shell_checked(project, "%s", run);
        CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"), "");
        write_project_file(external, "my set/deep/file", "new");
        run_shell_checked(project, "%s", run);
        CHECK_CONTAINS(read_result_file(project, "t/x"), "new");
    }
}

TEST(an_unknown_tracer_is_an_error)
{
    const CommandResult *command_result =
        run_shell(create_task_project("true"), "XPFLOW_TRACER=strace xpflow run w.yaml");
    CHECK_INT(command_result->status, 1);
    CHECK_CONTAINS(command_result->err, "XPFLOW_TRACER is 'strace'; expected auto, seccomp, ptrace or none");
}
