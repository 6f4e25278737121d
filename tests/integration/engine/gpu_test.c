/* Which devices a task is given. */
#include "tests/integration/engine_support.h"

static const char *run_with_gpus(const char *variables, const char *options)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'env | grep _VISIBLE_ | sort > {out.o}', gpus: 2, outputs: {o: o}}]");
    const CommandResult *command_result =
        run_shell(project, "env -u CUDA_VISIBLE_DEVICES -u ROCR_VISIBLE_DEVICES %s xpflow run w.yaml %s",
                  variables, options);
    return command_result->status == 0 ? read_result_file(project, "t/o") : command_result->err;
}

TEST(a_gpu_count_selects_among_the_visible_devices)
{
    CHECK_STR(run_with_gpus("CUDA_VISIBLE_DEVICES=5,GPU-ab,7", "--gpus 2"),
              "CUDA_VISIBLE_DEVICES=5,GPU-ab\n");
    CHECK_STR(run_with_gpus("", "--gpus 2"), "CUDA_VISIBLE_DEVICES=0,1\n");
    CHECK_CONTAINS(run_with_gpus("CUDA_VISIBLE_DEVICES=5", "--gpus 2"), "there is 1");
    CHECK_CONTAINS(run_with_gpus("CUDA_VISIBLE_DEVICES=5,-1,6", ""), "there is 1");
    CHECK_CONTAINS(run_with_gpus("CUDA_VISIBLE_DEVICES=", "--gpus 2"), "there are 0");
}

TEST(amd_devices_are_selected_through_rocr_visible_devices)
{
    CHECK_STR(run_with_gpus("ROCR_VISIBLE_DEVICES=4,5,6", ""), "ROCR_VISIBLE_DEVICES=4,5\n");
    CHECK_STR(run_with_gpus("ROCR_VISIBLE_DEVICES=4,5,6 CUDA_VISIBLE_DEVICES=1,2", ""),
              "CUDA_VISIBLE_DEVICES=1,2\nROCR_VISIBLE_DEVICES=4,5,6\n");
}
