/* report_setup.h: the section of a report that identifies its data, workflow and protocol. */
#pragma once

#include "tasks/core/task.h"

#define REPORT_SETUP_INPUTS \
    {.name = "dataset", .is_optional = true, .help = "the data file, to state its name and SHA-256"}, \
        {.name = "dataset_summary", .is_optional = true, .help = "the output `summary` of preprocess"}, \
        {.name = "relevance", .is_optional = true, .help = "the output `relevance` of preprocess"}, \
        {.name = "test", .is_optional = true, .help = "a given test file, stated in place of `split`"}, \
    { \
        .name = "folds", .is_optional = true, .is_gathered = true, \
        .help = "any output gathered over the folds, to list them" \
    }

extern const ParamSpec report_setup_params[];

/* Appends nothing if the task has none of those inputs and settings. */
bool report_setup_append(const Task *task, GString *body, GError **err);
