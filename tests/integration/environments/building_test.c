/* Building an environment on one machine, and noticing that it was altered. */
#include "tests/integration/environments/environment_fixture.h"

#include <signal.h>

/* A build waits halfway until the test writes to the pipe $MOCK/resume. */
static void pause_builds(const EnvironmentFixture *fixture)
{
    run_shell_checked(fixture->machine, "mkfifo resume");
    write_project_file(fixture->machine, "hook",
                       "echo $$ >$MOCK/pid; : >$MOCK/paused; read _ <$MOCK/resume\n");
}

TEST(concurrent_runs_of_two_projects_share_one_build)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    pause_builds(&fixture);
    Process *first = start_shell(fixture.project, "exec xpflow run w.yaml");
    WAIT_UNTIL(project_has_file(fixture.machine, "paused"));
    TestProject *clone = create_workflow_project(GREETING_WORKFLOW);
    Process *second =
        start_shell(clone, "cp %s/environment.* . && exec xpflow run w.yaml", fixture.project->root);
    WAIT_UNTIL(strstr(process_read_stderr(second), "waiting for another task"));
    run_shell_checked(fixture.machine, "echo >resume");
    CHECK_INT(process_wait(first)->status, 0);
    CHECK_INT(process_wait(second)->status, 0);
    CHECK_STR(read_result_file(clone, "t/o"), "version 1\n");
    CHECK_STR(take_tool_log(&fixture), "solve build activate");
}

TEST(a_failed_build_is_reported_and_never_used)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    write_project_file(fixture.machine, "hook", "echo disk on fire >&2; exit 3\n");
    const CommandResult *result = run_workflow_unchecked(fixture.project, "");
    CHECK_STR(get_instances_by_state(result, "failed"), "t");
    CHECK_CONTAINS(result->err, "micromamba exited with status 3");
    CHECK_CONTAINS(result->err, "disk on fire");
    run_shell_checked(fixture.machine, "rm hook");
    CHECK_STR(run_workflow(fixture.project, ""), "t");
    CHECK_STR(take_tool_log(&fixture), "solve build build activate");
}

TEST(a_killed_build_is_not_replaced_while_its_processes_remain)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    pause_builds(&fixture);
    Process *killed = start_shell(fixture.project, "exec xpflow run w.yaml");
    WAIT_UNTIL(project_has_file(fixture.machine, "paused"));
    process_send_signal(killed, SIGKILL);
    process_wait(killed);
    Process *next = start_shell(fixture.project, "rm $MOCK/hook; exec xpflow run w.yaml");
    WAIT_UNTIL(strstr(process_read_stderr(next), "waiting for another task"));
    run_shell_checked(fixture.machine, "echo >resume");
    CHECK_INT(process_wait(next)->status, 0);
    CHECK_STR(take_tool_log(&fixture), "solve build build activate");
}

TEST(an_interrupt_ends_a_build)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    pause_builds(&fixture);
    Process *run = start_shell(fixture.project, "exec xpflow run w.yaml");
    WAIT_UNTIL(project_has_file(fixture.machine, "paused"));
    process_send_signal(run, SIGINT);
    CHECK_INT(process_wait(run)->status, 130);
    WAIT_UNTIL(has_process_exited(fixture.machine, "pid"));
    CHECK_INT(run_shell(fixture.machine, "ls -d built/*/prefix")->status, 2);
}

static void check_alterations(const char *task_options)
{
    static const char *const alterations[] = {
        "cp -p bin/greet ../original && sed s/1/9/ ../original >bin/greet && touch -r ../original bin/greet",
        "rm bin/greet",
        "chmod -x bin/greet",
        "printf '#!/bin/sh\\necho other' >bin/ls && chmod +x bin/ls",
        "touch share/data/added",
    };
    g_autofree char *workflow = g_strdup_printf(
        "environment: {conda: environment.yml}\n"
        "tasks: [{id: t, command: 'echo $(greet) $(ls $TOOL_HOME/data) > {out.o}', outputs: {o: o}, %s}]",
        task_options);
    EnvironmentFixture fixture = create_environment_fixture(workflow);
    run_workflow(fixture.project, "");
    take_tool_log(&fixture);
    for (size_t i = 0; i < G_N_ELEMENTS(alterations); i++) {
        alter_environment(&fixture, alterations[i]);
        const CommandResult *result = run_workflow_unchecked(fixture.project, "--force t");
        CHECK_INT(result->status, 0);
        CHECK_CONTAINS(result->err, "the environment environment.yml was altered after its build");
        CHECK_STR(read_result_file(fixture.project, "t/o"), "version 1 table\n");
        CHECK_STR(take_tool_log(&fixture), "build activate");
    }
    alter_environment(&fixture, "touch bin/greet && mkdir share/data/../__pycache__");
    run_workflow(fixture.project, "--force t");
    CHECK_STR(take_tool_log(&fixture), "");
}

TEST(an_altered_environment_is_built_again_before_a_task_uses_it)
{
    check_alterations("observe: true");
}

TEST(an_untraced_task_notices_an_altered_environment_too)
{
    check_alterations("observe: false");
}

TEST(a_task_cannot_write_to_its_environment)
{
    EnvironmentFixture fixture =
        create_environment_fixture("environment: {conda: environment.yml}\ntasks: [{id: t, command: 'echo >> "
                                   "$CONDA_PREFIX/bin/greet'}]");
    CHECK_CONTAINS(run_workflow_unchecked(fixture.project, "")->err, "Read-only file system");
    run_shell_checked(fixture.project, "xpflow verify");
}

TEST(verify_finds_an_alteration_that_no_task_has_met)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    run_workflow(fixture.project, "");
    alter_environment(&fixture, "echo more >>share/data/table");
    const CommandResult *result = run_shell(fixture.project, "xpflow verify");
    CHECK_INT(result->status, 1);
    CHECK_CONTAINS(result->out, "/prefix/share/data/table: differs from the build of environment.yml");
    run_shell_checked(fixture.project,
                      "xpflow verify --repair && xpflow run w.yaml --force t && xpflow verify");
    CHECK_STR(take_tool_log(&fixture), "solve build activate build activate");
}

TEST(a_checkpoint_survives_in_an_environment)
{
    EnvironmentFixture fixture = create_environment_fixture(
        "environment: {conda: environment.yml}\ntasks:\n- id: t\n  checkpoint: true\n  outputs: {o: o}\n"
        "  command: cd $XPFLOW_CHECKPOINT_DIR; greet >> log; cd -; cp $XPFLOW_CHECKPOINT_DIR/log {out.o}; [ "
        "$(wc -l < {out.o}) = 2 ]\n");
    CHECK_INT(run_workflow_unchecked(fixture.project, "")->status, 1);
    CHECK_STR(run_workflow(fixture.project, ""), "t");
    CHECK_STR(run_workflow(fixture.project, ""), "");
}

TEST(a_file_beside_the_built_environments_is_still_a_dependency)
{
    EnvironmentFixture fixture = create_environment_fixture(
        "environment: {conda: environment.yml}\n"
        "tasks: [{id: t, command: 'cat $CONDA_PREFIX/../../data.txt > {out.o}', outputs: {o: o}}]");
    write_project_file(fixture.machine, "built/data.txt", "one");
    run_workflow(fixture.project, "");
    write_project_file(fixture.machine, "built/data.txt", "two");
    CHECK_STR(run_workflow(fixture.project, ""), "t");
}
