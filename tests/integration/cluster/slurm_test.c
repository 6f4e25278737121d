/* What is particular to Slurm. These run only inside tests/clusters/run_in_namespace.sh. */
#include "tests/integration/cluster/cluster_support.h"

TEST(slurm_reports_why_a_job_is_pending_or_rejected)
{
    require_cluster("slurm");
    TestProject *project = create_cluster_project("partition: closed", ONE_TASK);
    check_run_waits(project, "a worker is waiting: the partition is down (PartitionDown)");
    write_executor_config(project, "time: 2h");
    CHECK_CONTAINS(run_workflow_unchecked(project, "--executor lab")->err,
                   "the job can never start (Partition");
    write_executor_config(project, "sbatch: --constraint=none");
    CHECK_CONTAINS(run_workflow_unchecked(project, "--executor lab")->err, "Invalid feature specification");
    write_executor_config(project, "partition: none");
    CHECK_CONTAINS(run_workflow_unchecked(project, "--executor lab")->err, "Slurm has no partition 'none'");
}

TEST(slurm_gives_a_task_its_own_gpus)
{
    require_cluster("slurm");
    TestProject *project = create_cluster_project(
        "", "tasks: [{id: t, command: 'echo $XPFLOW_GPUS > {out.x}', gpus: 2, outputs: {x: x}}]");
    run_workflow(project, "--executor lab");
    CHECK_STR(read_result_file(project, "t/x"), "0,1\n");
}

/* Puts a script of this name first on the PATH of `PATH=$PWD:$PATH ...`. */
static void wrap_command(const TestProject *project, const char *name, const char *code)
{
    write_project_file(project, name, test_format_string("#!/bin/sh\n%s\n", code));
    run_shell_checked(project, "chmod +x %s", name);
}

TEST(slurm_environment_variables_do_not_break_a_run)
{
    require_cluster("slurm");
    TestProject *project = create_cluster_project(
        "", "tasks: [{id: t, command: 'echo $VIRTUAL_ENV > {out.x}', outputs: {x: x}}]");
    run_shell_checked(
        project, "VIRTUAL_ENV=/some/env SBATCH_WAIT=1 SBATCH_ARRAY_INX=1-2 SBATCH_ERROR=no/such/file "
                 "SBATCH_EXPORT=NONE SQUEUE_PARTITION=closed SCANCEL_STATE=SUSPENDED SINFO_PARTITION=none "
                 "timeout -k 5 50 xpflow run w.yaml --executor lab");
    CHECK_STR(read_result_file(project, "t/x"), "/some/env\n");
    CHECK_STR(list_remaining_cluster_objects(project), "");
    CHECK_CONTAINS(
        run_shell(project, "SBATCH_CONSTRAINT=none xpflow run w.yaml --force t --executor lab")->err,
        "Invalid feature specification");
}

TEST(slurm_setup_has_bash_and_the_sites_profile_and_its_failure_is_reported)
{
    require_cluster("slurm");
    TestProject *project =
        create_cluster_project("setup: source /dev/null && module load tool",
                               "tasks: [{id: t, command: 'echo $CONDA_PREFIX > {out.x}', outputs: {x: x}}]");
    const CommandResult *command_result = run_workflow_unchecked(project, "--executor lab");
    CHECK_INT(command_result->status, 1);
    CHECK_CONTAINS(get_instance_field(command_result, "t", "reason"), "module: command not found");
    run_shell_checked(project,
                      "mount -t tmpfs tmpfs /etc/profile.d; "
                      "echo 'module() { export CONDA_PREFIX=/opt/$2; }' > /etc/profile.d/modules.sh");
    register_cleanup_command("umount /etc/profile.d");
    run_workflow(project, "--executor lab");
    CHECK_STR(read_result_file(project, "t/x"), "/opt/tool\n");
}

TEST(slurm_is_waited_for_at_a_limit_on_submitted_jobs)
{
    require_cluster("slurm");
    TestProject *project = create_cluster_project("", ONE_TASK);
    run_shell_checked(project, "sacctmgr -i modify user root set GrpSubmitJobs=1; "
                               "until scontrol show assoc_mgr | grep -q GrpSubmitJobs=1; do sleep 0.1; done; "
                               "sbatch --hold --job-name other --wrap true");
    register_cleanup_command("sacctmgr -i modify user root set GrpSubmitJobs=-1; scancel --me");
    Process *run = run_until_message(project, "; retrying");
    CHECK_CONTAINS(process_read_stderr(run), "AssocGrpSubmitJobsLimit");
    run_shell_checked(project, "scancel --name other");
    check_run_finishes(project, run);
}

