/* Whatever happens to a run, nothing finished is lost and nothing unfinished counts. */
#include "tests/integration/engine_support.h"

#include <signal.h>

/* The slow task has a child that left its session, and one that ignores SIGTERM. */
static TestProject *create_slow_project(const char *more)
{
    return create_workflow_project(test_format_string(
        "tasks:\n"
        "  - {id: quick, command: 'echo 1 > {out.x}', outputs: {x: x}}\n"
        "  - id: slow\n"
        "    inputs: {x: quick.x}\n"
        "    outputs: {x: x}\n"
        "    grace_period: 200ms\n"
        "    %s\n"
        "    command: |\n"
        "      echo partial > {out.x}\n"
        "      if [ ! -e hurry ]; then\n"
        "        setsid sh -c 'echo $$ > daemon.tmp; mv daemon.tmp daemon; exec sleep 600' &\n"
        "        sh -c 'trap \"\" TERM; echo $$ > child.tmp; mv child.tmp child; exec sleep 600'\n"
        "      fi\n"
        "      echo whole > {out.x}\n",
        more));
}

static void check_recovery(const TestProject *project)
{
    WAIT_UNTIL(has_process_exited(project, "child") && has_process_exited(project, "daemon"));
    CHECK(!project_has_file(project, "results/w/slow"));
    write_project_file(project, "hurry", "");
    CHECK_STR(run_workflow(project, ""), "slow");
    CHECK_STR(read_result_file(project, "slow/x"), "whole\n");
}

static void check_signal(int signal, int status)
{
    TestProject *project = create_slow_project("");
    Process *run = start_shell(project, "exec xpflow run w.yaml --json");
    WAIT_UNTIL(project_has_file(project, "child") && project_has_file(project, "daemon"));
    process_send_signal(run, signal);
    const CommandResult *command_result = process_wait(run);
    CHECK_INT(command_result->status, status);
    if (signal != SIGKILL) {
        CHECK_STR(get_instances_by_state(command_result, "skipped"), "slow");
        CHECK(has_process_exited(project, "child") && has_process_exited(project, "daemon"));
    }
    check_recovery(project);
}

TEST(killed_run_ends_its_tasks_and_keeps_finished_ones)
{
    check_signal(SIGKILL, 128 + SIGKILL);
}

TEST(an_interrupt_ends_the_whole_process_tree)
{
    check_signal(SIGINT, 130);
    check_signal(SIGTERM, 130);
}

TEST(a_timeout_ends_the_whole_process_tree)
{
    TestProject *project = create_slow_project("timeout: 1.5s");
    const CommandResult *command_result = run_workflow_unchecked(project, "");
    CHECK_INT(command_result->status, 1);
    CHECK_STR(get_instance_field(command_result, "slow", "reason"), "timed out after 1.5 s");
    check_recovery(project);
}

TEST(a_task_that_ignores_sigterm_is_killed)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'trap \"\" TERM; sleep 600', timeout: 200ms, grace_period: 100ms}]");
    CHECK_CONTAINS(run_workflow_unchecked(project, "")->err, "timed out after 200 ms");
}

TEST(a_task_killed_by_sigkill_leaves_no_process)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'sleep 600 & echo $! > child; echo partial > "
                                "{out.x}; kill -9 $$', outputs: {x: x}}]");
    const CommandResult *command_result = run_workflow_unchecked(project, "");
    CHECK_INT(command_result->status, 1);
    CHECK_CONTAINS(command_result->err, "killed by signal 9");
    CHECK(has_process_exited(project, "child") && !project_has_file(project, "results/w/t"));
}

TEST(a_task_that_kills_its_supervisor_fails_alone)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: wild, command: 'sleep 600 & echo $! > child; kill -9 $PPID; wait'}\n"
        "  - {id: tame, command: 'true'}\n");
    const CommandResult *command_result = run_workflow_unchecked(project, "-k -j 1");
    CHECK_STR(get_instances_by_state(command_result, "failed"), "wild");
    CHECK_STR(get_instances_by_state(command_result, "ran"), "tame");
    WAIT_UNTIL(has_process_exited(project, "child"));
}

