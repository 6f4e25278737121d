/* Workers on a real Slurm or Kubernetes. All but the first two of these run only inside
 * tests/clusters/run_in_namespace.sh. */
#include "tests/integration/cluster/cluster_support.h"

#include <signal.h>

TEST(an_invalid_executor_file_is_reported_by_line)
{
    static const char *const cases[][2] = {
        {"lab: {kind: slurm, partiton: x}",
         "executors.yaml:1:20: this kind of executor has no key 'partiton'; did you mean 'partition'?"},
        {"lab: {kind: slurm, time: 60}", "executors.yaml:1:26: give time a unit"},
        {"lab: {kind: kubernetes, workers: many}", "executors.yaml:1:34: workers must be an integer"},
        {"lab: {workers: 2}", "an executor needs `kind: slurm` or `kind: kubernetes`"},
        {"labs: {kind: slurm}", "there is no executor 'lab'; did you mean 'labs'?"},
    };
    TestProject *project = create_workflow_project("tasks: [{id: t, command: 'true'}]");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_project_file(project, "executors.yaml", cases[i][0]);
        const CommandResult *command_result = run_workflow_unchecked(project, "--executor lab");
        CHECK_CONTAINS(command_result->err, cases[i][1]);
        CHECK_INT(command_result->status, 2);
    }
}

static int count_workers(const TestProject *project)
{
    return (int)strtol(run_shell_checked(project, require_cluster(NULL) ? "squeue -h -t R | wc -l"
                                                                        : KUBECTL "get jobs -o name | wc -l")
                           ->out,
                       NULL, 10);
}

static void terminate_workers(const TestProject *project)
{
    run_shell_checked(project,
                      require_cluster(NULL) ? "scancel --me" : KUBECTL "delete pods --all --wait=false");
}

TEST(an_executor_file_may_have_slurms_form_of_time_and_empty_values)
{
    TestProject *project = create_workflow_project(ONE_TASK);
    write_project_file(project, "executors.yaml",
                       "lab: {kind: slurm, time: '1-02:30:00', partition: '', workers: , memory: }");
    run_shell_checked(
        project, "ln -s /bin/true sinfo; ln -s /bin/true squeue; printf '#!/bin/sh\\necho \"$@\" >&2; exit "
                 "1' > sbatch; chmod +x sbatch");
    CHECK_CONTAINS(run_shell(project, "PATH=$PWD:$PATH xpflow run w.yaml --executor lab")->err,
                   "--cpus-per-task=1 --time=1590 --job-name");
}

TEST(the_hybrid_workflow_matches_a_local_run_although_its_workers_are_terminated)
{
    require_cluster(NULL);
    const char *run =
        test_format_string("xpflow run %s --set ratings=%s --set model=popular,user-knn,bpr,ease",
                           get_source_path("workflows/hybrid.yaml"), get_shared_path("data/ml-100k/u.data"));
    TestProject *here = test_project_new(), *there = create_cluster_project("workers: 2", "");
    run_shell_checked(here, "%s", run);
    Process *remote = start_shell(there, "exec %s --executor lab", run);
    WAIT_UNTIL(strstr(process_read_stderr(remote), "ran score"));
    terminate_workers(there);
    const CommandResult *command_result = process_wait(remote);
    CHECK_THAT(command_result->status == 0, "%s", command_result->err);
    CHECK_CONTAINS(command_result->err, "requesting another worker");
    CHECK_STR(list_remaining_cluster_objects(there), "");
    run_shell_checked(there, "diff -rq results %s/results >&2", here->root);
    CHECK_STR(get_instances_by_state(run_shell_checked(there, "%s --json", run), "ran"), "");
}

TEST(nothing_is_left_after_a_failure_or_an_interrupt)
{
    TestProject *project = create_cluster_project(
        "", "tasks: [{id: fails, command: 'exit 3'}, {id: waits, command: 'echo began; sleep 600'}]");
    CHECK_INT(run_workflow_unchecked(project, "fails --executor lab")->status, 1);
    CHECK_STR(list_remaining_cluster_objects(project), "");
    Process *run = start_shell(project, "exec xpflow run w.yaml waits --executor lab");
    WAIT_UNTIL(logs_contain_text(project, "began"));
    process_send_signal(run, SIGINT);
    CHECK_INT(process_wait(run)->status, 130);
    CHECK_STR(list_remaining_cluster_objects(project), "");
}

