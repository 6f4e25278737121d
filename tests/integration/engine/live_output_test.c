/* What a user sees of a running task: its log, the progress display, and `attach`, `cancel` and --detach. */
#include "tests/integration/engine_support.h"

#include "tests/integration/remote/worker_support.h"

#include <signal.h>

/* `script` gives the command a terminal. */
#define ON_TERMINAL(command) \
    "exec env TERM=xterm script -qefc 'stty cols 60 rows 20; " command "' screen >/dev/null </dev/null"

static const char gated_workflow[] = "ignore: [go, pid]\n"
                                     "tasks: [{id: t, outputs: {o: o}, command: 'echo $$ > pid; echo "
                                     "working; until [ -e go ]; do sleep 0.02; done;"
                                     " echo 1 > {out.o}; exit $(cat go)'}]";

static bool has_text(const TestProject *project, const char *file, const char *text)
{
    return project_has_file(project, file) && strstr(read_project_file(project, file), text);
}

/* A detached run would outlive a failed test. */
static void cancel_detached_runs(gpointer project)
{
    g_spawn_sync(((TestProject *)project)->root,
                 (char *[]){(char *)get_build_path("bin/xpflow"), "cancel", "--all", "--force", NULL}, NULL,
                 G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL, NULL, NULL, NULL);
}

static TestProject *create_detached_project(const char *workflow)
{
    return register_cleanup(create_workflow_project(workflow), cancel_detached_runs);
}

TEST(python_prints_reach_the_log_at_once_masked_and_survive_a_kill)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: python3 t.py, secrets: [TOKEN]}]");
    write_project_file(project, "t.py",
                       "import os, time\nprint('epoch 1', os.environ['TOKEN'])\ntime.sleep(600)\n");
    Process *run = start_shell(project, "TOKEN=hunter2hunter2 exec xpflow run w.yaml");
    WAIT_UNTIL(has_text(project, ".xpflow/logs/1/t.1.out", "epoch 1 ***\n"));
    process_send_signal(run, SIGKILL);
    process_wait(run);
    CHECK_CONTAINS(run_shell_checked(project, "xpflow log t")->out, "epoch 1 ***\n");
    CHECK_CONTAINS(run_shell(project, "xpflow attach")->err, "The run of w.yaml was killed");
    CHECK_CONTAINS(run_shell(project, ": > t.py; TOKEN=x xpflow run w.yaml && xpflow attach")->err,
                   "no active run");
}

TEST(the_prints_of_a_task_on_a_worker_are_shown_while_it_runs_and_as_it_stops)
{
    TestWorker *worker = worker_start("");
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: python3 t.py, secrets: [TOKEN]}]");
    write_project_file(project, "t.py",
                       "import os, signal, sys, time\n"
                       "signal.signal(signal.SIGTERM, lambda *_: (print('saved'), sys.exit(1)))\n"
                       "print('epoch 1', os.environ['TOKEN'])\ntime.sleep(600)\n");
    Process *run = start_shell(project, "export TOKEN=hunter2hunter2;" ON_TERMINAL("xpflow run w.yaml %s"),
                               format_worker_options(worker, NULL));
    WAIT_UNTIL(has_text(project, "screen", "  t  | epoch 1 ***"));
    run_shell_checked(project, "xpflow cancel");
    CHECK_INT(process_wait(run)->status, 130);
    CHECK_CONTAINS(run_shell_checked(project, "xpflow log t")->out, "epoch 1 ***\nsaved\n");
}

TEST(the_live_area_shows_the_last_version_of_a_redrawn_line_clipped_to_the_terminal)
{
    TestProject *project = create_workflow_project(
        "ignore: [go]\ntasks: [{id: t, command: 'sh t.sh; until [ -e go ]; do sleep 0.02; done'}]");
    write_project_file(project, "t.sh",
                       "printf '\\r 10%%|#  |\\r\\033[1m 50%%\\033[0m|## | \\033]0;title\\007and a tail that "
                       "is far too long to fit"
                       "\\r    \\r\\n\\033[A' >&2");
    Process *run = start_shell(project, ON_TERMINAL("xpflow run w.yaml"));
    WAIT_UNTIL(has_text(project, "screen", "  t  | 50%|## | and a tail that is far too lon\r\n"));
    run_shell_checked(project, "touch go");
    CHECK_INT(process_wait(run)->status, 0);
    CHECK(!has_text(project, "screen", "10%"));
    CHECK(!has_text(project, "screen", "error output"));
}

