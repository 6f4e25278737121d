/* training_fixture.h: a shell script that trains for TRAINING_STEPS steps, and saves after every second one.
 * Only a first attempt reads seed.txt. The test controls it through an ignored directory. */
#pragma once

#include "tests/integration/engine_support.h"

enum { TRAINING_STEPS = 12, SAVE_INTERVAL = 2 };

typedef struct {
    TestProject *project, *control;
} Training;

/* `task_keys` are further lines of the task `train`, and `prologue` is shell code that each attempt starts
 * with.
 */
Training training_create(const char *task_keys, const char *prologue);
/* Once: the task exits with 1 at `step`, before it saves. */
void training_fail_at(Training training, int step);
/* The task blocks at `step`, before it saves, until training_release(). */
void training_hold_at(Training training, int step);
void training_wait_until_held(Training training);
void training_release(Training training);

/* Starts `xpflow run w.yaml --json OPTIONS`, and waits until the task blocks at `step`. */
Process *training_start_until(Training training, int step, const char *options);
/* Runs the task until it fails at `step`. */
void training_run_until_failure(Training training, int step, const char *options);

/* The steps that have been computed since the last call, as in "1 2 3". */
const char *training_take_steps(Training training);
/* "FIRST ... LAST", in that form. */
const char *format_steps(int first, int last);
/* What the task writes for this seed, and a script that multiplies by `factor`, which is 31 at first. */
const char *compute_training_result(int seed, int factor);
/* The step in the project's only checkpoint, or 0. */
int training_get_saved_step(Training training);
