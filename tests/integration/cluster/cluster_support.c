#include "tests/integration/cluster/cluster_support.h"

#include <signal.h>

bool require_cluster(const char *kind)
{
    const char *there = g_getenv("XPFLOW_TEST_CLUSTER");
    if (!there || (kind && !g_str_equal(kind, there)))
        test_skip(test_format_string("it needs %s; see ./dev test-clusters", kind ? kind : "a cluster"));
    return g_str_equal(there, "slurm");
}

void write_executor_config(const TestProject *project, const char *settings)
{
    write_project_file(
        project, "executors.yaml",
        test_format_string("lab:\n  <<: {kind: %s}\n  %s\n",
                           require_cluster(NULL) ? "slurm" : "kubernetes, pod: {hostNetwork: true}",
                           settings));
}

TestProject *create_cluster_project(const char *settings, const char *workflow)
{
    require_cluster(NULL);
    TestProject *project = create_workflow_project(workflow);
    write_executor_config(project, settings);
    return project;
}

const char *list_remaining_cluster_objects(const TestProject *project)
{
    return run_shell_checked(project, require_cluster(NULL) ? "squeue -h -M all -o %%i"
                                                            : KUBECTL "get jobs,pods,secrets -o name")
        ->out;
}

Process *run_until_message(const TestProject *project, const char *words)
{
    Process *run = start_shell(project, "exec xpflow run w.yaml --executor lab");
    WAIT_UNTIL(strstr(process_read_stderr(run), words));
    return run;
}

void check_interrupts(const TestProject *project, Process *run)
{
    process_send_signal(run, SIGINT);
    CHECK_INT(process_wait(run)->status, 130);
    CHECK_STR(list_remaining_cluster_objects(project), "");
}

void check_run_waits(const TestProject *project, const char *reason)
{
    check_interrupts(project, run_until_message(project, reason));
}

const CommandResult *check_run_finishes(const TestProject *project, Process *run)
{
    const CommandResult *command_result = process_wait(run);
    CHECK_THAT(command_result->status == 0, "%s", command_result->err);
    CHECK_STR(list_remaining_cluster_objects(project), "");
    return command_result;
}

static void run_cleanup_command(gpointer code)
{
    g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", code, NULL}, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL,
                 NULL, NULL, NULL, NULL);
    g_free(code);
}

void register_cleanup_command(const char *code)
{
    register_cleanup(g_strdup(code), run_cleanup_command);
}
