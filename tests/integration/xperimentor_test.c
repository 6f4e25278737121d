/* Xperimentor's files, and its Task Executor's protocol from both sides. */
#include "tests/integration/remote/worker_support.h"

#include <signal.h>

/* Each instance as COMMAND<DEP,DEP with the commands' last words, in graph order. */
static const char *list_edges(const TestProject *project)
{
    const json_t *tasks =
        json_object_get(run_shell_checked(project, "xpflow graph w.yaml --format json")->json, "tasks");
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i), *deps = json_object_get(task, "deps");
        g_string_append(text, strrchr(json_string_value(json_object_get(task, "command")), ' ') + !i);
        for (size_t k = 0; k < json_array_size(deps); k++) {
            const json_t *dep = json_array_get(tasks, (size_t)json_integer_value(json_array_get(deps, k)));
            g_string_append_printf(text, "%c%s", k ? ',' : '<',
                                   strrchr(json_string_value(json_object_get(dep, "command")), ' ') + 1);
        }
    }
    return register_cleanup(g_string_free(text, FALSE), g_free);
}

static TestProject *list_pruned_edges(const char *pruning)
{
    return create_workflow_project(test_format_string("processes:\n"
                                                      "  - {id: 1, command: 'echo a{x}'}\n"
                                                      "  - {id: 2, command: 'echo b{x}{y}', deps: [1]}\n"
                                                      "recipeDefaults: {x: [1, 2], y: [7]}\n"
                                                      "recipes: [{id: r, uses: {y: [8]}, pruning: %s}]\n",
                                                      pruning));
}

TEST(pruning_joins_instances_that_agree_on_the_params_that_both_have)
{
    CHECK_STR(list_edges(list_pruned_edges("[x]")), "a1 a2 b18<a1 b28<a2");
    CHECK_STR(list_edges(list_pruned_edges("[x, y]")), "a1 a2 b18<a1 b28<a2");
    CHECK_STR(list_edges(list_pruned_edges("[y]")), "a1 a2 b18<a1,a2 b28<a1,a2");
    CHECK_STR(list_edges(list_pruned_edges("[]")), "a1 a2 b18<a1,a2 b28<a1,a2");
}

TEST(a_file_in_the_form_that_recsysexp_writes_runs)
{
    TestProject *project =
        create_workflow_project("clusterIp: 127.0.0.1\n"
                                "recipeDefaults:\n  Alg: []\n  DB:\n  - ml-100k\n  Fold: []\n  MF: []\n"
                                "recipes:\n- id: Exp\n  pruning:\n  - Fold\n  - Alg\n  uses:\n    Alg: []\n"
                                "    DB:\n    - ml-1m\n    Fold:\n    - F1234-5\n    - F1235-4\n    MF: []\n"
                                "tasks:\n- command: echo {DB} > dataset\n  id: dataset\n"
                                "- command: cat dataset > {Fold}\n  deps:\n  - dataset\n  id: algorithm\n");
    run_workflow(project, "");
    CHECK_STR(run_shell_checked(project, "cat F1234-5 F1235-4")->out, "ml-1m\nml-1m\n");
}

static TestProject *create_example_with_endpoint(const char *url)
{
    TestProject *project = test_project_new();
    run_shell_checked(project, "sed 's|^clusterEndpoint:.*|clusterEndpoint: %s|' %s > w.yaml", url,
                      get_source_path("examples/xperimentor/workflow.yaml"));
    return project;
}

TEST(the_example_runs_here_and_a_shared_instance_runs_once)
{
    TestWorker *watched = worker_start_fault_proxy(worker_start(""), "none");
    TestProject *project = create_example_with_endpoint(watched->url);
    const CommandResult *command_result = run_workflow_unchecked(project, "");
    CHECK_INT(json_integer_value(json_object_get(command_result->json, "ran")), 3 + 6 + 6);
    CHECK_CONTAINS(command_result->err, "this run is local");
    CHECK_STR(read_project_file(project, "out/mean-5-fold-2"), "8\n");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(process_read_stderr(watched->process), "");
}

TEST(the_example_runs_on_workers_and_its_files_come_back)
{
    TestWorker *first = worker_start(""), *second = worker_start("");
    TestProject *project = create_example_with_endpoint(first->url);
    run_workflow(project, format_worker_options(first, second));
    CHECK_STR(read_project_file(project, "out/mean-10-fold-3"), "16.5\n");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(the_example_runs_on_a_task_executor_when_asked_to)
{
    TestWorker *executor = worker_start("");
    TestProject *project = create_example_with_endpoint(test_format_string("127.0.0.1:%d", executor->port));
    const CommandResult *command_result =
        run_workflow_unchecked(project, "--executor task-executor --recipe quick");
    CHECK_STR(get_instance_field(command_result, "evaluate", "executor"), "task-executor");
    CHECK_STR(read_project_file(executor->home, "out/mean-5-fold-1"), "7\n");
    CHECK(!project_has_file(project, "out"));
    command_result = run_shell(project, "XPFLOW_TOKEN= xpflow run w.yaml --executor task-executor");
    CHECK_INT(command_result->status, 2);
    CHECK_CONTAINS(command_result->err, "XPFLOW_TOKEN");
    worker_stop(executor, SIGTERM);
    CHECK_CONTAINS(run_workflow_unchecked(project, "--executor task-executor")->err,
                   "cannot use the Task Executor");
}

TEST(a_task_executors_failures_and_limits_are_reported)
{
    TestWorker *executor = worker_start("");
    TestProject *project = create_workflow_project(test_format_string(
        "clusterEndpoint: %s/run\n"
        "tasks: [{id: bad, command: 'echo $WHY >&2; exit 4', env: {WHY: no luck}},\n"
        "        {id: slow, command: 'echo $$ > pid; sleep 600', timeout: 1s, deps: [warns]},\n"
        "        {id: warns, command: 'echo careful >&2'},\n"
        "        {id: files, command: 'echo > {out.o}', outputs: {o: o}}]",
        executor->url));
    const CommandResult *command_result = run_workflow_unchecked(project, "--executor task-executor -k -j 1");
    CHECK_STR(get_instances_by_state(command_result, "ran"), "warns");
    CHECK_STR(get_instance_field(command_result, "bad", "reason"), "exit status 4");
    CHECK(logs_contain_text(project, "no luck"));
    CHECK_CONTAINS(get_instance_field(command_result, "slow", "reason"), "timed out");
    CHECK_CONTAINS(get_instance_field(command_result, "files", "reason"), "use --worker");
    WAIT_UNTIL(has_process_exited(executor->home, "pid"));
    worker_stop(executor, SIGTERM);
}

TEST(a_worker_answers_in_the_task_executors_protocol)
{
    TestWorker *worker = worker_start("");
    CHECK_CONTAINS(worker_send_request(worker, "/check", ""), "200 xpflow worker");
    CHECK_STR(
        worker_send_request(worker, "/run", "-d '{\"id\": 7, \"command\": \"echo a; echo b >&2; exit 3\"}'"),
        "200 {\"requestedJSON\":{\"id\":7,\"command\":\"echo a; echo b >&2; exit 3\"},"
        "\"return_code\":3,\"stdout\":\"a\\n\",\"stderr\":\"b\\n\"}\n");
    CHECK_CONTAINS(worker_send_request(worker, "/run",
                                       "-d '{\"command\": \"echo \\\"a  b\\\" $HOME;\", \"shell\": false}'"),
                   "\"stdout\":\"a  b $HOME;\\n\"");
    worker_stop(worker, SIGTERM);
}
