/* experiment.h: one experiment of a RecSysExp configuration, in terms of built-in tasks. */
#pragma once

#include "support/error.h"

#include <jansson.h>

typedef enum {
    STAGE_DATASET,
    STAGE_PREPROCESS,
    STAGE_ITEMS,
    STAGE_SPLIT,
    STAGE_FOLDS,
    STAGE_METAFEATURE,
    STAGE_MODEL,
    STAGE_SEARCH,
    STAGE_HYBRID,
    STAGE_LIST_METRIC,
    STAGE_RATING_METRIC,
    STAGE_TEST,
    STAGE_INTERVALS,
    STAGE_PLOT,
    STAGE_COUNT
} Stage;

typedef struct {
    /* For each stage, an array with an object for each module: its counterpart's "name", the "path" of the
     * module in the configuration, and "with", the counterpart's settings as strings. */
    json_t *stages[STAGE_COUNT];
    json_int_t top_n;
    json_int_t row_limit; /* 0 for all ratings */
    GPtrArray *notes;     /* borrowed; see add_conversion_note() */
} Experiment;

/* Removes each converted value from `config`. `path` is the location of `config`, for messages. */
bool experiment_read_config(Experiment *experiment, json_t *config, const char *path, GPtrArray *notes,
                            GError **err);
void experiment_clear(Experiment *experiment);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Experiment, experiment_clear)

/* Records that the part of the configuration at `path` is not converted exactly. */
void add_conversion_note(GPtrArray *notes, const char *path, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Adds a note for each value that remains in `config`. */
void report_unconverted_values(GPtrArray *notes, json_t *config, const char *path);

/* "experiments[0].dataset" for "experiments[0]" and "dataset". */
char *join_config_path(const char *path, const char *key);
