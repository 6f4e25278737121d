/* Locking a specification, and what that means for cache keys. */
#include "tests/integration/environments/environment_fixture.h"

#define LOCK_GLOB "environment.linux-*.lock"

TEST(a_specification_is_solved_built_and_activated_once)
{
    EnvironmentFixture fixture =
        create_environment_fixture("environment: {conda: environment.yml}\nparams: {n: [1, 2, 3]}\n"
                                   "tasks: [{id: t, command: 'echo {n} $(greet) $(cat $TOOL_HOME/data/table) "
                                   "> {out.o}', outputs: {o: o}}]");
    CHECK_STR(run_workflow(fixture.project, "-j 3"), "t/1 t/2 t/3");
    CHECK_STR(read_result_file(fixture.project, "t/n=2/o"), "2 version 1 table\n");
    CHECK_STR(take_tool_log(&fixture), "solve build activate");
    publish_greeting(&fixture, 2);
    CHECK_STR(run_workflow(fixture.project, ""), "");
    CHECK_STR(run_workflow(fixture.project, "--set n=4"), "t/4");
    CHECK_STR(take_tool_log(&fixture), "");
}

TEST(only_a_change_of_the_locked_packages_reruns_a_task)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    run_workflow(fixture.project, "");
    take_tool_log(&fixture);
    write_project_file(fixture.project, "environment.yml",
                       "\xef\xbb\xbf# A comment.\r\nname: other\r\nchannels:\r\n- "
                       "conda-forge\r\n\r\ndependencies:\r\n- greet\r\n");
    CHECK_STR(run_workflow(fixture.project, ""), "");
    CHECK_STR(take_tool_log(&fixture), "");
    run_shell_checked(fixture.project, "sed -i s/greet/greet=1/ environment.yml");
    CHECK_STR(run_workflow(fixture.project, ""), "");
    CHECK_STR(take_tool_log(&fixture), "solve");
    publish_greeting(&fixture, 2);
    run_shell_checked(fixture.project, "sed -i s/=1/=2/ environment.yml");
    CHECK_CONTAINS(get_workflow_status(fixture.project), "the software environment changed");
    CHECK_STR(run_workflow(fixture.project, "--frozen"), "");
    CHECK_STR(take_tool_log(&fixture), "");
    CHECK_STR(run_workflow(fixture.project, ""), "t");
    CHECK_STR(read_result_file(fixture.project, "t/o"), "version 2\n");
}

TEST(no_path_of_an_environment_is_in_a_key_or_a_dependency)
{
    EnvironmentFixture fixture =
        create_environment_fixture("environment: {conda: environment.yml}\n"
                                   "tasks: [{id: t, command: 'greet > {out.o}; realpath $CONDA_PREFIX; ls "
                                   "$CONDA_PREFIX/bin', outputs: {o: o}}]");
    run_shell_checked(fixture.project, "CONDA_PREFIX=/caller xpflow run w.yaml");
    take_tool_log(&fixture);
    run_shell_checked(fixture.project, "mkdir moved && mv .xpflow results w.yaml moved && mv " LOCK_GLOB
                                       " moved/explicit.txt &&"
                                       "sed -i s/environment.yml/explicit.txt/ moved/w.yaml");
    run_shell_checked(fixture.machine, "rm -r built bin/micromamba");
    const CommandResult *moved = run_shell_checked(
        fixture.project, "cd moved && XPFLOW_ENVIRONMENTS_DIR=$MOCK/other xpflow run w.yaml --json");
    CHECK_STR(get_instances_by_state(moved, "cached"), "t");
    CHECK(!project_has_file(fixture.machine, "other"));
}

TEST(a_task_can_sweep_override_or_drop_the_environment)
{
    EnvironmentFixture fixture = create_environment_fixture(
        "environment: {conda: environment.yml}\nparams: {v: [1, 2]}\ntasks:\n"
        "- {id: a, environment: {conda: 'v{v}.yml'}, command: 'greet > {out.o}', outputs: {o: o}}\n"
        "- {id: b, environment: none, command: 'command -v greet > {out.o} || true', outputs: {o: o}}\n");
    publish_greeting(&fixture, 2);
    run_shell_checked(fixture.project, "for v in 1 2; do echo \"dependencies: [greet=$v]\" >v$v.yml; done");
    CHECK_STR(run_workflow(fixture.project, ""), "a/1 a/2 b");
    CHECK_STR(read_result_file(fixture.project, "a/v=1/o"), "version 1\n");
    CHECK_STR(read_result_file(fixture.project, "a/v=2/o"), "version 2\n");
    CHECK_STR(read_result_file(fixture.project, "b/o"), "");
    CHECK_INT(run_shell(fixture.project, "ls " LOCK_GLOB)->status, 2);
}

