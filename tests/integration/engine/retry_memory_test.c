/* A list of memory sizes gives each retry the next one. */
#include "tests/integration/remote/worker_support.h"

#include <signal.h>

/* The task succeeds once it is given `required_megabytes`, and logs each size. */
static TestProject *create_memory_project(const char *task_keys, int required_megabytes)
{
    return create_workflow_project(test_format_string("tasks:\n"
                                                      "  - id: t\n"
                                                      "    outputs: {x: x}\n"
                                                      "    command: |\n"
                                                      "      echo $XPFLOW_MEMORY_MB >> sizes\n"
                                                      "      [ $XPFLOW_MEMORY_MB -ge %d ] || kill -9 $$\n"
                                                      "      touch {out.x}\n"
                                                      "    %s\n",
                                                      required_megabytes, task_keys));
}

TEST(each_retry_gets_the_next_memory_size_and_the_result_does_not_depend_on_it)
{
    TestProject *project = create_memory_project("memory: [100M, 200M, 1G, 2G]", 1000);
    CHECK_STR(run_workflow(project, "--memory 4G"), "t");
    CHECK_STR(read_project_file(project, "sizes"), "100\n200\n1024\n");
    run_shell_checked(project, "sed -i 's/memory: .*/memory: 3G/' w.yaml");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(retries_overrides_the_length_of_the_list)
{
    TestProject *project = create_memory_project("memory: [100M, 200M]\n    retries: 3", 1000);
    CHECK_INT(run_workflow_unchecked(project, "")->status, 1);
    CHECK_STR(read_project_file(project, "sizes"), "100\n200\n200\n200\n");
}

TEST(a_retry_moves_to_a_worker_that_has_the_memory)
{
    TestWorker *worker = worker_start("--memory 2G");
    TestProject *project = create_memory_project("memory: [100M, 1G]", 1000);
    const CommandResult *command_result =
        run_workflow_unchecked(project, test_format_string("--memory 500M --worker %s", worker->url));
    CHECK_INT(command_result->status, 0);
    CHECK_CONTAINS(get_instance_field(command_result, "t", "executor"), "127.0.0.1");
    CHECK_STR(read_project_file(project, "sizes"), "100\n1024\n");
    worker_stop(worker, SIGTERM);
}

TEST(a_retry_that_fits_nowhere_fails_with_its_size)
{
    const CommandResult *command_result =
        run_workflow_unchecked(create_memory_project("memory: [100M, 8G]", 1000), "--memory 1G");
    CHECK_INT(command_result->status, 1);
    CHECK_CONTAINS(get_instance_field(command_result, "t", "reason"), "8");
}

TEST(bad_limits_are_reported_with_their_position)
{
    static const char *const cases[][2] = {{"memory: [2G, 1G]", "must not decrease"},
                                           {"memory: '1,5G'", "needs a unit on each"},
                                           {"memory: [1G, lots]", "'lots'"},
                                           {"memory: []", "is not a size"},
                                           {"grace_period: soon", "is not a duration"},
                                           {"checkpoint: often", "checkpoint"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *command_result =
            run_workflow_unchecked(create_memory_project(cases[i][0], 1), "");
        CHECK_INT(command_result->status, 2);
        CHECK_CONTAINS(command_result->err, "w.yaml:8:");
        CHECK_CONTAINS(command_result->err, cases[i][1]);
    }
}
