/* model_tasks.h: runs the model tasks on generated ratings. */
#pragma once

#include "tests/support/test_project.h"

/* A project with items.csv and ratings.csv, and their split as train.csv, test.csv, fit.csv and
 * validation.csv. */
const TestProject *models_create_project(void);

/* Runs `xpflow-task ARGUMENTS -o out`, which must succeed, and returns the contents of out/FILE. */
const char *models_run_task(const TestProject *project, const char *arguments, const char *file);
/* Checks that the task exits with EXIT_BAD_INPUT, and that its error contains `expected_message`. */
void models_check_rejected(const TestProject *project, const char *arguments, const char *expected_message);
/* Returns the value of the first metric of `xpflow-task evaluate ARGUMENTS`. */
double models_evaluate_metric(const TestProject *project, const char *arguments);
