/* A checkpoint belongs to one action and to all that its attempts have read. */
#include "tests/integration/checkpoint/training_fixture.h"

#include <signal.h>

static void kill_run(Training training, Process *run)
{
    process_send_signal(run, SIGKILL);
    process_wait(run);
    run_shell_checked(training.project, "xpflow gc"); /* waits until the task has been killed */
    training_release(training);
}

/* Returns the next run's messages. */
static const char *check_restart(Training training)
{
    training_take_steps(training);
    CHECK(!strstr(get_workflow_status(training.project), "resume"));
    const CommandResult *command_result = run_workflow_unchecked(training.project, "");
    CHECK_INT(command_result->status, 0);
    CHECK_STR(training_take_steps(training), format_steps(1, TRAINING_STEPS));
    return command_result->err;
}

TEST(an_edit_to_the_script_after_a_kill_gives_the_result_of_a_clean_run)
{
    Training training = training_create("", "");
    kill_run(training, training_start_until(training, 7, ""));
    run_shell_checked(training.project, "sed -i 's/sum \\* 31/sum * 37/' train.sh");
    CHECK_CONTAINS(check_restart(training), "train cannot resume from its checkpoint: train.sh changed");
    CHECK_STR(read_result_file(training.project, "train/model"), compute_training_result(7, 37));
}

TEST(each_kind_of_change_empties_the_checkpoint)
{
    static const struct {
        const char *task_keys, *prologue, *change;
    } cases[] = {
        {"", "", "sed -i 's/sh train/sh .\\/train/' w.yaml"},
        {"inputs: {data: data/a}", "", "echo 2 > data/a"},
        {"", "[ -e override ]", "touch override"},
        {"", "ls data > /dev/null; echo 1 > data/cache", "touch data/b"},
        {"", "exec 3<> data/a", "echo 2 > data/a"},
        {"", "cat data/a > data/copy; cat data/copy >> data/a", "echo 2 > data/a"},
        {"", "[ -e config ] || echo 1 > config; cat config", "echo 2 > config"},
        {"", "", "rm .xpflow/checkpoints/*/earlier"},
        {"", "", "truncate -s -1 .xpflow/checkpoints/*/earlier"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Training training = training_create(cases[i].task_keys, cases[i].prologue);
        write_project_file(training.project, "data/a", "1\n");
        kill_run(training, training_start_until(training, 5, ""));
        CHECK_THAT(strstr(get_workflow_status(training.project), "will resume"), "no checkpoint before `%s`",
                   cases[i].change);
        run_shell_checked(training.project, "%s", cases[i].change);
        check_restart(training);
    }
}

TEST(a_file_that_only_an_earlier_attempt_read_invalidates_the_checkpoint_and_the_result)
{
    Training training = training_create("", "");
    training_run_until_failure(training, 3, "");
    training_run_until_failure(training, 7, "");
    write_project_file(training.project, "seed.txt", "8\n");
    CHECK(!strstr(get_workflow_status(training.project), "resume"));
    write_project_file(training.project, "seed.txt", "7\n");
    training_take_steps(training);
    run_workflow(training.project, "");
    CHECK_STR(training_take_steps(training), format_steps(7, TRAINING_STEPS));
    write_project_file(training.project, "seed.txt", "8\n");
    CHECK_STR(run_workflow(training.project, ""), "train");
    CHECK_STR(read_result_file(training.project, "train/model"), compute_training_result(8, 31));
}

TEST(an_edit_during_the_last_attempt_to_what_an_earlier_one_read_repeats_the_task)
{
    Training training = training_create("", "");
    training_run_until_failure(training, 3, "");
    Process *run = training_start_until(training, 5, "");
    write_project_file(training.project, "seed.txt", "8\n");
    training_release(training);
    CHECK_INT(process_wait(run)->status, 0);
    CHECK_STR(read_result_file(training.project, "train/model"), compute_training_result(8, 31));
}

TEST(a_read_is_recorded_before_a_write_through_an_open_descriptor)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - id: t\n"
                                "    checkpoint: true\n"
                                "    outputs: {x: x}\n"
                                "    command: |\n"
                                "      state=$XPFLOW_CHECKPOINT_DIR/state\n"
                                "      if [ ! -s $state ]; then\n"
                                "        exec 3> $state\n"
                                "        read coordinator < pid; read value < late\n"
                                "        echo $value >&3\n"
                                "        [ $value = 2 ] || { kill -9 $coordinator; sleep 600; }\n"
                                "      fi\n"
                                "      cp $state {out.x}\n"
                                "    ignore: [pid]\n");
    write_project_file(project, "late", "1\n");
    CHECK_INT(run_shell(project, "echo $$ > pid; exec xpflow run w.yaml")->status, 128 + SIGKILL);
    write_project_file(project, "late", "2\n");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "t/x"), "2\n");
}

TEST(an_input_that_was_edited_during_an_attempt_and_restored_empties_the_checkpoint)
{
    Training training = training_create("inputs: {data: data}", "trap 'cat data; save; exit 1' TERM");
    write_project_file(training.project, "data", "1\n");
    Process *run = training_start_until(training, 5, "");
    write_project_file(training.project, "data", "2\n");
    process_send_signal(run, SIGINT);
    process_wait(run);
    training_release(training);
    write_project_file(training.project, "data", "1\n");
    CHECK_CONTAINS(check_restart(training), "data changed while the task ran");
}

TEST(the_tasks_own_logs_and_unrelated_files_leave_the_checkpoint_valid)
{
    Training training = training_create(
        "", "[ -e log ] && wc -l < log; echo attempt >> log; mkdir -p runs; mkdir runs/$(ls runs | wc -l)\n"
            "scratch=$(mktemp); echo 1 > $scratch; cat $scratch; rm $scratch");
    kill_run(training, training_start_until(training, 3, ""));
    kill_run(training, training_start_until(training, 3, "")); /* before it saves anything */
    kill_run(training, training_start_until(training, 7, ""));
    run_shell_checked(training.project, "touch unrelated train.sh seed.txt");
    CHECK_STR(run_workflow(training.project, ""), "train");
    CHECK_STR(training_take_steps(training), "1 2 3 3 3 4 5 6 7 7 8 9 10 11 12");
    CHECK_STR(run_workflow(training.project, ""), "");
}

TEST(a_python_task_depends_on_its_modules_and_not_on_the_other_files_beside_them)
{
    Training training = training_create("", "[ -e $state ] || python3 -S prepare.py");
    write_project_file(training.project, "prepare.py", "import helper\n");
    write_project_file(training.project, "helper.py", "x = 1\n");
    kill_run(training, training_start_until(training, 3, ""));
    write_project_file(training.project, "notes.txt", "");
    CHECK_CONTAINS(get_workflow_status(training.project), "will resume");
    write_project_file(training.project, "helper.py", "x = 2\n");
    CHECK_CONTAINS(check_restart(training), "helper.py changed");
}

TEST(a_new_hard_link_to_an_installed_library_is_no_change)
{
    Training training =
        training_create("", "cat site-packages/library; trap 'cat site-packages/library; exit 1' TERM");
    write_project_file(training.project, "site-packages/library", "1\n");
    Process *run = training_start_until(training, 3, "");
    run_shell_checked(training.project, "ln site-packages/library first");
    process_send_signal(run, SIGINT);
    process_wait(run);
    training_release(training);
    run = training_start_until(training, 5, "");
    run_shell_checked(training.project, "ln site-packages/library second");
    training_release(training);
    CHECK_INT(process_wait(run)->status, 0);
    CHECK_STR(training_take_steps(training), "1 2 3 3 4 5 6 7 8 9 10 11 12");
}
