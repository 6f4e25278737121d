/* Checkpoints on a real cluster. These run only inside tests/clusters/run_in_namespace.sh. */
#include "tests/integration/cluster/cluster_support.h"

TEST(a_cancelled_job_or_deleted_pod_resumes_from_what_its_task_saved_on_sigterm)
{
    TestProject *project = create_cluster_project("", "tasks:\n"
                                                      "  - id: t\n"
                                                      "    checkpoint: true\n"
                                                      "    outputs: {x: x}\n"
                                                      "    command: sh train.sh {out.x}; true\n");
    write_project_file(project, "train.sh",
                       "state=$XPFLOW_CHECKPOINT_DIR/state\n"
                       "[ ! -e $state ] || exec cp $state $1\n"
                       "trap 'trap \"\" TERM; sleep 0.5; echo saved > $state; exit 1' TERM\n"
                       "echo began\n"
                       "while :; do sleep 0.1; done\n");
    Process *run = start_shell(project, "exec xpflow run w.yaml --executor lab");
    WAIT_UNTIL(logs_contain_text(project, "began"));
    run_shell_checked(project,
                      require_cluster(NULL) ? "scancel --me" : KUBECTL "delete pods --all --wait=false");
    WAIT_UNTIL(project_has_file(project, "results/w/t/x"));
    check_run_finishes(project, run);
    CHECK_STR(read_result_file(project, "t/x"), "saved\n");
}
