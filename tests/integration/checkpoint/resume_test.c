/* A checkpoint outlives every way in which a local attempt can end, and is deleted on success. */
#include "tests/integration/checkpoint/training_fixture.h"
#include "tests/integration/web/web_fixture.h"

#include <signal.h>

static void check_resumption(Training training, int first_step)
{
    training_take_steps(training);
    CHECK_STR(run_workflow(training.project, ""), "train");
    CHECK_STR(training_take_steps(training), format_steps(first_step, TRAINING_STEPS));
    CHECK_STR(read_result_file(training.project, "train/model"), compute_training_result(7, 31));
    CHECK_STR(run_shell_checked(training.project, "ls .xpflow/checkpoints")->out, "");
    CHECK_STR(run_workflow(training.project, ""), "");
}

TEST(a_failed_task_resumes_in_the_next_run)
{
    Training training = training_create("", "");
    training_run_until_failure(training, 6, "");
    CHECK_CONTAINS(get_workflow_status(training.project),
                   "exit status 1; will resume from its checkpoint of");
    const CommandResult *status = run_shell_checked(training.project, "xpflow status w.yaml --json");
    CHECK_STR(get_instance_field(status, "train", "reason_code"), "resumable");
    check_resumption(training, 5);
}

TEST(retries_resume_also_in_a_forced_run)
{
    Training training = training_create("retries: 2", "");
    training_fail_at(training, 3);
    training_fail_at(training, 8);
    CHECK_STR(run_workflow(training.project, "--force train"), "train");
    CHECK_STR(training_take_steps(training), "1 2 3 3 4 5 6 7 8 7 8 9 10 11 12");
    CHECK_STR(read_result_file(training.project, "train/model"), compute_training_result(7, 31));
}

TEST(the_retry_option_resumes_and_the_force_option_does_not)
{
    Training training = training_create("", "");
    training_run_until_failure(training, 3, "");
    training_run_until_failure(training, 5, "--retry train");
    training_run_until_failure(training, 2, "--force train");
    CHECK_STR(training_take_steps(training), "1 2 3 3 4 5 1 2");
}

TEST(a_task_that_timed_out_resumes_under_a_new_timeout)
{
    Training training = training_create("timeout: 1s", "");
    training_hold_at(training, 5);
    CHECK_CONTAINS(run_workflow_unchecked(training.project, "")->err, "timed out");
    training_release(training);
    int saved_step = training_get_saved_step(training); /* 4, unless the machine is very busy */
    run_shell_checked(training.project, "sed -i /timeout/d w.yaml");
    check_resumption(training, saved_step + 1);
}

TEST(an_interrupted_task_saves_within_its_grace_period)
{
    Training training = training_create("", "trap 'sleep 0.1; save; exit 0' TERM");
    Process *run = training_start_until(training, 5, "");
    process_send_signal(run, SIGINT);
    CHECK_INT(process_wait(run)->status, 130);
    training_release(training);
    check_resumption(training, 6);
}

TEST(a_second_interrupt_does_not_wait_for_the_grace_period)
{
    Training training = training_create("grace_period: 1h", "trap ': > $control/terminated' TERM");
    Process *run = training_start_until(training, 5, "");
    process_send_signal(run, SIGINT);
    WAIT_UNTIL(project_has_file(training.control, "terminated"));
    process_send_signal(run, SIGINT);
    CHECK_INT(process_wait(run)->status, 130);
    run_shell_checked(training.project, "xpflow gc"); /* waits until the task has been killed */
    training_release(training);
    check_resumption(training, 5);
}

TEST(a_run_killed_at_five_random_steps_repeats_at_most_one_interval_each_time)
{
    Training training = training_create("", "");
    g_autoptr(GRand) generator = g_rand_new_with_seed(18);
    int step = 0;
    for (int kill_count = 0; kill_count < 5; kill_count++) {
        int first_step = step ? (step - 1) / SAVE_INTERVAL * SAVE_INTERVAL + 1 : 1;
        step += g_rand_int_range(generator, 1, 3);
        Process *run = training_start_until(training, step, "");
        process_send_signal(run, SIGKILL);
        process_wait(run);
        run_shell_checked(training.project, "xpflow gc");
        training_release(training);
        CHECK_STR(training_take_steps(training), format_steps(first_step, step));
    }
    check_resumption(training, (step - 1) / SAVE_INTERVAL * SAVE_INTERVAL + 1);
}

