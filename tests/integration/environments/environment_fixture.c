#include "tests/integration/environments/environment_fixture.h"

static void restore_variables(void *search_path)
{
    g_setenv("PATH", search_path, TRUE);
    g_unsetenv("XPFLOW_ENVIRONMENTS_DIR");
    g_unsetenv("MOCK");
    g_free(search_path);
}

EnvironmentFixture create_environment_fixture(const char *workflow)
{
    EnvironmentFixture fixture = {create_workflow_project(workflow), test_project_new()};
    write_project_file(fixture.project, "environment.yml",
                       "channels: [conda-forge]\ndependencies: [greet]\n");
    run_shell_checked(fixture.machine,
                      "mkdir bin && : >log && m='%s' && cp \"$m/mock_micromamba.sh\" bin/micromamba &&"
                      "cp \"$m/mock_container_tool.sh\" bin/apptainer && cp bin/apptainer bin/podman",
                      get_source_path("tests/integration/environments"));
    register_cleanup(g_strdup(g_getenv("PATH")), restore_variables);
    g_autofree char *search_path = g_strconcat(fixture.machine->root, "/bin:", g_getenv("PATH"), NULL);
    g_setenv("PATH", search_path, TRUE);
    g_setenv("MOCK", fixture.machine->root, TRUE);
    g_setenv("XPFLOW_ENVIRONMENTS_DIR", get_project_path(fixture.machine, "built"), TRUE);
    publish_greeting(&fixture, 1);
    return fixture;
}

void publish_greeting(const EnvironmentFixture *fixture, int version)
{
    g_autofree char *path = g_strdup_printf("noarch/greet-%d-0.conda", version);
    g_autofree char *script = g_strdup_printf("#!/bin/sh\necho version %d\n", version);
    write_project_file(fixture->machine, path, script);
}

const char *take_tool_log(const EnvironmentFixture *fixture)
{
    return run_shell_checked(fixture->machine, "paste -sd ' ' log | tr -d '\\n'; : >log")->out;
}

void alter_environment(const EnvironmentFixture *fixture, const char *code)
{
    run_shell_checked(fixture->machine, "cd built/conda-*/prefix && %s", code);
}
