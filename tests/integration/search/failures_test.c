/* Trials that fail, and searches that do. */
#include "tests/integration/search/search_support.h"

/* Of the six trials, those with x = 0 crash, and those with x = 667 give NaN. */
static TestProject *create_failing_grid(void)
{
    TestProject *project = create_default_search_project("sampler: grid, trials: 6");
    write_project_file(project, "hook.sh", "[ $x != 0 ] || exit 3\n[ $x != 667 ] || loss=NaN\n");
    return project;
}

static long long count_attempts(const TestProject *project, const char *options)
{
    const CommandResult *run = run_shell_checked(project, "xpflow run w.yaml --json %s", options);
    long long count = 0;
    for (const char *next = run->out; (next = strstr(next, "\"executor\":\"")); next++)
        count++;
    return count;
}

TEST(a_failed_or_nan_trial_is_recorded_and_cannot_win)
{
    TestProject *project = create_failing_grid();
    const json_t *search = get_search_json(run_shell_checked(project, "xpflow run w.yaml --json"));
    CHECK_STR(read_result_file(project, "hp/trials.csv"), "trial,x,kind,state,loss,best_loss\n"
                                                          "1,0,a,failed,,\n"
                                                          "2,0,b,failed,,\n"
                                                          "3,333,a,done,71289,71289\n"
                                                          "4,333,b,done,76289,71289\n"
                                                          "5,667,a,failed,,71289\n"
                                                          "6,667,b,failed,,71289\n");
    CHECK_STR(read_result_file(project, "hp/best.csv"), "trial,x,kind,loss\n3,333,a,71289\n");
    CHECK_STR(read_result_file(project, "final/winner=3/o.txt"), "333 a\n");
    CHECK_STR(register_cleanup(json_dumps(search, JSON_COMPACT), free),
              "{\"param\":\"hp\",\"task\":\"hp\",\"per\":{},\"state\":\"complete\",\"trials\":6,\"done\":2,"
              "\"failed\":4,"
              "\"objective\":\"loss\",\"direction\":\"minimize\",\"best\":[{\"trial\":3,\"params\":{\"x\":"
              "\"333\",\"kind\":\"a\"},\"objectives\":{\"loss\":"
              "71289}}]}");
    const char *status = get_workflow_status(project);
    CHECK_CONTAINS(
        status, "Search hp: 6 of 6 trials (4 failed); the best is trial 3, with loss 71289 at x=333 kind=a.");
    CHECK_CONTAINS(status, "kind=a.\nNothing to run");
}

TEST(a_failed_trial_runs_again_only_when_forced_or_when_what_it_read_changes)
{
    TestProject *project = create_failing_grid();
    run_workflow(project, "");
    CHECK_INT(count_attempts(project, ""), 0);
    write_project_file(project, "unrelated.txt", "");
    run_shell_checked(project, "xpflow gc --older-than 0s");
    CHECK_INT(count_attempts(project, ""), 0);
    CHECK_INT(count_attempts(project, "--force fit/hp=1"), 1);
    CHECK_INT(count_attempts(project, "--retry fit/hp=2"), 1);
    CHECK_INT(run_shell(project, "xpflow debug w.yaml fit/hp=1 </dev/null")->status, 3);
    write_project_file(project, "hook.sh", "");
    CHECK_CONTAINS(get_workflow_status(project), "hook.sh changed");
    run_workflow(project, "");
    CHECK(!strstr(read_result_file(project, "hp/trials.csv"), "failed"));
    CHECK_STR(run_shell_checked(project, "ls results/w/final")->out, "winner=5\n");
}