TEST(an_untraced_task_resumes_until_any_project_file_changes)
{
    Training training = training_create("observe: false", "");
    training_run_until_failure(training, 3, "");
    training_run_until_failure(training, 5, "");
    CHECK_STR(training_take_steps(training), "1 2 3 3 4 5");
    write_project_file(training.project, "seed.txt", "8\n");
    run_workflow(training.project, "");
    CHECK_STR(read_result_file(training.project, "train/model"), compute_training_result(8, 31));
}

TEST(instances_have_separate_checkpoints_and_may_share_a_log_directory)
{
    TestProject *project =
        create_workflow_project("params: {n: [1, 2, 3]}\n"
                                "tasks:\n"
                                "  - id: t\n"
                                "    checkpoint: true\n"
                                "    outputs: {x: x}\n"
                                "    command: |\n"
                                "      mkdir -p logs; mkdir logs/version_$(ls logs | wc -l)\n"
                                "      echo {n} >> $XPFLOW_CHECKPOINT_DIR/attempts\n"
                                "      [ $(wc -l < $XPFLOW_CHECKPOINT_DIR/attempts) = 3 ]\n"
                                "      cp $XPFLOW_CHECKPOINT_DIR/attempts {out.x}\n");
    for (int run = 0; run < 2; run++)
        CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, "-j 1 -k"), "failed"),
                  "t/1 t/2 t/3");
    CHECK_STR(run_workflow(project, "-j 1"), "t/1 t/2 t/3");
    CHECK_STR(read_result_file(project, "t/n=2/x"), "2\n2\n2\n");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(only_a_task_with_a_checkpoint_gets_the_variable)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'printenv | grep -c ^XPFLOW_CHECKPOINT > {out.x} || :', outputs: {x: x}}]");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "t/x"), "0\n");
    CHECK(!project_has_file(project, ".xpflow/checkpoints"));
}

static json_int_t get_gc_total(Training training, const char *options, const char *group, const char *key)
{
    const json_t *report = run_shell_checked(training.project, "xpflow gc --json %s", options)->json;
    return json_integer_value(json_object_get(json_object_get(report, group), key));
}

TEST(gc_counts_checkpoints_and_removes_those_past_its_limits)
{
    Training training = training_create("", "head -c 100000 /dev/zero > $XPFLOW_CHECKPOINT_DIR/weights");
    training_run_until_failure(training, 3, "");
    CHECK(get_gc_total(training, "", "kept", "checkpoint_bytes") > 100000);
    CHECK(get_gc_total(training, "--max-size 1M", "kept", "bytes") > 100000);
    CHECK_INT(get_gc_total(training, "--dry-run --max-size 50K", "removed", "checkpoints"), 1);
    CHECK(get_gc_total(training, "--dry-run --all", "removed", "bytes") > 100000);
    CHECK_CONTAINS(run_shell_checked(training.project, "xpflow gc")->out, "Kept 0 results, 1 checkpoint and");
    CHECK_INT(training_get_saved_step(training), 2);
    run_shell_checked(training.project, "find .xpflow/checkpoints -exec touch -d '31 days ago' {} +");
    CHECK_INT(get_gc_total(training, "", "removed", "checkpoints"), 1);
    check_resumption(training, 1);
}

TEST(the_api_says_that_a_failed_instance_will_resume)
{
    Training training = training_create("", "");
    training_run_until_failure(training, 3, "");
    ServeProcess *server = serve_start_process(training.project, "w.yaml");
    serve_wait_until_idle(server);
    CHECK_STR(format_json_path_value(serve_get_json(server, "instance?instance=train"), "resumable"), "true");
    serve_stop_process(server);
}

/* As when a batch system ends the job in which xpflow itself runs. */
TEST(a_task_that_exits_with_0_on_a_signal_to_the_whole_job_has_not_succeeded)
{
    Training training = training_create(
        "", "trap 'echo incomplete > $1; exit 0' TERM\n"
            "if [ -e $control/coordinator ]; then read pid < $control/coordinator; kill $pid $$; fi");
    const CommandResult *command_result = run_shell(
        training.project, "echo $$ > %s/coordinator; exec xpflow run w.yaml", training.control->root);
    CHECK_INT(command_result->status, 130);
    CHECK(!project_has_file(training.project, "results/w/train"));
}
