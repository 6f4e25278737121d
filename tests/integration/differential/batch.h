/* batch.h: checks many generated programs as the tasks of one project.
 *
 * The project is run, run again unchanged, edited, run incrementally, and then forced. Each program also runs
 * without xpflow in a reference copy of its files, whenever its task does. */
#pragma once

#include "tests/integration/differential/random_program.h"

typedef enum {
    FAULT_NONE,
    FAULT_STALE_RESULT,   /* the task stayed cached, but the edit changed what a forced run gives */
    FAULT_NEEDLESS_RERUN, /* it ran in an unchanged project, observed the same and changed no file */
    FAULT_WRONG_OUTPUT,   /* it ran, and its output differs from the reference */
    FAULT_FAILED_TASK,
    FAULT_COUNT,
} Fault;

typedef struct {
    const char *variables; /* assignments that precede `xpflow` */
    const char *options;   /* of `xpflow run` */
} BatchOptions;

typedef struct {
    Fault fault;
    const char *detail;
    bool is_cached_after_edit;
    bool is_cached_unchanged;
} ProgramResult;

/* One result for each Program in `programs`. The caller frees the array. */
ProgramResult *check_batch(const GPtrArray *programs, const BatchOptions *options);
