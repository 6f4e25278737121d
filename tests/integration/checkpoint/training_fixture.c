#include "tests/integration/checkpoint/training_fixture.h"

#include <stdlib.h>

enum { MODULUS = 1000003 };

Training training_create(const char *task_keys, const char *prologue)
{
    TestProject *control = test_project_new();
    TestProject *project = create_workflow_project(test_format_string("tasks:\n"
                                                                      "  - id: train\n"
                                                                      "    checkpoint: true\n"
                                                                      "    ignore: ['%s']\n"
                                                                      "    outputs: {model: model}\n"
                                                                      "    command: sh train.sh {out.model}\n"
                                                                      "    %s\n",
                                                                      control->root, task_keys));
    write_project_file(project, "seed.txt", "7\n");
    write_project_file(
        project, "train.sh",
        test_format_string(
            "control=%s state=$XPFLOW_CHECKPOINT_DIR/state\n"
            "save() { echo $step $sum > \"$state.tmp\"; mv \"$state.tmp\" \"$state\"; }\n"
            "%s\n"
            "if [ -e \"$state\" ]; then read step sum < \"$state\"; else step=0; read sum < seed.txt; fi\n"
            "while [ $step -lt %d ]; do\n"
            "  sum=$(((sum * 31 + step + 1) %% %d)) step=$((step + 1))\n"
            "  printf ' %%s' $step >> $control/steps\n"
            "  if [ -e $control/fail.$step ]; then rm $control/fail.$step; exit 1; fi\n"
            "  if [ -e $control/hold.$step ]; then : > $control/held; fi\n"
            "  while [ -e $control/hold.$step ]; do sleep 0.05; done\n"
            "  if [ $((step %% %d)) = 0 ]; then save; fi\n"
            "done\n"
            "echo $sum > $1\n",
            control->root, prologue, TRAINING_STEPS, MODULUS, SAVE_INTERVAL));
    return (Training){project, control};
}

void training_fail_at(Training training, int step)
{
    write_project_file(training.control, test_format_string("fail.%d", step), "");
}

void training_hold_at(Training training, int step)
{
    write_project_file(training.control, test_format_string("hold.%d", step), "");
}

void training_wait_until_held(Training training)
{
    WAIT_UNTIL(project_has_file(training.control, "held"));
}

void training_release(Training training)
{
    run_shell_checked(training.control, "rm -f held hold.*");
}

Process *training_start_until(Training training, int step, const char *options)
{
    training_hold_at(training, step);
    Process *run = start_shell(training.project, "exec xpflow run w.yaml --json %s", options);
    training_wait_until_held(training);
    return run;
}

void training_run_until_failure(Training training, int step, const char *options)
{
    training_fail_at(training, step);
    const CommandResult *command_result = run_workflow_unchecked(training.project, options);
    CHECK_INT(command_result->status, 1);
    CHECK_CONTAINS(command_result->err, "exit status 1");
}

const char *training_take_steps(Training training)
{
    const char *steps = read_project_file(training.control, "steps");
    write_project_file(training.control, "steps", "");
    return steps + (*steps == ' ');
}

const char *format_steps(int first, int last)
{
    return first == last ? test_format_string("%d", first)
                         : test_format_string("%d %s", first, format_steps(first + 1, last));
}

const char *compute_training_result(int seed, int factor)
{
    long sum = seed;
    for (int step = 0; step < TRAINING_STEPS; step++)
        sum = (sum * factor + step + 1) % MODULUS;
    return test_format_string("%ld\n", sum);
}

int training_get_saved_step(Training training)
{
    return (int)strtol(run_shell(training.project, "cat .xpflow/checkpoints/*/files/state")->out, NULL, 10);
}
