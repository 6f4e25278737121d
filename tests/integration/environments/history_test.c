/* Environments in reproduce, export, gc and debug. */
#include "tests/integration/environments/environment_fixture.h"

/* Run 1 uses version 1, and run 2 uses version 2. */
static EnvironmentFixture create_upgraded_project(void)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    run_workflow(fixture.project, "");
    publish_greeting(&fixture, 2);
    write_project_file(fixture.project, "environment.yml", "dependencies: [greet=2]\n");
    CHECK_STR(run_workflow(fixture.project, ""), "t");
    take_tool_log(&fixture);
    return fixture;
}

TEST(reproduce_rebuilds_the_recorded_environment_without_solving)
{
    EnvironmentFixture fixture = create_upgraded_project();
    run_shell_checked(fixture.machine, "rm -r built");
    run_shell_checked(fixture.project, "xpflow reproduce 1 -o $MOCK/again");
    CHECK_STR(run_shell_checked(fixture.machine, "find again -path '*/results/w/t/o' -exec cat {} +")->out,
              "version 1\n");
    CHECK_STR(take_tool_log(&fixture), "build activate");
}

TEST(export_includes_the_lock_and_specification_of_the_run)
{
    EnvironmentFixture fixture = create_upgraded_project();
    run_shell_checked(fixture.project, "xpflow export 1 -o $MOCK/crate");
    CHECK_CONTAINS(run_shell_checked(fixture.machine, "find crate -name '*.lock' -exec cat {} +")->out,
                   "greet-1-0.conda#");
    CHECK_CONTAINS(run_shell_checked(fixture.machine, "find crate -name environment.yml -exec cat {} +")->out,
                   "[greet]");
}

static size_t count_removed_environments(const EnvironmentFixture *fixture, const char *options)
{
    return json_array_size(json_object_get(
        run_shell_checked(fixture->project, "xpflow gc --environments --json %s", options)->json, "removed"));
}

TEST(gc_removes_only_environments_that_nothing_needs)
{
    EnvironmentFixture fixture = create_upgraded_project();
    run_shell_checked(fixture.machine, "mkdir built/notes");
    CHECK_INT(count_removed_environments(&fixture, ""), 0);
    CHECK_INT(count_removed_environments(&fixture, "--all --dry-run"), 1);
    CHECK_INT(count_removed_environments(&fixture, "--all"), 1);
    CHECK_STR(run_shell_checked(fixture.machine, "built/*/prefix/bin/greet")->out, "version 2\n");
    CHECK(project_has_file(fixture.machine, "built/notes"));
    CHECK_STR(run_workflow(fixture.project, "--force t"), "t");
    CHECK_STR(take_tool_log(&fixture), "");
}

TEST(gc_keeps_an_environment_while_a_task_runs_in_it)
{
    EnvironmentFixture fixture =
        create_environment_fixture("environment: {conda: environment.yml}\ntasks: [{id: t, command: ': > "
                                   "started; read _ < pipe; greet'}]");
    Process *run = start_shell(fixture.project, "mkfifo pipe; exec xpflow run w.yaml");
    WAIT_UNTIL(project_has_file(fixture.project, "started"));
    EnvironmentFixture outside = {test_project_new(), fixture.machine};
    CHECK_INT(count_removed_environments(&outside, "--all"), 0);
    run_shell_checked(fixture.project, "echo >pipe");
    CHECK_INT(process_wait(run)->status, 0);
    CHECK_INT(count_removed_environments(&outside, "--all"), 1);
}

TEST(debug_runs_in_the_environment_of_the_task)
{
    EnvironmentFixture fixture =
        create_environment_fixture("environment: {conda: environment.yml}\ntasks: [{id: t, command: greet}]");
    CHECK_CONTAINS(run_shell_checked(fixture.project, "xpflow debug w.yaml t")->out, "version 1\n");
}
