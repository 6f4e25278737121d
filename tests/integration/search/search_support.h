/* search_support.h: a project whose task `fit` is the objective of the search `hp`. */
#pragma once

#include "tests/integration/engine_support.h"

/* fit.sh X KIND SHIFT prints the loss, which is lowest at X = 600 + SHIFT with KIND a. It first runs hook.sh,
 * which starts empty. */
TestProject *create_search_project(const char *workflow);
/* The same with a workflow of `hp`, `winner`, `fit` and `final`. `settings` are more keys of the search. */
TestProject *create_default_search_project(const char *settings);

const Csv *load_result_table(const TestProject *project, const char *relative);
size_t count_instances(const CommandResult *command_result, const char *task, const char *state);
/* The first item of "searches". */
const json_t *get_search_json(const CommandResult *command_result);
/* Fails the test unless both have the same files in results/. */
void check_same_results(const TestProject *project, const TestProject *expected);