TEST(a_trial_that_timed_out_runs_again_with_a_longer_timeout)
{
    TestProject *project = create_default_search_project("sampler: grid, trials: 3");
    write_project_file(project, "hook.sh", "[ $x$2 != 333a ] || [ -e \"$(cat signal)\" ] || sleep 600\n");
    TestProject *signals = test_project_new();
    write_project_file(project, "signal", get_project_path(signals, "go"));
    run_shell_checked(project, "sed -i 's#id: fit,#&  ignore: [%s/*], timeout: 2s,#' w.yaml", signals->root);
    run_workflow(project, "");
    CHECK_CONTAINS(read_result_file(project, "hp/trials.csv"), "3,333,a,failed");
    write_project_file(signals, "go", "");
    CHECK_INT(count_attempts(project, ""), 0);
    run_shell_checked(project, "sed -i 's/timeout: 2s/timeout: 1m/' w.yaml");
    CHECK_CONTAINS(run_workflow(project, ""), "fit/3 hp final/3");
}

TEST(a_search_fails_only_if_every_trial_does)
{
    TestProject *project = create_default_search_project("trials: 12");
    run_workflow(project, "");
    write_project_file(project, "hook.sh", "exit 7\n");
    for (int i = 0; i < 2; i++) {
        const CommandResult *run = run_shell(project, "xpflow run w.yaml");
        CHECK_INT(run->status, 1);
        CHECK_CONTAINS(run->err, "the search 'hp' failed: no trial succeeded; fit/hp=1: exit status 7");
        /* `final` is retained, like any result under a value that is pending. */
        CHECK_STR(run_shell_checked(project, "find results -type f | cut -d/ -f3")->out, "final\n");
    }
}

TEST(a_misspelt_metric_stops_the_search_early)
{
    TestProject *project = create_default_search_project("trials: 500");
    const CommandResult *run = run_workflow_unchecked(project, "--set hp.minimize=fit.m:los");
    CHECK_INT(run->status, 1);
    CHECK_CONTAINS(run->out, "did you mean 'loss'");
    CHECK(count_instances(run, "fit", "ran") <= 13);
}

TEST(a_trial_that_cannot_be_started_is_no_failed_trial)
{
    TestProject *project = create_default_search_project("trials: 3");
    run_shell_checked(project, "sed -i 's/id: fit,/& secrets: [SEARCH_TEST_TOKEN],/' w.yaml");
    const CommandResult *run = run_shell(project, "xpflow run w.yaml");
    CHECK_INT(run->status, 1);
    CHECK_CONTAINS(run->err, "a trial could not be run");
    run_shell_checked(project, "SEARCH_TEST_TOKEN=some-secret-value xpflow run w.yaml");
    CHECK(!strstr(read_result_file(project, "hp/trials.csv"), "failed"));
}

static const char stages_workflow[] =
    "params:\n"
    "  fold: [1, 2]\n"
    "  hp: {search: {space: {x: 1..3}, maximize: 'score.m:value', sampler: grid}}\n"
    "tasks:\n"
    "  - {id: prepare, command: 'sh hook.sh; echo 10 > {out.o}', outputs: {o: o}}\n"
    "  - id: train\n"
    "    inputs: {base: prepare.o}\n"
    "    command: '[ {hp.x}{fold} != 32 ]; echo $(($(cat {in.base}) * {hp.x} + {fold})) > {out.o}'\n"
    "    outputs: {o: o}\n"
    "  - {id: score, inputs: {o: train.o}, command: 'echo \"{\\\"value\\\": $(cat {in.o})}\" > {out.m}', "
    "outputs: {m: m.json}}\n";

TEST(a_trial_fails_if_any_instance_of_its_subgraph_does)
{
    TestProject *project = create_search_project(stages_workflow);
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "hp/trials.csv"),
              "trial,x,state,value,best_value\n1,1,done,11.5,11.5\n2,2,done,21.5,21.5\n3,3,failed,,21.5\n");
    CHECK_INT(count_attempts(project, ""), 0);
}

TEST(a_failure_that_all_trials_share_fails_the_run_and_is_not_recorded)
{
    TestProject *project = create_search_project(stages_workflow);
    write_project_file(project, "hook.sh", "exit 1\n");
    for (int i = 0; i < 2; i++) {
        const CommandResult *run = run_workflow_unchecked(project, "--keep-going");
        CHECK_INT(run->status, 1);
        CHECK_STR(get_instances_by_state(run, "failed"), "prepare");
        CHECK_STR(get_instance_field(run, "prepare", "executor"), "local");
    }
}
