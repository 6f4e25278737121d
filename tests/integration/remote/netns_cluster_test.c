/* A whole experiment over TLS, on workers that have their own networks and cannot see the project. */
#include "tests/integration/remote/worker_support.h"

#include <unistd.h>

static void check_netns_cluster(const char *experiment, const char *preparation)
{
    TestProject *local = test_project_new();
    if (geteuid() != 0 ||
        run_shell(local,
                  "unshare --net --pid --fork --mount-proc ip link add name near type veth peer name far")
                ->status != 0)
        test_skip("network namespaces need root and iproute2");
    g_setenv("XPFLOW_TOKEN", TEST_TOKEN, TRUE);
    run_shell_checked(local, "%s && xpflow run %s", preparation, experiment);
    for (const char *const *mishap = (const char *const[]){"none", "kill", "partition", NULL}; *mishap;
         mishap++) {
        TestProject *project = test_project_new();
        run_shell_checked(project, "cp %s .", get_project_path(local, "u.data"));
        const CommandResult *command_result = run_shell_checked(
            project, "sh %s %s %s --json --worker-timeout 2",
            get_source_path("tests/integration/remote/netns_cluster.sh"), *mishap, experiment);
        CHECK_CONTAINS(command_result->out, "https://10.77.1.2");
        CHECK_CONTAINS(command_result->out, "https://10.77.2.2");
        CHECK(g_str_equal(*mishap, "none") || strstr(command_result->err, " is lost: "));
        run_shell_checked(project, "diff -r results %s", get_project_path(local, "results"));
        CHECK_STR(
            get_instances_by_state(run_shell_checked(project, "xpflow run %s --json", experiment), "ran"),
            "");
    }
}

/* XPFLOW_TEST_FULL runs all of it on MovieLens 100K, which takes a minute or two. */
TEST(the_hybrid_experiment_gives_the_same_bytes_despite_worker_failures)
{
    const char *experiment =
        test_format_string("%s --set ratings=u.data", get_source_path("workflows/hybrid.yaml"));
    if (g_getenv("XPFLOW_TEST_FULL"))
        check_netns_cluster(experiment,
                            test_format_string("cp %s .", get_shared_path("data/ml-100k/u.data")));
    else
        check_netns_cluster(
            test_format_string(
                "%s ci --set fold=1 --set model=popular,baseline --set hybrid=hr --set algorithm=nsga2",
                experiment),
            "xpflow task synthesize users=30 items=300 ratings=4500 -o . && mv ratings.csv u.data");
}