TEST(a_detached_run_outlives_its_caller_and_attach_ends_with_its_status)
{
    TestProject *project = create_detached_project(gated_workflow);
    /* The substitution returns only when no process has its pipe. */
    CHECK(json_is_true(json_object_get(
        run_shell_checked(project, "echo $(xpflow run w.yaml --detach --json 2>/dev/null 7>&1)")->json,
        "detached")));
    Process *watcher = start_shell(project, ON_TERMINAL("xpflow attach"));
    WAIT_UNTIL(has_text(project, "screen", "  t  | working"));
    Process *interrupted_watcher = start_shell(project, "exec xpflow attach w");
    WAIT_UNTIL(strstr(process_read_stderr(interrupted_watcher), "running t  | working"));
    process_send_signal(interrupted_watcher, SIGINT);
    CHECK_CONTAINS(process_wait(interrupted_watcher)->err, "The run of w.yaml continues");
    run_shell_checked(project, "echo 3 > next && mv next go");
    CHECK_INT(process_wait(watcher)->status, 1);
    const CommandResult *afterwards = run_shell(project, "xpflow attach");
    CHECK_INT(afterwards->status, 1);
    CHECK_CONTAINS(afterwards->err, "FAILED t: exit status 3");
    CHECK_STR(get_instances_by_state(afterwards, "failed"), "t");
    run_shell_checked(project, "echo 0 > go && xpflow run w.yaml --detach && xpflow attach");
    CHECK_STR(read_result_file(project, "t/o"), "1\n");
    CHECK_STR(run_shell_checked(project, "ls .xpflow/sessions-1 | wc -l")->out, "1\n");
}

TEST(cancel_stops_the_named_workflow_with_its_queued_run_and_no_other)
{
    TestProject *project = create_detached_project(gated_workflow);
    write_project_file(project, "other.yaml", "tasks: [{id: t, command: touch started; sleep 600}]");
    CHECK_CONTAINS(run_shell(project, "xpflow cancel")->err, "you have no active run in this project");
    Process *other = start_shell(project, "exec xpflow run other.yaml");
    run_shell_checked(project, "xpflow run w.yaml -d");
    WAIT_UNTIL(has_text(project, "pid", "\n") && project_has_file(project, "started"));
    run_shell_checked(project, "xpflow run w.yaml -d");
    CHECK_CONTAINS(run_shell(project, "xpflow cancel")->err, "several workflows are running");
    run_shell_checked(project, "xpflow cancel w.yaml");
    CHECK(has_process_exited(project, "pid"));
    CHECK_INT(run_shell(project, "xpflow attach w.yaml")->status, 130);
    CHECK_STR(run_shell_checked(project, "xpflow runs | grep -o -e interrupted -e running | sort")->out,
              "interrupted\nrunning\n");
    run_shell_checked(project, "xpflow cancel");
    CHECK_INT(process_wait(other)->status, 130);
}

TEST(a_forced_cancel_does_not_wait_for_the_grace_period)
{
    TestProject *project = create_detached_project(
        "tasks: [{id: t, grace_period: 1h, command: 'trap \"\" TERM; echo $$ > pid; sleep 3600'}]");
    run_shell_checked(project, "xpflow run w.yaml --detach");
    WAIT_UNTIL(has_text(project, "pid", "\n"));
    run_shell_checked(project, "xpflow cancel --force");
    WAIT_UNTIL(has_process_exited(project, "pid"));
    CHECK_CONTAINS(run_shell(project, "xpflow attach")->err, "was cancelled");
}

TEST(detach_reports_a_bad_workflow_itself_and_stores_no_secret)
{
    TestProject *project = create_detached_project(
        "params: {p: [a]}\ntasks: [{id: t, secrets: [TOKEN], command: 'echo {p}; false'}]");
    CHECK_INT(run_shell(project, "xpflow run w.yaml missing --detach")->status, 2);
    run_shell_checked(project, "TOKEN=hunter2hunter2 xpflow run w.yaml --detach --set p=hunter2hunter2");
    CHECK_CONTAINS(run_shell(project, "xpflow attach")->err, "$ echo ***; false");
    run_shell_checked(project, "! grep -r hunter2 .xpflow/sessions-1");
}

TEST(log_json_streams_any_bytes_in_constant_memory)
{
    TestProject *project = create_workflow_project("tasks: [{id: t, command: python3 t.py}]");
    /* Characters of three bytes straddle the boundaries of chunks. */
    write_project_file(project, "t.py",
                       "import os\nprint('\\u20ac' * 70000)\nos.write(2, b'a\\0\"\\xff\\xe2')\n");
    run_shell_checked(project,
                      "xpflow run w.yaml -q && xpflow log t --json | python3 -c 'import json, sys\n"
                      "a = json.load(sys.stdin)[\"attempts\"][0]\n"
                      "assert a[\"stdout\"] == \"\\u20ac\" * 70000 + \"\\n\"\n"
                      "assert a[\"stderr\"] == \"a\\0\\\"\\\\xff\\\\xe2\" and a[\"state\"] == \"ran\"'");
    run_shell_checked(project, "yes $(seq -s: 99) | head -c 100000000 > .xpflow/logs/1/t.1.out");
    CHECK_STR(run_shell_checked(project, "%s xpflow log t --json | tail -c 4", format_memory_limit(90))->out,
              "}]}\n");
}
