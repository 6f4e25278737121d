/* Slurm states that a one-machine cluster does not produce on demand. */
#include "tests/integration/engine_support.h"

static const CommandResult *run_on_mock_slurm(const TestProject *project, const char *pending_reasons)
{
    write_project_file(project, "home/reasons", pending_reasons);
    run_shell_checked(project,
                      "for name in sinfo sbatch scontrol scancel squeue; do ln -s %s home/$name; done",
                      get_source_path("tests/integration/cluster/mock_slurm.sh"));
    return run_shell(
        project, "HOME=$PWD/home PATH=$PWD/home:$PATH timeout 120 xpflow run w.yaml --executor slurm --json");
}

TEST(a_slurm_job_with_a_transient_pending_reason_is_not_cancelled)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'echo done > {out.o}', outputs: {o: o}}]");
    const CommandResult *command_result =
        run_on_mock_slurm(project, "InvalidAccount\nBadConstraints\nInvalidQOS\n");
    CHECK_STR(get_instances_by_state(command_result, "ran"), "t");
    CHECK_THAT(!strstr(command_result->err, "ended"), "%s", command_result->err);
}

TEST(a_worker_with_fewer_gpus_than_requested_fails_the_run_and_is_released)
{
    TestProject *project = create_workflow_project("tasks: [{id: t, command: 'true', gpus: 2}]");
    const CommandResult *command_result = run_on_mock_slurm(project, "");
    CHECK_INT(command_result->status, 1);
    CHECK_CONTAINS(get_instance_field(command_result, "t", "reason"), "offers 1 cpus, 0 gpus");
    CHECK_CONTAINS(get_instance_field(command_result, "t", "reason"), "but 1 cpus, 2 gpus");
    CHECK_STR(run_shell_checked(project, "ls home/jobs")->out, "");
}
