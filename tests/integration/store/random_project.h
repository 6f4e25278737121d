/* random_project.h: a random workflow with its source files, which can be edited at random. */
#pragma once

#include "support/error.h"

enum { RANDOM_MAX_TASKS = 7, RANDOM_STATIC_PARAMS = 2, RANDOM_PARAMS = 4, RANDOM_FILES = 5 };

typedef enum { MAKES_FILE, MAKES_DIRECTORY, MAKES_BOTH, MAKES_NO_OUTPUT } RandomProduct;

typedef struct {
    RandomProduct product;
    unsigned mentions, gathers; /* a bit for each param */
    unsigned inputs;            /* a bit for each earlier task */
    int declared, undeclared;   /* a source file that it reads, or -1 */
    bool listing;               /* it reads whatever is in the directory extra/ */
    bool lossy;                 /* most edits upstream leave its bytes the same */
    bool unpublished, slow;
    int version; /* of its command */
} RandomTask;

typedef enum { ROWS_TEXT, ROWS_CSV, ROWS_JSON, ROWS_DIRECTORY, ROWS_FORMAT_COUNT } RandomRowFormat;

/* A param whose values a task derives from its checksum. */
typedef struct {
    int task; /* the param is static if this is no active task */
    RandomRowFormat format;
} RandomLateParam;

/* An included workflow with a search, a fan-out from its winner and a gather. */
typedef struct {
    bool is_included, has_halving;
    int trial_count, seed;
} RandomStudy;

/* Plain data, so that a copy is a state to go back to. */
typedef struct {
    RandomTask tasks[RANDOM_MAX_TASKS];
    int task_count, active_count;
    unsigned values[RANDOM_PARAMS];      /* a bit for each value in the sweep */
    RandomLateParam late[RANDOM_PARAMS]; /* from RANDOM_STATIC_PARAMS on */
    RandomStudy study;
    int versions[RANDOM_FILES];
    unsigned extras; /* a bit for each file in extra/ */
} RandomProject;

/* Only a dynamic project has late params and a study. */
RandomProject random_project_new(GRand *random, bool is_dynamic);
/* Each describes its change. */
const char *random_project_edit_source(RandomProject *project, GRand *random);
const char *random_project_edit_sweep(RandomProject *project, GRand *random);
const char *random_project_edit_task(RandomProject *project, GRand *random);
const char *random_project_edit_growth(RandomProject *project, GRand *random);

/* Makes `directory` hold w.yaml and the sources, touching only the files that differ. Tasks without outputs
 * write into side/. */
void random_project_write(const RandomProject *project, const char *directory);
