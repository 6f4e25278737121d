/* A search gives the same trials however it is run. */
#include "tests/integration/remote/worker_support.h"
#include "tests/integration/search/search_support.h"

#include <signal.h>

/* Some trials fail, and some take longer, so that results arrive out of order. */
static TestProject *create_uneven_project(void)
{
    TestProject *project = create_default_search_project("trials: 24, warm_up: 5");
    write_project_file(project, "hook.sh",
                       "[ $((x % 5)) != 0 ] || exit 3\n[ $((x % 3)) != 0 ] || sleep 0.05\n");
    return project;
}

static TestProject *run_serial_search(void)
{
    TestProject *project = create_uneven_project();
    run_workflow(project, "-j 1");
    CHECK_CONTAINS(read_result_file(project, "hp/trials.csv"), ",failed,");
    return project;
}

TEST(a_search_has_the_same_results_at_any_parallelism_and_on_workers)
{
    TestProject *serial = run_serial_search(), *parallel = create_uneven_project(),
                *remote = create_uneven_project();
    run_workflow(parallel, "-j 8");
    check_same_results(parallel, serial);
    const char *workers = format_worker_options(worker_start(""), worker_start(""));
    run_workflow(remote, workers);
    check_same_results(remote, serial);
    const CommandResult *second = run_shell_checked(remote, "xpflow run w.yaml --json %s", workers);
    CHECK(!strstr(second->out, "\"executor\":\""));
}

/* Adds a step, outside what the cache tracks, at which trial 14 waits until the file `gate` exists. */
static void add_gate(const TestProject *project, const char *directory)
{
    run_shell_checked(
        project,
        "sed -i \"s#command: 'sh fit#ignore: [%s/*], command: '[ {hp.trial} != 14 ] || { touch %s/reached; "
        "until [ -e %s/gate ]; do sleep 0.02; done; }; sh fit#\" w.yaml",
        directory, directory, directory);
}

TEST(a_killed_search_resumes_with_the_same_trials)
{
    TestProject *serial = run_serial_search(), *project = create_uneven_project(),
                *signals = test_project_new();
    add_gate(project, signals->root);
    Process *run = start_shell(project, "exec xpflow run w.yaml -j 3");
    WAIT_UNTIL(project_has_file(signals, "reached"));
    WAIT_UNTIL(strstr(get_workflow_status(project), "Search hp: 16 of 24 trials"));
    process_send_signal(run, SIGKILL);
    process_wait(run);
    write_project_file(signals, "gate", "");
    const CommandResult *resumed = run_shell_checked(project, "xpflow run w.yaml --json -j 2");
    CHECK(count_instances(resumed, "fit", "ran") <= 8);
    check_same_results(project, serial);
}

TEST(a_lost_worker_is_no_failed_trial)
{
    TestProject *serial = run_serial_search(), *project = create_uneven_project(),
                *signals = test_project_new();
    add_gate(project, signals->root);
    TestWorker *worker = worker_start("");
    Process *run = start_shell(project, "exec xpflow run w.yaml %s", format_worker_options(worker, NULL));
    WAIT_UNTIL(project_has_file(signals, "reached"));
    worker_stop(worker, SIGKILL);
    write_project_file(signals, "gate", "");
    worker_restart(worker, "");
    CHECK_INT(process_wait(run)->status, 0);
    check_same_results(project, serial);
}

TEST(raising_trials_from_50_to_60_runs_ten)
{
    TestProject *project = create_default_search_project("trials: 50");
    run_workflow(project, "");
    const char *first_trials = read_result_file(project, "hp/trials.csv");
    CHECK_STR(run_workflow(project, ""), "");
    const CommandResult *raised = run_shell_checked(project, "xpflow run w.yaml --json --set hp.trials=60");
    CHECK_INT(count_instances(raised, "fit", "ran"), 10);
    CHECK_INT(count_instances(raised, "fit", "cached"), 50);
    CHECK(g_str_has_prefix(read_result_file(project, "hp/trials.csv"), first_trials));
    CHECK_INT(load_result_table(project, "hp/trials.csv")->row_count, 60);
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "hp/trials.csv"), first_trials);
    CHECK(project_has_file(project, "results/w/fit/hp=50") &&
          !project_has_file(project, "results/w/fit/hp=51"));
}

TEST(a_result_affects_only_trials_at_least_parallel_later)
{
    TestProject *project = create_default_search_project("trials: 20, parallel: 5");
    run_workflow(project, "");
    const Csv *before = load_result_table(project, "hp/trials.csv");
    write_project_file(project, "hook.sh",
                       test_format_string("[ $x != %s ] || loss=-1\n", csv_get_cell(before, 8, "x")));
    run_workflow(project, "-j 8");
    const Csv *after = load_result_table(project, "hp/trials.csv");
    for (size_t row = 0; row < 13; row++)
        CHECK_STR(csv_get_cell(after, row, "x"), csv_get_cell(before, row, "x"));
    CHECK(csv_get_number(after, 13, "x") != csv_get_number(before, 13, "x"));
    CHECK(project_has_file(project, "results/w/final/winner=9/o.txt"));
}

TEST(another_seed_gives_other_trials)
{
    TestProject *project = create_default_search_project("trials: 3");
    run_workflow(project, "");
    const char *trials = read_result_file(project, "hp/trials.csv");
    run_workflow(project, "--set hp.seed=2");
    CHECK(!g_str_equal(read_result_file(project, "hp/trials.csv"), trials));
}
