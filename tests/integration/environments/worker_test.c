/* Workers build environments, from what the coordinator sends if they cannot download it. */
#include "tests/integration/environments/environment_fixture.h"
#include "tests/integration/remote/worker_support.h"

#include <signal.h>

/* It has environments of its own, and no micromamba. */
static TestWorker *start_bare_worker(void)
{
    return worker_start_with_wrapper(
        "env XPFLOW_ENVIRONMENTS_DIR=built PATH=$(dirname $(command -v xpflow)):/usr/bin:/bin", "");
}

TEST(a_worker_builds_once_from_the_packages_and_the_tool_that_it_is_sent)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    TestWorker *worker = start_bare_worker();
    const CommandResult *result =
        run_workflow_unchecked(fixture.project, format_worker_options(worker, NULL));
    CHECK_INT(result->status, 0);
    CHECK_CONTAINS(result->err, ": building the conda environment environment.yml");
    CHECK_STR(read_result_file(fixture.project, "t/o"), "version 1\n");
    CHECK(!project_has_file(fixture.machine, "built"));
    run_shell_checked(fixture.project, "xpflow run w.yaml --force t %s", format_worker_options(worker, NULL));
    CHECK_STR(run_workflow(fixture.project, ""), "");
    CHECK_STR(take_tool_log(&fixture), "solve build activate");
    worker_stop(worker, SIGTERM);
}

TEST(a_package_that_differs_from_the_lock_is_not_sent)
{
    EnvironmentFixture fixture = create_environment_fixture(GREETING_WORKFLOW);
    run_workflow(fixture.project, "");
    run_shell_checked(fixture.machine, "echo '# changed' >>noarch/greet-1-0.conda");
    const CommandResult *result = run_shell(fixture.project, "xpflow run w.yaml --force t %s",
                                            format_worker_options(start_bare_worker(), NULL));
    CHECK_INT(result->status, 1);
    CHECK_CONTAINS(result->err, "does not have the SHA-256 that the lock gives");
}