TEST(a_second_run_waits_and_readers_do_not)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'echo >> runs; echo working; read go < gate; echo 1 "
        "> {out.x}', outputs: {x: x}}]");
    run_shell_checked(project, "mkfifo gate");
    Process *first = start_shell(project, "exec xpflow run w.yaml --json");
    WAIT_UNTIL(project_has_file(project, "runs"));
    Process *second = start_shell(project, "exec xpflow run w.yaml --json");
    WAIT_UNTIL(strstr(process_read_stderr(second), "Waiting for xpflow (process"));
    CHECK_CONTAINS(get_workflow_status(project), "1 to run");
    WAIT_UNTIL(strstr(run_shell(project, "xpflow log t")->out, "working"));
    run_shell_checked(project, "echo > gate");
    CHECK_STR(get_instances_by_state(process_wait(first), "ran"), "t");
    CHECK_STR(get_instances_by_state(process_wait(second), "cached"), "t");
    CHECK_STR(read_project_file(project, "runs"), "\n");
}

TEST(a_missing_output_fails_the_task_by_name)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'echo 1 > {out.a}', outputs: {a: a.txt, model: m.bin}}]");
    const CommandResult *command_result = run_workflow_unchecked(project, "");
    CHECK_INT(command_result->status, 1);
    CHECK_CONTAINS(command_result->err, "did not write its output 'model' (m.bin)");
    CHECK(!project_has_file(project, "results/w/t"));
}

TEST(a_failed_rerun_unpublishes_the_old_result_and_keeps_partial_outputs)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: t, command: 'sh step.sh > {out.x}', outputs: {x: x}}\n"
        "  - {id: after, command: 'cp {in.x} {out.x}', inputs: {x: t.x}, outputs: {x: x}}\n");
    write_project_file(project, "step.sh", "echo good\n");
    run_workflow(project, "");
    write_project_file(project, "step.sh", "echo half; seq 100 >&2; echo the cause >&2; exit 4\n");
    const CommandResult *command_result = run_workflow_unchecked(project, "");
    CHECK_CONTAINS(command_result->err, "FAILED t: exit status 4\n    $ sh step.sh > ");
    CHECK_CONTAINS(command_result->err, "| 100\n    | the cause\n");
    CHECK_STR(get_instances_by_state(command_result, "skipped"), "after");
    CHECK(!project_has_file(project, "results/w/t") && !project_has_file(project, "results/w/after"));
    CHECK_STR(read_project_file(project, ".xpflow/logs/2/t.1.files/x"), "half\n");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow log t")->out, "\n1\n2\n3\n");
    CHECK_CONTAINS(get_workflow_status(project), "step.sh changed");

    write_project_file(project, "step.sh", "echo good\n");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "after/x"), "good\n");
}

static TestProject *create_chain_project(const char *second_command)
{
    return create_workflow_project(
        test_format_string("params: {k: 1}\n"
                           "tasks:\n"
                           "  - {id: a, command: 'echo true{k} > {out.x}', outputs: {x: x}}\n"
                           "  - {id: b, command: '%s', inputs: {x: a.x}, outputs: {x: x}}\n",
                           second_command));
}

TEST(an_edited_result_is_backed_up_and_restored)
{
    TestProject *project = create_chain_project("cp {in.x} {out.x}");
    run_workflow(project, "");
    run_shell_checked(project,
                      "cp -p results/w/a/x old; echo false > results/w/a/x; touch -r old results/w/a/x");
    const CommandResult *command_result = run_workflow_unchecked(project, "");
    CHECK_STR(get_instances_by_state(command_result, "ran"), "");
    CHECK_CONTAINS(command_result->err,
                   "results/w/a/x was edited; the edited version is now at .xpflow/edited/2/w/a/x");
    CHECK_STR(read_project_file(project, ".xpflow/edited/2/w/a/x"), "false\n");
    CHECK_STR(read_result_file(project, "a/x"), "true1\n");

    write_project_file(project, "results/w/a/x", "before a rerun");
    run_workflow(project, "--set k=2");
    CHECK_STR(read_project_file(project, ".xpflow/edited/3/w/a/x"), "before a rerun");
    write_project_file(project, "results/w/a/x", "before the sweep grows");
    run_workflow(project, "--set k=1,2");
    CHECK_STR(read_project_file(project, ".xpflow/edited/4/w/a/x"), "before the sweep grows");
}

