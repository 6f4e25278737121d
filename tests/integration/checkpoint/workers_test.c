/* Checkpoints move between workers through the coordinator. */
#include "tests/integration/checkpoint/training_fixture.h"
#include "tests/integration/remote/worker_support.h"

#include <signal.h>

static void check_result(Training training, int seed)
{
    CHECK_STR(read_result_file(training.project, "train/model"), compute_training_result(seed, 31));
    CHECK_STR(run_shell_checked(training.project, "ls .xpflow/checkpoints")->out, "");
    CHECK_STR(run_workflow(training.project, ""), "");
}

TEST(a_task_on_a_killed_worker_resumes_from_its_last_snapshot)
{
    TestWorker *worker = worker_start("");
    Training training = training_create("", "");
    Process *run = training_start_until(training, 5, format_worker_options(worker, NULL));
    WAIT_UNTIL(training_get_saved_step(training) == 4);
    worker_stop(worker, SIGKILL);
    worker_restart(worker, "");
    training_release(training);
    CHECK_INT(process_wait(run)->status, 0);
    CHECK_STR(training_take_steps(training), "1 2 3 4 5 5 6 7 8 9 10 11 12");
    check_result(training, 7);
    write_project_file(training.project, "seed.txt", "8\n");
    CHECK_CONTAINS(get_workflow_status(training.project), "seed.txt changed");
    worker_stop(worker, SIGTERM);
}

TEST(a_worker_that_is_stopped_delivers_what_the_task_saves_on_sigterm_any_number_of_times)
{
    TestWorker *worker = worker_start("");
    Training training = training_create("", "trap 'save; echo incomplete > $1; exit 0' TERM");
    Process *run = training_start_until(training, 1, format_worker_options(worker, NULL));
    enum { STOP_COUNT = 6 }; /* more than a task may be lost without progress */
    for (int step = 1; step <= STOP_COUNT; step++) {
        training_wait_until_held(training);
        worker_stop(worker, SIGTERM);
        CHECK_INT(training_get_saved_step(training), step);
        training_release(training);
        if (step < STOP_COUNT)
            training_hold_at(training, step + 1);
        worker_restart(worker, "");
    }
    CHECK_INT(process_wait(run)->status, 0);
    CHECK_STR(training_take_steps(training), format_steps(1, TRAINING_STEPS));
    check_result(training, 7);
    worker_stop(worker, SIGTERM);
}

TEST(a_worker_saves_its_checkpoints_before_its_time_limit)
{
    TestWorker *worker = worker_start("--time-limit 1s");
    Training training = training_create("", "trap 'save; exit 1' TERM");
    training_hold_at(training, 5);
    Process *run =
        start_shell(training.project, "exec xpflow run w.yaml %s", format_worker_options(worker, NULL));
    CHECK_INT(process_wait(g_steal_pointer(&worker->process))->status, 0);
    training_release(training);
    worker_restart(worker, "");
    CHECK_INT(process_wait(run)->status, 0);
    check_result(training, 7);
    worker_stop(worker, SIGTERM);
}

TEST(a_checkpoint_moves_between_machines_with_its_symlinks_modes_and_mtimes)
{
    TestWorker *worker = worker_start("");
    Training training = training_create(
        "",
        "(cd $XPFLOW_CHECKPOINT_DIR\n"
        " [ -e last ] || { mkdir -p old/empty; head -c 2000000 /dev/urandom > old/large; cp old/large copy\n"
        "   chmod 700 copy; ln -s old/large last; touch -d 2001-01-01 old/large; touch -d 2002-01-01 old; }\n"
        " { stat -c '%N %a %Y' old old/* copy last; cksum last copy; } | cksum >> $control/listings)");
    const char *options = format_worker_options(worker, NULL);
    training_run_until_failure(training, 3, options);
    training_run_until_failure(training, 5, "");
    training_run_until_failure(training, 7, options);
    run_workflow(training.project, options);
    CHECK_STR(training_take_steps(training), "1 2 3 3 4 5 5 6 7 7 8 9 10 11 12");
    CHECK_STR(run_shell_checked(training.control, "uniq -c listings | awk '{print $1}'")->out, "4\n");
    check_result(training, 7);
    worker_stop(worker, SIGTERM);
    CHECK_STR(run_shell_checked(training.project, "find .xpflow -size +1900k")->out, "");
}

TEST(a_snapshot_never_has_a_save_in_progress)
{
    TestWorker *worker = worker_start("");
    Training training = training_create("", "step=0 sum=7; save\n"
                                            "until [ -e $control/received ]; do sleep 0.05; done\n"
                                            "exec 3> $state; printf 99 >&3; : > $control/held; sleep 600");
    Process *run =
        start_shell(training.project, "exec xpflow run w.yaml %s", format_worker_options(worker, NULL));
    const char *print_state = "cat .xpflow/checkpoints/*/files/state";
    WAIT_UNTIL(g_str_equal(run_shell(training.project, "%s", print_state)->out, "0 7\n"));
    write_project_file(training.control, "received", "");
    training_wait_until_held(training);
    g_usleep(G_USEC_PER_SEC); /* ten polls; waiting longer or less cannot fail the test */
    worker_stop(worker, SIGKILL);
    process_send_signal(run, SIGINT);
    process_wait(run);
    CHECK_STR(run_shell(training.project, "%s", print_state)->out, "0 7\n");
}

TEST(an_interrupted_run_collects_the_checkpoint_from_the_worker)
{
    TestWorker *worker = worker_start("");
    Training training = training_create("", "trap 'save; exit 1' TERM");
    Process *run = training_start_until(training, 5, format_worker_options(worker, NULL));
    process_send_signal(run, SIGINT);
    CHECK_INT(process_wait(run)->status, 130);
    training_release(training);
    worker_stop(worker, SIGTERM);
    run_workflow(training.project, "");
    CHECK_STR(training_take_steps(training), format_steps(1, TRAINING_STEPS));
    check_result(training, 7);
}

TEST(an_attempt_is_reattached_only_while_its_checkpoint_is_valid)
{
    for (int seed = 7; seed <= 8; seed++) {
        TestWorker *worker = worker_start("-j 2");
        Training training = training_create("", "");
        const char *options = format_worker_options(worker, NULL);
        training_run_until_failure(training, 3, "");
        Process *run = training_start_until(training, 7, options);
        process_send_signal(run, SIGKILL);
        process_wait(run);
        write_project_file(training.project, "seed.txt", test_format_string("%d\n", seed));
        training_release(training);
        CHECK_STR(run_workflow(training.project, options), "train");
        if (seed == 7)
            CHECK_STR(training_take_steps(training), "1 2 3 3 4 5 6 7 8 9 10 11 12");
        check_result(training, seed);
        write_project_file(training.project, "seed.txt", "9\n");
        CHECK_CONTAINS(get_workflow_status(training.project), "seed.txt changed");
        worker_stop(worker, SIGTERM);
    }
}
