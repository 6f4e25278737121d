/* A task's processes: background writers, suspension, signals and descriptor limits. */
#include "tests/integration/engine_support.h"

#include <signal.h>

static TestProject *create_task_project(const char *settings, const char *command)
{
    return create_workflow_project(test_format_string(
        "tasks:\n  - id: t\n    outputs: {x: x}\n    %s\n    command: |\n      %s\n", settings, command));
}

static bool is_process_stopped(const TestProject *project, const char *pid_file)
{
    return run_shell(project, "grep -q '^State:.[Tt]' /proc/$(cat %s)/status", pid_file)->status == 0;
}

TEST(a_background_writer_of_an_output_is_waited_for)
{
    static const char *const commands[] = {
        "(echo a; sleep 0.2; echo b) > {out.x} &",
        "(sleep 0.2; printf 'a\\nb\\n' > {out.x}) &",
        "echo a > {out.x}; (sleep 0.2; echo b >> {out.x}) &",
        "printf 'b\\na\\n' | tee >(sleep 0.2; sort > {out.x}) > /dev/null",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        TestProject *project = create_task_project("", commands[i]);
        run_shell_checked(project, "XPFLOW_TRACER=%s xpflow run w.yaml", i % 2 ? "ptrace" : "auto");
        CHECK_STR(read_result_file(project, "t/x"), "a\nb\n");
    }
}

TEST(other_background_processes_are_killed)
{
    TestProject *project = create_task_project("", "sleep 600 > server.log & echo $! > {out.x}");
    run_workflow(project, "");
    CHECK(has_process_exited(project, "results/w/t/x"));
}

TEST(the_timeout_applies_to_a_background_writer)
{
    TestProject *project = create_task_project("timeout: 0.3s", "exec 3> {out.x}; sleep 600 &");
    CHECK_CONTAINS(get_instance_field(run_workflow_unchecked(project, ""), "t", "reason"), "timed out");
}

TEST(the_timeout_applies_to_a_loop_of_traced_calls)
{
    TestProject *project = create_task_project("timeout: 0.02s", "until [ -e never ]; do :; done");
    CHECK_CONTAINS(get_instance_field(run_workflow_unchecked(project, ""), "t", "reason"), "timed out");
}

/* The tracer hashes the whole file before the task can read one byte of it. */
TEST(tracing_time_does_not_count_towards_the_timeout)
{
    TestProject *project = create_task_project("timeout: 1s", "head -c 1 large > {out.x}");
    run_shell_checked(project, "truncate -s 2G large");
    CHECK_STR(run_workflow(project, ""), "t");
}

/* The kernel discards SIGTSTP in an orphaned process group, so the run gets a group of its own. */
TEST(suspending_a_run_stops_its_tasks_and_their_timeouts)
{
    TestProject *project = create_task_project(
        "timeout: 4s",
        "setsid sleep 600 & echo $! > pid.tmp; mv pid.tmp task.pid; read -r < gate; echo done > {out.x}");
    Process *run = start_shell(
        project,
        "mkfifo gate; exec python3 -c 'import os, signal; os.setpgid(0, 0); "
        "signal.signal(signal.SIGTSTP, signal.SIG_DFL); print(os.getpid(), file=open(\"run.pid\", \"w\")); "
        "os.execvp(\"xpflow\", \"xpflow run w.yaml\".split())'");
    WAIT_UNTIL(project_has_file(project, "task.pid"));
    process_send_signal(run, SIGTSTP);
    WAIT_UNTIL(is_process_stopped(project, "run.pid") && is_process_stopped(project, "task.pid"));
    g_usleep(4 * G_USEC_PER_SEC);
    process_send_signal(run, SIGCONT);
    WAIT_UNTIL(!is_process_stopped(project, "task.pid"));
    run_shell_checked(project, "timeout 60 sh -c 'echo > gate'");
    CHECK_INT(process_wait(run)->status, 0);
    CHECK_STR(read_result_file(project, "t/x"), "done\n");
}

TEST(scheduler_signals_stop_a_run_as_sigterm_does)
{
    static const int signals[] = {SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        TestProject *project = create_task_project(
            "grace_period: 1s", "trap 'touch terminated' TERM; touch started; while :; do sleep 0.05; done");
        Process *run = start_shell(project, "exec xpflow run w.yaml --json");
        WAIT_UNTIL(project_has_file(project, "started"));
        process_send_signal(run, signals[i]);
        const CommandResult *command_result = process_wait(run);
        CHECK_INT(command_result->status, 130);
        CHECK_STR(get_instances_by_state(command_result, "skipped"), "t");
        CHECK(project_has_file(project, "terminated"));
    }
}

TEST(tasks_wait_when_file_descriptors_are_short)
{
    TestProject *project = create_workflow_project(
        "params: {k: {range: [1, 30]}}\n"
        "tasks: [{id: t, outputs: {x: x}, command: 'echo out; echo error >&2; echo {k} > {out.x}'}]\n");
    const CommandResult *command_result =
        run_shell_checked(project, "ulimit -n 64; xpflow run w.yaml -j 30 --json");
    CHECK_INT(json_integer_value(json_object_get(command_result->json, "ran")), 30);
}