TEST(a_specification_that_an_earlier_task_writes_is_locked_after_it)
{
    EnvironmentFixture fixture = create_environment_fixture(
        "tasks:\n- {id: a, command: 'echo dependencies: [greet=$(cat version)] > made.yml'}\n"
        "- {id: t, deps: [a], environment: {conda: made.yml}, command: 'greet > {out.o}', outputs: {o: "
        "o}}\n");
    publish_greeting(&fixture, 2);
    write_project_file(fixture.project, "version", "1");
    CHECK_CONTAINS(get_workflow_status(fixture.project), "2 to run");
    run_workflow(fixture.project, "");
    write_project_file(fixture.project, "version", "2");
    CHECK_STR(run_workflow(fixture.project, ""), "a t");
    CHECK_STR(read_result_file(fixture.project, "t/o"), "version 2\n");
}

TEST(the_callers_software_variables_do_not_reach_an_environment)
{
    EnvironmentFixture fixture =
        create_environment_fixture("environment: {conda: environment.yml}\n"
                                   "tasks: [{id: t, env: {B: task, PATH: '/extra:/usr/bin:/bin'}, command: "
                                   "'env > {out.o}', outputs: {o: o}}]");
    write_project_file(fixture.project, "environment.yml",
                       "dependencies: [greet]\nvariables: {A: it's a, B: b}\n");
    run_shell_checked(fixture.project, "PYTHONPATH=/module VIRTUAL_ENV=/venv xpflow run w.yaml");
    const char *variables = read_result_file(fixture.project, "t/o");
    CHECK(!strstr(variables, "/module") && !strstr(variables, "/venv"));
    CHECK_CONTAINS(variables, "A=it's a\n");
    CHECK_CONTAINS(variables, "B=task\n");
    CHECK_CONTAINS(variables, "/prefix/bin:/extra:/usr/bin:/bin\n");
}

TEST(a_lock_file_gets_no_credentials)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    run_shell(fixture.project, "MOCK_URL=https://me:hunter2@127.0.0.1/t/tk-123/private xpflow run w.yaml");
    CHECK_CONTAINS(run_shell_checked(fixture.project, "cat " LOCK_GLOB)->out,
                   "\nhttps://127.0.0.1/private/noarch/greet-1-0.conda#");
}

TEST(an_invalid_environment_is_reported_with_its_position)
{
    static const struct {
        const char *declaration, *specification, *expected;
    } cases[] = {
        {"environment.yml", "", "w.yaml:1:14: environment must be a map"},
        {"{cond: environment.yml}", "", "did you mean 'conda'?"},
        {"{conda: environment.yml, uv: pyproject.toml}", "", "not both conda and uv"},
        {"{conda: environment.yml, mounts: /data}", "", "mounts"},
        {"{conda: [a, b]}", "", "conda needs the name of one file"},
        {"{conda: missing.yml}", "", "w.yaml:1:22: there is no file 'missing.yml'"},
        {"{conda: environment.yml}", "dependencies: [greet", "environment.yml:2:1: "},
        {"{conda: environment.yml}", "name: x\ndependancies: [greet]", "environment.yml:2:1: unknown key"},
        {"{conda: environment.yml}", "dependencies: [--help]", "environment.yml:1:16: expected one name"},
        {"{conda: environment.yml}", "dependencies: [absent]", "nothing provides absent"},
        {"{conda: environment.yml}", "greet=1\n", "neither an environment.yml"},
        {"{conda: environment.yml}", "@EXPLICIT\ngreet\n", "environment.yml:2: expected the URL"},
        {"{conda: environment.yml}", "# platform: osx-arm64\n@EXPLICIT\n", "is for the platform osx-arm64"},
        {"{uv: environment.yml}", "", "uv needs the path of a pyproject.toml"},
        {"{container: Dockerfile}", "", "is a recipe"},
        {"{container: 'a b'}", "", "is neither a .sif or .tar file nor an OCI reference"},
        {"{container: a.sif, runtime: docker}", "", "expected apptainer or podman"},
    };
    EnvironmentFixture fixture = create_environment_fixture("");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *workflow =
            g_strdup_printf("environment: %s\ntasks: [{id: t, command: 'true'}]", cases[i].declaration);
        write_project_file(fixture.project, "w.yaml", workflow);
        write_project_file(fixture.project, "environment.yml", cases[i].specification);
        const CommandResult *result = run_workflow_unchecked(fixture.project, "");
        CHECK(result->status != 0);
        CHECK_CONTAINS(result->err, cases[i].expected);
    }
}

TEST(a_missing_tool_is_named_with_a_way_to_get_it)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    const char *errors =
        run_shell(fixture.project, "x=$(command -v xpflow); PATH=/nowhere $x run w.yaml")->err;
    CHECK_CONTAINS(errors,
                   "needs micromamba or mamba or conda, which is not on PATH; micromamba is one file");
    CHECK_CONTAINS(run_workflow_unchecked(fixture.project, "--frozen")->err,
                   "there is no lock file environment.linux-");
}
