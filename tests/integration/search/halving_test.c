/* Successive halving, and the checkpoints that pass between its rungs. */
#include "tests/integration/remote/worker_support.h"
#include "tests/integration/search/search_support.h"

/* The checkpoint lists the epochs that were trained; the output `log` has those of this instance alone. */
static TestProject *create_halving_project(void)
{
    TestProject *project = create_search_project(
        "params:\n"
        "  hp: {search: {space: {x: 0..1000}, minimize: 'fit.m:loss', trials: 9, halving: {epochs: [1, 3, "
        "9]}}}\n"
        "  winner: {best: hp}\n"
        "tasks:\n"
        "  - id: fit\n"
        "    checkpoint: true\n"
        "    inputs: {script: fit.sh}\n"
        "    command: |\n"
        "      state=${XPFLOW_CHECKPOINT_DIR:?}/epochs; touch $state\n"
        "      seq $(($(wc -l < $state) + 1)) {hp.epochs} | sed 's/$/@{hp.x}/' > {out.log}\n"
        "      cat {out.log} >> $state; cp $state {out.state}\n"
        "      epochs={hp.epochs} sh {in.script} {hp.x} a 0 > {out.m}\n"
        "    outputs: {m: m.json, log: log, state: state}\n"
        "  - {id: final, command: 'echo {winner.x} {winner.epochs} > {out.o}', outputs: {o: o.txt}}\n");
    return project;
}

TEST(the_best_third_is_promoted_and_continues_from_its_checkpoint)
{
    TestProject *project = create_halving_project();
    run_workflow(project, "-j 4");
    const Csv *trials = load_result_table(project, "hp/trials.csv");
    CHECK_INT(trials->row_count, 9 + 3 + 1);
    for (size_t row = 9; row < 12; row++) {
        size_t better_count = 0;
        for (size_t other = 0; other < 9; other++)
            better_count += csv_get_number(trials, other, "loss") < csv_get_number(trials, row, "loss");
        CHECK(better_count < 3);
        CHECK_STR(csv_get_cell(trials, row, "epochs"), "3");
    }
    const char *number = csv_get_cell(trials, 12, "trial"), *x = csv_get_cell(trials, 12, "x");
    CHECK_STR(read_result_file(project, test_format_string("fit/hp=%s-epochs3/log", number)),
              test_format_string("2@%s\n3@%s\n", x, x));
    CHECK_STR(run_shell_checked(project, "cd results/w/fit/hp=%s-epochs9; wc -l < log; grep -c @%s state",
                                number, x)
                  ->out,
              "6\n9\n");
    CHECK_STR(read_result_file(project, test_format_string("final/winner=%s/o.txt", number)),
              test_format_string("%s 9\n", x));
    CHECK_STR(run_workflow(project, ""), "");
    run_shell_checked(project, "xpflow debug w.yaml fit/hp=%s-epochs9 </dev/null", number);
    CHECK_STR(run_shell_checked(project, "cat $(find .xpflow -path '*epochs9.files/log') | wc -l")->out,
              "6\n");
}

TEST(halving_gives_the_same_results_whatever_the_history_and_executor)
{
    TestProject *clean = create_halving_project(), *edited = create_halving_project();
    run_workflow(clean, "-j 1");
    run_workflow(edited, "--set hp.trials=4");
    run_workflow(edited, "");
    run_shell_checked(edited, "rm -r results");
    run_workflow(edited,
                 test_format_string("--force fit/hp=%s-epochs9",
                                    csv_get_cell(load_result_table(clean, "hp/best.csv"), 0, "trial")));
    check_same_results(edited, clean);
    TestProject *remote = create_halving_project();
    run_workflow(remote, format_worker_options(worker_start(""), worker_start("")));
    check_same_results(remote, clean);
}

TEST(a_trial_that_fails_at_the_top_rung_cannot_win)
{
    TestProject *project = create_halving_project();
    write_project_file(project, "hook.sh", "[ $epochs != 9 ] || exit 1\n");
    run_workflow(project, "");
    const Csv *trials = load_result_table(project, "hp/trials.csv"),
              *best = load_result_table(project, "hp/best.csv");
    CHECK_STR(csv_get_cell(trials, 12, "state"), "failed");
    CHECK_STR(csv_get_cell(best, 0, "epochs"), "3");
    CHECK(csv_get_number(best, 0, "trial") != csv_get_number(trials, 12, "trial"));
}
