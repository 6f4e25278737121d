/* What a container tool is asked to do. No test machine has a GPU, so those options are checked only here. */
#include "tests/integration/environments/environment_fixture.h"

static EnvironmentFixture create_container_fixture(const char *image, const char *task_options)
{
    g_autofree char *workflow =
        g_strdup_printf("environment: {container: %s}\nparams: {n: [1, 2]}\n"
                        "tasks: [{id: t, command: ': {n}; env > {out.o}', outputs: {o: o}, %s}]",
                        image, task_options);
    EnvironmentFixture fixture = create_environment_fixture(workflow);
    run_shell_checked(fixture.project, "printf '%%32sSIF_MAGIC' '' >image.sif; echo archive >image.tar");
    return fixture;
}

TEST(a_container_gets_gpus_only_for_a_task_that_asks_for_them)
{
    static const struct {
        const char *image, *variable, *option;
    } cases[] = {{"image.sif", "CUDA_VISIBLE_DEVICES", " --nv "},
                 {"image.sif", "ROCR_VISIBLE_DEVICES", " --rocm "},
                 {"image.tar", "CUDA_VISIBLE_DEVICES", " --device=nvidia.com/gpu=all "},
                 {"image.tar", "ROCR_VISIBLE_DEVICES", " --device=/dev/kfd "}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        EnvironmentFixture fixture = create_container_fixture(cases[i].image, "gpus: 1");
        run_shell_checked(fixture.project, "env -u CUDA_VISIBLE_DEVICES %s=3 xpflow run w.yaml",
                          cases[i].variable);
        CHECK_CONTAINS(take_tool_log(&fixture), cases[i].option);
        CHECK_CONTAINS(read_result_file(fixture.project, "t/n=1/o"), "_VISIBLE_DEVICES=3\n");
        run_shell_checked(fixture.project, "sed -i 's/gpus: 1/gpus: 0/' w.yaml; xpflow run w.yaml --force t");
        CHECK(!strstr(take_tool_log(&fixture), cases[i].option));
    }
}

TEST(one_container_serves_a_slots_tasks_and_its_command_line_has_no_secret)
{
    EnvironmentFixture fixture = create_container_fixture("image.sif", "secrets: [KEY]");
    run_shell_checked(fixture.project, "KEY=open-sesame xpflow run w.yaml -j 1");
    CHECK_CONTAINS(read_result_file(fixture.project, "t/n=2/o"), "KEY=open-sesame\n");
    CHECK_CONTAINS(read_result_file(fixture.project, "t/n=2/o"), "FROM_IMAGE=yes\n");
    CHECK_STR(run_shell_checked(fixture.machine, "wc -l <log")->out, "1\n");
    CHECK(!strstr(take_tool_log(&fixture), "open-sesame"));
}

TEST(an_image_counts_by_its_contents)
{
    EnvironmentFixture fixture = create_container_fixture("image.sif", "cache: true");
    run_workflow(fixture.project, "");
    run_shell_checked(fixture.project, "mv image.sif renamed.sif; sed -i s/image.sif/renamed.sif/ w.yaml");
    CHECK_STR(run_workflow(fixture.project, ""), "");
    run_shell_checked(fixture.project, "echo layer >>renamed.sif");
    CHECK_STR(run_workflow(fixture.project, ""), "t/1 t/2");
    run_shell_checked(fixture.machine, "for image in built/*/source/image.sif; do echo >>$image; done");
    CHECK_CONTAINS(run_workflow_unchecked(fixture.project, "--force t")->err, "was altered after its build");
}

TEST(a_container_that_does_not_start_fails_with_the_tools_message)
{
    EnvironmentFixture fixture = create_container_fixture("image.sif", "cache: true");
    write_project_file(fixture.machine, "bin/apptainer",
                       "#!/bin/sh\necho FATAL: no user namespaces >&2; exit 255\n");
    run_shell_checked(fixture.machine, "chmod +x bin/apptainer");
    CHECK_CONTAINS(run_workflow_unchecked(fixture.project, "")->err,
                   "cannot start the container image.sif: FATAL: no user namespaces");
}
