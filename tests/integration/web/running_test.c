#include "tests/integration/web/web_fixture.h"

#include "tests/integration/remote/worker_support.h"

#include <signal.h>

static const char *const long_running_workflow = "params: {n: [1, 2, 3]}\n"
                                                 "tasks:\n"
                                                 "  - {id: wait, command: 'echo {n}; sleep 50'}\n";

TEST(a_run_inherits_the_options_of_serve)
{
    ServeProcess *server =
        serve_start_process(create_workflow_project(long_running_workflow), "w.yaml -j 1 --set 'n=a b,$(c)'");
    serve_post_json(server, "run", "{}");
    json_t *run_state = serve_wait_for_counts(server, "wait", "waiting=1 running=1");
    CHECK_STR(format_json_path_value(run_state, "run.request.sets"), "[\"n=a b,$(c)\"]");
    CHECK_STR(format_json_path_value(run_state, "run.launched_here"), "true");
    serve_post_json(server, "cancel", "{'run': 1}");
    CHECK_STR(format_json_path_value(serve_wait_until_idle(server), "last_run.status"), "interrupted");
    serve_stop_process(server);
}

TEST(a_running_attempt_reports_its_worker)
{
    const TestWorker *worker = worker_start("");
    ServeProcess *server =
        serve_start_process(create_workflow_project(long_running_workflow),
                            test_format_string("w.yaml -s n=1 %s", format_worker_options(worker, NULL)));
    serve_post_json(server, "run", "{}");
    const char *name = test_format_string("127.0.0.1:%d", worker->port);
    serve_wait_for_counts(server, "wait", "running=1");
    WAIT_UNTIL(strstr(format_json_path_value(serve_get_json(server, "state"), "run.running.0.worker"), name));
    CHECK_CONTAINS(format_json_path_value(serve_get_json(server, "instance?instance=wait"), "worker"), name);
    serve_post_json(server, "cancel", "{'run': 1}");
    serve_wait_until_idle(server);
    CHECK_STR(format_json_path_value(serve_get_json(server, "instance?instance=wait"), "worker"), "null");
    serve_stop_process(server);
}

TEST(cancel_stops_only_the_specified_run_and_clears_the_queue)
{
    TestProject *project = create_workflow_project(long_running_workflow);
    ServeProcess *server = serve_start_process(project, "w.yaml");
    Process *run = start_shell(project, "exec xpflow run w.yaml -j 2");
    serve_wait_for_counts(server, "wait", "waiting=1 running=2");
    CHECK_STR(format_json_path_value(serve_post_json(server, "cancel", "{'run': 7}"), "stopping"), "false");
    CHECK_INT(serve_call_api(server, "POST", "retry", "{'instance': 'wait/n=1'}")->status, 409);

    serve_post_json(server, "run", "{}");
    serve_post_json(server, "run", "{}");
    CHECK_STR(format_json_path_value(serve_get_json(server, "state"), "launches.0.state"), "waiting");
    CHECK_STR(format_json_path_value(serve_post_json(server, "cancel", "{'run': 1}"), "withdrawn"), "1");
    CHECK_INT(process_wait(run)->status, 130);
    CHECK_STR(format_json_path_value(serve_wait_until_idle(server), "last_run.run"), "1");
    CHECK_STR(run_shell_checked(project, "ls .xpflow | grep -c live || true")->out, "0\n");
    serve_stop_process(server);
}

TEST(a_killed_run_is_not_reported_as_active)
{
    TestProject *project = create_workflow_project(long_running_workflow);
    ServeProcess *server = serve_start_process(project, "w.yaml");
    Process *run = start_shell(project, "exec xpflow run w.yaml -j 2");
    serve_wait_for_counts(server, "wait", "waiting=1 running=2");
    process_send_signal(run, SIGKILL);
    process_wait(run);
    json_t *run_state = serve_wait_until_idle(server);
    CHECK_STR(format_json_path_value(run_state, "run"), "null");
    CHECK_STR(format_json_path_value(run_state, "last_run.status"), "killed");
    CHECK_STR(format_json_path_value(serve_post_json(server, "cancel", "{'run': 1}"), "stopping"), "false");

    run = start_shell(project, "exec xpflow run w.yaml -j 3");
    CHECK_STR(format_json_path_value(serve_wait_for_counts(server, "wait", "running=3"), "run.id"), "2");
    process_send_signal(run, SIGTERM);
    process_wait(run);
    serve_stop_process(server);
}

TEST(states_are_not_reported_if_the_swept_files_of_a_run_have_changed)
{
    TestProject *project =
        create_workflow_project("params: {f: {files: 'in/*'}}\n"
                                "tasks: [{id: wait, command: 'echo {f} > started; sleep 50'}]\n");
    write_project_file(project, "in/b", "");
    Process *run = start_shell(project, "exec xpflow run w.yaml");
    WAIT_UNTIL(project_has_file(project, ".xpflow/live") && project_has_file(project, "started"));
    run_shell_checked(project, "mv in/b in/a");
    ServeProcess *server = serve_start_process(project, "w.yaml");
    json_t *run_state = serve_wait_for_counts(server, "wait", "waiting=1");
    CHECK_CONTAINS(format_json_path_value(run_state, "run.notices"), "cannot be shown");
    serve_post_json(server, "cancel", "{'run': 1}");
    CHECK_INT(process_wait(run)->status, 130);
    serve_stop_process(server);
}