TEST(workers_exit_after_the_run_is_killed_and_never_expose_the_token)
{
    TestProject *project =
        create_cluster_project("lease: 8s", "tasks: [{id: waits, command: 'echo began; sleep 600'}]");
    Process *run = start_shell(project, "exec xpflow run w.yaml --executor lab");
    WAIT_UNTIL(logs_contain_text(project, "began"));
    const char *token =
        run_shell_checked(
            project,
            require_cluster(NULL)
                ? "scontrol write batch_script $(squeue -h -o %%i) - | grep -Ex '[0-9a-f]{32}' | tr -d '\\n'"
                : KUBECTL "get secrets -o 'jsonpath={.items[0].data.token}' | base64 -d")
            ->out;
    CHECK_INT(strlen(token), 32);
    const char *shown =
        run_shell_checked(project,
                          "ps -ww -e -o args; %s; find . $HOME/spool $HOME/controller -type f -perm "
                          "/044 -exec cat {} + | tr -d '\\000'",
                          require_cluster(NULL) ? "scontrol show job" : KUBECTL "get jobs,pods -o yaml")
            ->out;
    CHECK(strstr(shown, "--lease=8s") && !strstr(shown, token));
    process_send_signal(run, SIGKILL);
    process_wait(run);
    WAIT_UNTIL(!*list_remaining_cluster_objects(project));
}

TEST(workers_are_sized_for_their_tasks_and_released_when_idle)
{
    TestProject *project =
        create_cluster_project("idle: 1s\n  cpus: 1\n  workers: 2",
                               "params: {i: [1, 2]}\n"
                               "tasks:\n"
                               "  - {id: small, command: 'sleep 2; echo {i} > {out.x}', outputs: {x: x}}\n"
                               "  - {id: large, command: 'echo $XPFLOW_CPUS cpus; sleep 600', cpus: 2, "
                               "memory: 300M, deps: small}\n");
    Process *run = start_shell(project, "exec xpflow run w.yaml --executor lab");
    WAIT_UNTIL(logs_contain_text(project, "2 cpus"));
    WAIT_UNTIL(count_workers(project) == 1);
    if (require_cluster(NULL))
        CHECK_STR(run_shell_checked(project, "squeue -h -t R -o '%%C %%m'")->out, "2 300M\n");
    else
        CHECK_STR(run_shell_checked(project, KUBECTL "get jobs -o 'jsonpath={..resources.requests}'")->out,
                  "{\"cpu\":\"2\",\"memory\":\"381681664\"}");
    process_send_signal(run, SIGTERM);
    CHECK_INT(process_wait(run)->status, 130);
}

TEST(a_task_that_fits_no_node_is_reported_immediately)
{
    TestProject *project = create_cluster_project("", "tasks: [{id: huge, command: 'true', memory: 900T}]");
    const CommandResult *command_result =
        run_shell(project, "KUBECONFIG=$HOME/admin.yaml xpflow run w.yaml --executor lab");
    CHECK_INT(command_result->status, 2);
    CHECK_CONTAINS(command_result->err, "task 'huge' cannot run: no node has 1 cpus, 0 gpus and 900.0");
}

TEST(a_worker_that_cannot_start_fails_the_run_with_the_cause)
{
    TestProject *project =
        create_cluster_project("program: /no/such/xpflow", "tasks: [{id: t, command: 'true'}]");
    const CommandResult *command_result = run_workflow_unchecked(project, "--executor lab");
    CHECK_INT(command_result->status, 1);
    CHECK_CONTAINS(get_instance_field(command_result, "t", "reason"), "/no/such/xpflow");
    CHECK_STR(list_remaining_cluster_objects(project), "");
}