TEST(a_task_that_writes_to_its_input_leaves_the_store_intact)
{
    TestProject *project = create_chain_project("cp {in.x} {out.x}; echo spoilt >> {in.x}");
    CHECK_STR(run_workflow(project, ""), "a/1 b/1");
    CHECK_STR(read_result_file(project, "a/x"), "true1\n");
    run_shell_checked(project, "rm -r results");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "a/x"), "true1\n");
    CHECK_STR(read_result_file(project, "b/x"), "true1\n");
}

TEST(a_symlink_output_becomes_a_regular_file)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - {id: t, command: 'ln {in.x} {out.hard}; ln -s $PWD/{in.x} {out.soft}',\n"
                                "     inputs: {x: in.txt}, outputs: {hard: hard, soft: soft}}\n");
    write_project_file(project, "in.txt", "old");
    CHECK(!strstr(run_workflow_unchecked(project, "")->err, "again"));
    write_project_file(project, "in.txt", "new");
    CHECK_STR(run_shell_checked(project, "cat results/w/t/hard results/w/t/soft")->out, "oldold");
}

TEST(on_a_network_file_system_the_index_uses_no_shared_memory)
{
    TestProject *project = create_chain_project("cp {in.x} {out.x}");
    write_project_file(
        project, "nfs.c",
        "#include <sys/vfs.h>\nint statfs(const char *p, struct statfs *s) { s->f_type = 0x6969; "
        "return 0; }\n");
    run_shell_checked(project, "gcc -shared -fPIC nfs.c -o nfs.so");
    const char *run = "ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=./nfs.so xpflow run w.yaml --json";
    const char *format_bytes =
        "od -An -tu1 -j18 -N1 .xpflow/index.sqlite | tr -d ' '"; /* 2 with a write-ahead log */
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"), "a/1 b/1");
    CHECK_STR(run_shell_checked(project, "%s", format_bytes)->out, "1\n");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(run_shell_checked(project, "%s", format_bytes)->out, "2\n");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "cached"), "a/1 b/1");
    CHECK_STR(run_shell_checked(project, "%s", format_bytes)->out, "1\n");
}

TEST(values_reach_the_command_as_their_text)
{
    TestProject *project = create_workflow_project(
        "params: {v: ['a  b', \"it's\", $(echo X), 1.0e-5, 007, no, '\"`q`\\', '*', '', ~, ../up]}\n"
        "tasks:\n"
        "  - id: t\n"
        "    command: printf '[%s]' {v} '{v}' \"{v}\" \"$V\" > {out.x}\n"
        "    env: {V: '{v}'}\n"
        "    outputs: {x: x}\n"
        "  - {id: all, command: 'cat {in.x} > {out.x}', inputs: {x: t.x}, outputs: {x: x}, gather: v}\n");
    run_workflow(project, "");
    const char *expected = "";
    for (const char *const *v = (const char *const[]){"a  b", "it's", "$(echo X)", "1.0e-5", "007", "no",
                                                      "\"`q`\\", "*", "", "~", "../up", NULL};
         *v; v++)
        expected = test_format_string("%s[%s][%s][%s][%s]", expected, *v, *v, *v, *v);
    CHECK_STR(read_result_file(project, "all/x"), expected);
    CHECK(project_has_file(project, "results/w/t/v=..%2Fup/x"));
}

TEST(a_secret_reaches_its_task_and_is_stored_nowhere)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - id: t\n"
                                "    secrets: [API_KEY]\n"
                                "    command: printf 'key %.4s' $API_KEY; sleep 0.05; echo ${API_KEY#????}; "
                                "echo ${#API_KEY} > {out.x}\n"
                                "    outputs: {x: x}\n"
                                "  - {id: other, command: 'env > {out.x}', outputs: {x: x}}\n");
    CHECK_CONTAINS(run_workflow_unchecked(project, "t")->err, "the task needs the secret API_KEY");
    run_shell_checked(project, "API_KEY=hunter2hunter2 xpflow run w.yaml");
    CHECK_STR(read_result_file(project, "t/x"), "14\n");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow log t")->out, "\nkey ***\n");
    CHECK_INT(run_shell(project, "grep -r hunter2 .")->status, 1);
}