TEST(slurm_is_waited_for_while_its_nodes_are_drained)
{
    require_cluster("slurm");
    TestProject *project = create_cluster_project("", ONE_TASK);
    run_shell_checked(project, "scontrol update NodeName=a,b State=DRAIN Reason=test");
    register_cleanup_command("scontrol update NodeName=a,b State=RESUME 2>&1");
    Process *run = run_until_message(project, "nodes are down");
    run_shell_checked(project, "scontrol update NodeName=a,b State=RESUME");
    check_run_finishes(project, run);
}

TEST(slurm_is_queried_for_the_node_address_when_the_job_runs)
{
    require_cluster("slurm");
    TestProject *project = create_cluster_project("sbatch: --hold --nodelist=a", LONG_TASK);
    run_shell_checked(project, "scontrol update NodeName=a NodeAddr=127.0.0.2");
    register_cleanup_command("scontrol update NodeName=a NodeAddr=127.0.0.1");
    Process *run = run_until_message(project, "the job is held");
    run_shell_checked(project,
                      "scontrol update NodeName=a NodeAddr=127.0.0.1; scontrol release $(squeue -h -o %%i)");
    WAIT_UNTIL(logs_contain_text(project, "began"));
    CHECK_STR(run_shell_checked(project, "ss -Htn dst 127.0.0.2")->out, "");
    check_interrupts(project, run);
}

TEST(slurm_loses_the_job_of_an_sbatch_that_timed_out)
{
    require_cluster("slurm");
    TestProject *project = create_cluster_project("", LONG_TASK);
    wrap_command(project, "sbatch",
                 "[ -e asked ] && exec /usr/bin/sbatch \"$@\"; /usr/bin/sbatch \"$@\" > asked\n"
                 "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1");
    Process *run = start_shell(project, "PATH=$PWD:$PATH exec xpflow run w.yaml --executor lab");
    WAIT_UNTIL(logs_contain_text(project, "began"));
    WAIT_UNTIL(g_str_equal(run_shell_checked(project, "squeue -h -t all -j $(cat asked) -o %%T")->out,
                           "CANCELLED\n"));
    check_interrupts(project, run);
}

TEST(slurm_registers_a_worker_whose_first_registration_fails)
{
    require_cluster("slurm");
    TestProject *project = create_cluster_project("lease: 20s", ONE_TASK);
    wrap_command(project, "scontrol", "mkdir \"$0.$SLURM_JOB_ID\" && exit 1; exec /usr/bin/scontrol \"$@\"");
    CHECK(!strstr(run_shell_checked(project, "PATH=$PWD:$PATH xpflow run w.yaml --executor lab")->err,
                  "another"));
    run_shell_checked(project, "ls -d scontrol.*");
}

TEST(slurm_workers_that_are_pre_empted_are_replaced)
{
    require_cluster("slurm");
    static const char *const cases[] = {"", "sbatch: --requeue"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        TestProject *project =
            create_cluster_project(cases[i], "tasks: [{id: t, command: 'echo began; sleep 3'}]");
        Process *run = run_until_message(project, "");
        WAIT_UNTIL(logs_contain_text(project, "began"));
        run_shell_checked(project, "srun --partition urgent --nodes 2 --exclusive true");
        CHECK_CONTAINS(check_run_finishes(project, run)->err, "requesting another worker");
    }
}

TEST(slurm_jobs_on_another_cluster_are_polled_on_that_cluster)
{
    require_cluster("slurm");
    static const char *const cases[][2] = {{"cluster: annex\n  partition: far", ""},
                                           {"partition: far", "SBATCH_CLUSTERS=annex"},
                                           {"sbatch: -M annex", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        TestProject *project = create_cluster_project(cases[i][0], LONG_TASK);
        Process *run = start_shell(project, "%s exec xpflow run w.yaml --executor lab", cases[i][1]);
        WAIT_UNTIL(logs_contain_text(project, "began"));
        CHECK_STR(run_shell_checked(project, "squeue -h -M annex -t R -o %%N | tail -n 1")->out, "c\n");
        check_interrupts(project, run);
    }
}

TEST(slurm_jobs_are_tracked_on_a_federation_sibling)
{
    require_cluster("slurm");
    TestProject *project = create_cluster_project("", LONG_TASK);
    register_cleanup_command(
        "sacctmgr -i delete federation both; scontrol update PartitionName=main State=UP");
    run_shell_checked(project, "sacctmgr -i add federation both clusters=xpflow,annex; "
                               "scontrol update PartitionName=main State=DOWN");
    WAIT_UNTIL(
        run_shell(project, "scontrol show federation | grep -q 'Sibling.*Yes/Yes Synced:Yes'")->status == 0);
    Process *run = run_until_message(project, "");
    WAIT_UNTIL(logs_contain_text(project, "began"));
    CHECK_STR(run_shell_checked(project, "squeue -h -M annex -t R -o %%N | tail -n 1")->out, "c\n");
    CHECK(!strstr(process_read_stderr(run), "another"));
    check_interrupts(project, run);
}