TEST(a_retry_is_limited_to_the_targets_and_skips_unrelated_failures)
{
    TestProject *project = create_workflow_project(
        "params: {n: [a, b]}\n"
        "tasks:\n"
        "  - {id: first, command: 'cp {n} {out.x}', outputs: {x: x}}\n"
        "  - {id: second, command: 'cp {in.x} {out.x}', inputs: {x: first.x}, outputs: {x: x}}\n"
        "  - {id: third, command: 'cat {in.x} > {out.x}', inputs: {x: second.x}, outputs: {x: x}}\n");
    ServeProcess *server = serve_start_process(project, "w.yaml --keep-going");
    serve_post_json(server, "run", "{'targets': ['second']}");
    CHECK_CONTAINS(format_json_path_value(serve_wait_until_idle(server), "launches.0.messages"), "2 failed");
    run_shell_checked(project, "echo 1 > a; echo 2 > b");
    serve_post_json(server, "retry", "{'instance': 'first/n=a', 'targets': ['second']}");
    serve_wait_until_idle(server);
    CHECK_STR(run_shell_checked(project, "find results -type f | sort")->out,
              "results/w/first/n=a/x\nresults/w/second/n=a/x\n");
    serve_wait_for_counts(server, "first", "ran=1 failed=1");

    serve_post_json(server, "retry", "{'instance': 'first/n=a'}");
    serve_wait_until_idle(server);
    CHECK_STR(
        format_json_path_value(serve_get_json(server, "instance?instance=first/n%3Da"), "attempts.0.reason"),
        "rerun forced by --force or --retry");
    CHECK_STR(read_result_file(project, "third/n=a/x"), "1\n");
    serve_stop_process(server);
}

TEST(a_log_read_in_chunks_preserves_every_character)
{
    static const char text[] = "aé€😀b€€é😀😀z";
    TestProject *project =
        create_workflow_project(test_format_string("tasks: [{id: say, command: 'printf %s'}]\n", text));
    run_workflow(project, "");
    ServeProcess *server = serve_start_process(project, "w.yaml");
    for (int limit = 4; limit <= 6; limit++) {
        const char *concatenated = "", *offset = "0";
        while (strlen(concatenated) < strlen(text)) {
            json_t *chunk = serve_get_json(
                server, test_format_string("log?attempt=1&stream=stdout&limit=%d&offset=%s", limit, offset));
            CHECK(*format_json_path_value(chunk, "text"));
            concatenated = test_format_string("%s%s", concatenated, format_json_path_value(chunk, "text"));
            offset = format_json_path_value(chunk, "end");
        }
        CHECK_STR(concatenated, text);
    }
    CHECK_STR(format_json_path_value(serve_get_json(server, "log?attempt=1&stream=stdout&offset=-7"), "text"),
              "😀z");
    CHECK_STR(format_json_path_value(serve_get_json(server, "log?attempt=1&stream=stderr"), "size"), "0");
    serve_stop_process(server);
}

TEST(history_lineage_and_metrics_match_the_command_line)
{
    TestProject *project = create_workflow_project(
        "params: {n: [1, 2]}\n"
        "tasks: [{id: half, command: 'echo {n}.5 > {out.x}', outputs: {x: x.txt}}]\n");
    run_workflow(project, "-j 1");
    run_workflow(project, "--force half/n=2");
    ServeProcess *server = serve_start_process(project, "w.yaml");
    serve_wait_for_counts(server, "half", "cached=1 ran=1");
    CHECK(json_equal(serve_get_json(server, "runs"), run_shell_checked(project, "xpflow runs --json")->json));
    CHECK(json_equal(serve_get_json(server, "diff?before=1&after=2"),
                     run_shell_checked(project, "xpflow diff 1 2 --json")->json));
    CHECK_STR(format_json_path_value(serve_get_json(server, "lineage?instance=half/n%3D1"), "results"),
              format_json_path_value(
                  run_shell_checked(project, "xpflow why results/w/half/n=1/x.txt --json")->json, "results"));
    CHECK_STR(format_json_path_value(serve_get_json(server, "metrics?task=half"), "rows.1.x"), "2.5");
    CHECK_STR(format_json_path_value(serve_get_json(server, "results?task=half"), "files.1.path"),
              "results/w/half/n=2/x.txt");
    CHECK_STR(format_json_path_value(serve_get_json(server, "timeline?run=2"), "lanes.0.bars.0.instance"),
              "half/n=2");
    serve_stop_process(server);
}
